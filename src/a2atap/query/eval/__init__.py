"""Evaluates conditions and assertions over rows."""
