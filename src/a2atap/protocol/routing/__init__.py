"""Decides whether a request is A2A, and which peer it is for."""
