"""The agent graph and the sequence. Each is built a batch at a time, so it can follow a large or a live run."""
