"""Task overrides: rewrites that stay on a task, so that later polls, listings and pushes match its first reply."""
