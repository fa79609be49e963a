"""The Check page's work: pasted documents, the process in which they are checked, and probes."""
