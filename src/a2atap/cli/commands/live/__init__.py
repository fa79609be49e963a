"""The commands that run a tap."""
