"""The conformance probe: it sends test calls to an agent, and the lint rules check the responses."""
