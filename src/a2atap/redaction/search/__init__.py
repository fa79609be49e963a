"""Searches a text for many strings at once. It knows nothing of secrets."""
