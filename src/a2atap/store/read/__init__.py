"""Reads recordings as the rows of the query language."""
