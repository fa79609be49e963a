"""The tap itself. Only this package knows mitmproxy."""
