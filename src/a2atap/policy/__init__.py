"""Reads Agent Control Specification (ACS) manifests, and evaluates their policies on messages between agents."""
