"""What the tap does with each call: record it, check it against a policy, rewrite it or replay it."""
