"""Stores recordings, which are SQLite files. All of the project's SQL is in this package."""
