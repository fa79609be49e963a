"""Peers and clients on real sockets: the official SDKs', scripted ones, and raw ones."""
