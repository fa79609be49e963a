"""Embeds mitmproxy, which accepts the connections and speaks HTTP and TLS."""
