"""The linter: rules that check A2A traffic and agent cards against the specification."""
