"""One file for each type of search provider. This one imports nothing, since a worker loads the embedded search."""
