"""The cassette format: JSON Lines, described in docs/formats.md."""

FORMAT = 1
