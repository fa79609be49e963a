"""The content of messages and artifacts, as a person would read it."""
