"""Reads and checks a scenario file."""
