"""Answers from a cassette, by a model of its tasks. It decides, and touches no socket."""
