"""Choosing the passages that match a query. This runs in worker processes."""
