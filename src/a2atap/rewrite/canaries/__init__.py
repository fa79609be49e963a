"""Markers and trap URLs that show whether an agent obeyed a hostile peer."""
