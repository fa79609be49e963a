"""Changes what a client gets. It decides, and touches no socket."""
