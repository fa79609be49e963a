"""Derives tasks, their timelines and artifacts, and delegations from the traffic. Start with `tracker.py`."""
