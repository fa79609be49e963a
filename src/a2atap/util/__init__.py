"""Helpers that any program could use. They know nothing of A2A."""
