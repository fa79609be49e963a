"""Core types and tables. Imports nothing else of a2atap."""
