"""Servers, clients and traffic for the tests of model, MCP and plain HTTP calls."""
