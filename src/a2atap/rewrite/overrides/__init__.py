"""Rewrites that stay on a task, so that later polls, listings and pushes agree with its first reply."""
