"""The addon for stock mitmproxy, and the script that loads it."""
