"""One file for each model API."""
