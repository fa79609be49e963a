"""What the agents call while they are recorded: a scripted model, an A2A peer and an MCP server."""
