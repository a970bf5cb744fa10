"""Getting a page from the network or the cache, under the address guard."""
