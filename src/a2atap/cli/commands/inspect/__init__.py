"""The commands that read a recording."""
