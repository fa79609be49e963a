"""Plain data about a run, for the front ends and exports to draw."""
