"""Each rule, beside the check that finds it."""
