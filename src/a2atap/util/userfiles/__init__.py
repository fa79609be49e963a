"""Loaders for the JSON and YAML files that users write."""
