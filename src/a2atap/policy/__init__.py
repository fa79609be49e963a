"""The Agent Control Specification: manifests, and their verdicts on handoffs."""
