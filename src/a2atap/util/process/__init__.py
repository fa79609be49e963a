"""Child processes: finding, signalling and ending them."""
