"""Rules that follow a task across calls, streams and pushes."""
