"""Finds the word that a misspelt one was probably meant to be."""

from collections.abc import Iterable
from difflib import get_close_matches


def closest_match(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Returns the choice that most resembles the word, ignoring case, or None if none is close."""
    by_lower = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word.lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[matches[0]] if matches else None
