"""Decodes requests and replies into the normal form, which is JSON in the 1.0 shape."""
