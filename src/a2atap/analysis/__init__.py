"""What the traffic means: tasks, their timelines and artifacts, and delegations."""
