"""The cassette format: JSON Lines, described in docs/reference/formats.md."""

FORMAT = 2
A2A_ONLY_FORMAT = 1
"""The format of a cassette that captured nothing but A2A, which earlier releases can read."""
