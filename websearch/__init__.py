"""Web search for coding agents on any model provider, as a mitmproxy addon."""

__version__ = "0.3.0"
