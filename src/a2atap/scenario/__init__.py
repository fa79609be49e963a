"""Scenarios: starts a network of agents, runs a list of steps through the tap, and reports on each step."""
