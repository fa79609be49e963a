"""Boots a network of agents, drives a flow through the tap, and reports each step."""
