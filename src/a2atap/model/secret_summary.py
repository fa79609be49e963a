"""A lossy summary of a credential, which can prove that some other string is not a part of it.

A summary is the kinds of character in the credential, and for a long random one, whether each character's code is odd
or even. It has no salt on purpose: with one, each recording would give away other bits of the same secret.
"""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self
from urllib.parse import unquote

from a2atap.model.secret_values import looks_random

_KINDS = {"a": "[a-z]", "A": "[A-Z]", "9": "[0-9]", "_": r"\s", ".": r"[^a-zA-Z0-9\s]"}
_KIND_PATTERNS = {kind: re.compile(pattern) for kind, pattern in _KINDS.items()}
_PARITY = bytes(b"01"[code % 2] for code in range(256))
# Parities would reveal too much of a shorter secret, and a longer one is not a key or a token.
_LENGTHS_WITH_PARITIES = range(16, 8192)


@dataclass(frozen=True, slots=True)
class SecretSummary:
    kinds: str
    parities: str
    """A 0 or a 1 for each character, or empty if the parities are not kept."""
    is_decoded: bool
    """True if the credential is base64, as in Basic authentication, and this describes what it encodes."""

    @classmethod
    def parse(cls, written: str) -> Self:
        kinds, parities, encoding = written.split(":")
        return cls(kinds, parities, bool(encoding))

    def __str__(self) -> str:
        return f"{self.kinds}:{self.parities}:{'base64' if self.is_decoded else ''}"

    def allows(self, piece: str, *, at_start: bool = False, at_end: bool = False) -> bool:
        """False only if `piece` is certainly not in the credential, at that place."""
        if self.is_decoded:
            return any(self._fits(each, at_start=False, at_end=False) for each in (piece, *_decodings(piece)))
        return self._fits(piece, at_start=at_start, at_end=at_end)

    def _fits(self, piece: str, *, at_start: bool, at_end: bool) -> bool:
        if not set(_kinds(piece)) <= set(self.kinds):
            return False
        if not self.parities:
            return True
        if not piece.isascii():
            return False
        if at_start:
            return self.parities.startswith(_parities(piece))
        return self.parities.endswith(_parities(piece)) if at_end else _parities(piece) in self.parities


def summaries(secret: str) -> set[SecretSummary]:
    """Returns the summaries of a secret, one for each layer of percent-encoding.

    Base64 is summarised by what it encodes, since otherwise each encoding of one key would reveal different bits of it.
    """
    decoded = _decoded(secret)
    return {
        SecretSummary(_kinds(text), _parities(text) if _may_keep_parities(text) else "", is_decoded=bool(decoded))
        for text in percent_layers(decoded or secret)
    }


def readings(secret: str) -> set[str]:
    """Returns a credential as it is, and with its percent-encoding or base64 decoded."""
    return percent_layers(secret) | percent_layers(_decoded(secret) or secret)


def percent_layers(text: str) -> set[str]:
    """Returns a text as it is, and after each of up to three rounds of percent-decoding."""
    return {text, once := unquote(text), twice := unquote(once), unquote(twice)}


def _may_keep_parities(text: str) -> bool:
    return len(text) in _LENGTHS_WITH_PARITIES and text.isascii() and looks_random(text)


def _kinds(text: str) -> str:
    return "".join(kind for kind, pattern in _KIND_PATTERNS.items() if pattern.search(text))


def _parities(text: str) -> str:
    return text.encode().translate(_PARITY).decode()


def _decoded(encoded: str) -> str | None:
    try:
        text = base64.b64decode(encoded, validate=True).decode("ascii")
    except ValueError:
        return None
    return text if text.isprintable() else None


def _decodings(piece: str) -> Iterator[str]:
    """Yields what a piece that was cut out of base64 may encode, at each of the four alignments."""
    for start in range(4):
        whole_groups = piece[start : start + max(len(piece) - start, 0) // 4 * 4]
        if (text := _decoded(whole_groups)) is not None:
            yield text
