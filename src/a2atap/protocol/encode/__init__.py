"""Encodes the normal form in the binding and version that the other side speaks."""
