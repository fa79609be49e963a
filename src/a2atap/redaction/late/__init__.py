"""Finds out which stored calls to redact again, when a secret is learnt after they were stored."""
