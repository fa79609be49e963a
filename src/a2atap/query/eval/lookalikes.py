"""Detects look-alike characters, such as no-break spaces, curly quotes and decomposed accents."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from a2atap.query.eval.redacted import Needle, Redactions
from a2atap.query.eval.truth import TriState, Unknown
from a2atap.util.user_regex import UserRegex

_SPACES = "\u00a0\u1680\u2000-\u200a\u202f\u205f\u3000"
_ZERO_WIDTH = "\u00ad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufe00-\ufe0f\ufeff"
_PUNCTUATION = {
    **dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc\u2032", "'"),
    **dict.fromkeys("\u201c\u201d\u201e\u201f\u2033", '"'),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"),
    "\u2026": "...",
}
INVISIBLE = re.compile(f"[{_SPACES}{_ZERO_WIDTH}]")
_LOOKALIKE = re.compile(f"(?P<space>[{_SPACES}])|[{_ZERO_WIDTH}{''.join(_PUNCTUATION)}]")


class LookalikeUnknown(Unknown):
    """A mismatch that is due only to look-alike characters. It produces a warning and doesn't fail the check."""


def normalize_lookalikes(text: str) -> str:
    """Returns the text as someone would type it, with look-alike characters replaced or removed."""
    if text.isascii():
        return text
    typed = _LOOKALIKE.sub(lambda found: " " if found["space"] else _PUNCTUATION.get(found[0], ""), text)
    return unicodedata.normalize("NFC", typed)


def character_name(character: str) -> str:
    return f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()


class LookalikeNeedle(Needle):
    """A needle whose result is unknown for a text that would match but for look-alike characters.

    An invisible character in the needle itself is an error in the assertion. Any other look-alike, in the needle or in
    the text, gives a `LookalikeUnknown`.
    """

    def __init__(self, value: str, redactions: Redactions) -> None:
        super().__init__(value, redactions)
        self._normalized = Needle(normalize_lookalikes(value), redactions)
        self._invisible = INVISIBLE.search(value)

    def is_in(self, text: str) -> TriState:
        return self._recheck(super().is_in(text), text, self._normalized.is_in)

    def equals(self, text: str) -> TriState:
        return self._recheck(super().equals(text), text, self._normalized.equals)

    def _matches(self, pattern: UserRegex, text: str) -> TriState:
        return self._recheck(super()._matches(pattern, text), text, self._matches_normalized)

    def _recheck(self, truth: TriState, text: str, test: Callable[[str], TriState]) -> TriState:
        """Turns a mismatch into an unknown result if the normalized text passes `test`."""
        if truth is False and self._may_have_lookalikes(text) and test(normalize_lookalikes(text)) is True:
            return self._unknown(text)
        return truth

    def _matches_normalized(self, text: str) -> TriState:
        return self._normalized.matches(self._normalized_pattern, text) if self._normalized_pattern else False

    @cached_property
    def _normalized_pattern(self) -> UserRegex | None:
        with suppress(ValueError):  # for example, a character class that normalizing left empty
            return UserRegex(self._normalized.value)
        return None

    def _may_have_lookalikes(self, text: str) -> bool:
        return self._normalized.value != self.value or not text.isascii()

    def _unknown(self, text: str) -> Unknown:
        if self._invisible:
            character = self._invisible[0]
            return Unknown(
                f"it would match but for the {character_name(character)} in the string. "
                f"Type the string again, or write \\u{ord(character):04x} if that is meant",
                is_mistake=True,
            )
        names = dict.fromkeys(character_name(found[0]) for found in _LOOKALIKE.finditer(self.value + text))
        difference = ", ".join([*names][:3]) or "accents that are composed in another way"
        return LookalikeUnknown(f"it would match but for look-alike characters ({difference})")
