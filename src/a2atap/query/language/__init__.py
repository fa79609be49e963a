"""Parses an expression, and checks its names and types."""
