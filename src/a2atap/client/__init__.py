"""Calls a peer, in any binding and version."""
