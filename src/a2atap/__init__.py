"""A recording proxy and traffic inspector for the A2A (Agent2Agent) protocol."""
