"""Checks whether a cassette is still true, by sending its conversations to the live peers.

`conversations` finds what the cassette's clients sent, and `plan` decides what goes to which of the peers that the user
has named. A `Player` sends one conversation, and the `runner` does that for every conversation and trial in one run.
`verdicts` then judges the run as it was stored, so that a report can quote only what has been redacted. The rules of
comparison are in `outcomes`, `shapes`, `questions` and `cards`.
"""
