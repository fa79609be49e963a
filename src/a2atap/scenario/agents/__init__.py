"""Starts and stops a scenario's agents."""
