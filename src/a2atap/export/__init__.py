"""Exports runs and reports in formats that other tools read."""
