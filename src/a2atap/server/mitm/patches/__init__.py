"""Changes to mitmproxy's behaviour that rely on its private API."""
