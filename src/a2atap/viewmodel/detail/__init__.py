"""One item in full: its fields, its conversation and the traffic behind it."""
