"""The commands that call an agent, or read its card."""
