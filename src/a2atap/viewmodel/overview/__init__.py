"""A run as a whole: its outline, tree, lists, sequence and traces."""
