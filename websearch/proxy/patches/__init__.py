"""Every use of mitmproxy's private API. Each module says which behaviour it overrides, and why."""
