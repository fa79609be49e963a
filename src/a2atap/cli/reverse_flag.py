"""What Typer can't do for the --reverse flag of `record`, which is also spelled --forward."""

import sys
from itertools import pairwise

BARE = {"--forward": "\0forward", "--reverse": "\0reverse"}
"""The value that stands in for a missing one after each flag. No shell can pass a NUL."""


def mark_bare_flags(words: list[str]) -> list[str]:
    """Give a value to each --forward or --reverse of `record` that has none. Typer has no optional values."""
    if words[:1] != ["record"]:
        return words
    options = _before_command(words)
    marked = [
        f"{word}={BARE[word]}" if word in BARE and following.startswith("-") else word
        for word, following in pairwise([*options, "--"])
    ]
    return marked + words[len(options) :]


def _before_command(words: list[str]) -> list[str]:
    return words[: words.index("--")] if "--" in words else words


def reverse_flag() -> str:
    """Return the spelling that the user typed, for error messages. Typer doesn't say which it was."""
    flags = {word.partition("=")[0] for word in _before_command(sys.argv)}
    return "--reverse" if "--reverse" in flags else "--forward"
