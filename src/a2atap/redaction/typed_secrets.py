"""Decides what can be searched for in a credential that the user typed, which is a secret even if it is short."""

import re

from a2atap.model.fingerprints import MIN_SECRET_LENGTH
from a2atap.redaction.credentials import in_basic, without_scheme

_SHORTEST_TYPED = 4
_WORD_OR_NUMBER = re.compile(r"[A-Za-z][a-z]*|[A-Z]+|[^A-Za-z]*")


def short_secrets(value: str) -> list[str]:
    """Returns the secrets in a header's value that are too short for the usual search."""
    secret = without_scheme(value)
    inside = in_basic(secret) if value.lower().startswith("basic ") else []
    return [each for each in (secret, *inside) if 0 < len(each) < MIN_SECRET_LENGTH]


def can_be_searched_for(secret: str) -> bool:
    """Whether a short secret is unlike a word or a number, which a search would also find in innocent text and ids."""
    return len(secret) >= _SHORTEST_TYPED and not _WORD_OR_NUMBER.fullmatch(secret)
