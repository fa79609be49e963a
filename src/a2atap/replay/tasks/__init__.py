"""The model of a recorded task, which answers polls, follow-ups, cancels and listings."""
