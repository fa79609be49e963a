"""Runs a command once for each delegation and fault. It is replay plus rewrites, and no more."""
