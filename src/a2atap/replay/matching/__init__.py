"""Finds the recorded call that matches a live one, or explains why none does."""
