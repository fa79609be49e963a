"""Files for other tools to read."""
