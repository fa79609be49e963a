"""a2atap's own A2A client, which speaks every binding and version."""
