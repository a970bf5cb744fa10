"""Turning the bytes of a download into Markdown. This runs in worker processes."""
