"""JSONPath over A2A bodies, for queries, redaction, matching and rewrites."""
