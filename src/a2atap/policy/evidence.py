"""ACS evidence providers, which look at a handoff before its policy does, and fill the policy's `annotations`."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from a2atap.model.fingerprints import MARK
from a2atap.model.secret_values import UUID
from a2atap.query.eval.search import numbers_in, strings_in
from a2atap.util.values import Json, Object

_KEYWORDS = ("api key", "confidential", "password", "private key", "secret", "social security", "ssn")
_PATTERNS = {  # every repetition is bounded, so a search takes linear time
    "ssn_pattern": re.compile(r"\b\d{3}-\d{2}-\d{4}\b", re.ASCII),
    "cc_pattern": re.compile(r"\b\d(?:[ -]?\d){12,15}\b", re.ASCII),
}


class Provider(NamedTuple):
    annotate: Callable[[Object], Object]
    """Takes a snapshot, and returns annotations."""
    keys: Mapping[str, tuple[str, ...]]
    """The name of each annotation that it gives, with that annotation's keys."""


def _keyword_dlp(snapshot: Object) -> Object:
    """Names the kinds of sensitive text in a handoff. It never quotes the text, since a verdict may be stored."""
    # A snapshot has each body under several names. Joining the parts of those copies would make up text.
    sent = _texts(snapshot["receiver"], snapshot["caller"], snapshot["request"])
    received = _texts(snapshot.get("output"), snapshot.get("reply"))
    matches = {name for text in sent | received for name in _matches(text)}
    if any(map(MARK.search, received)):  # a cassette hides what the peer said here, so it can't be called clean
        matches.add("redacted")
    return {"dlp": {"flagged": bool(matches), "matches": sorted(matches)}}


def _texts(*values: Json) -> set[str]:
    return {str(each) for value in values for each in (*strings_in(value), *numbers_in(value))}


def _matches(text: str) -> list[str]:
    lowered = text.lower()
    without_ids = UUID.sub("id", lowered)  # about one random UUID in 800 has a run of digits like a card's number
    return [word for word in _KEYWORDS if word in lowered] + [
        name for name, pattern in _PATTERNS.items() if pattern.search(without_ids)
    ]


PROVIDERS = {"keyword_dlp": Provider(_keyword_dlp, {"dlp": ("flagged", "matches")})}
PLACEHOLDER = "recipient_classifier"
"""An id in a2a-testbed's example manifest. No such provider exists, there or here."""


def annotations(providers: Iterable[str], snapshot: Object) -> Object:
    return {key: value for name in providers for key, value in PROVIDERS[name].annotate(snapshot).items()}


def annotation_keys(providers: Iterable[str]) -> dict[str, tuple[str, ...]]:
    return {key: inner for name in providers for key, inner in PROVIDERS[name].keys.items()}
