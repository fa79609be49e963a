"""Text that reads the same as a string but has other characters: a no-break space, a curly quote, a split accent."""

import re
import unicodedata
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
    """The exact answer is known, but may not be the one that was meant. It gives a warning, and no failure."""


def plain(text: str) -> str:
    """The text as someone would type it on reading it."""
    if text.isascii():
        return text
    typed = _LOOKALIKE.sub(lambda found: " " if found["space"] else _PUNCTUATION.get(found[0], ""), text)
    return unicodedata.normalize("NFC", typed)


def character_name(character: str) -> str:
    return f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()


class LookalikeNeedle(Needle):
    """In doubt about a text that it would match but for look-alike characters, on either side.

    An invisible one in the string itself is the assertion's mistake. Any other gives a LookalikeDoubt.
    """

    def __init__(self, value: str, redactions: Redactions) -> None:
        super().__init__(value, redactions)
        self._plain = Needle(plain(value), redactions)
        self._invisible = INVISIBLE.search(value)

    def is_in(self, text: str) -> TriState:
        truth = super().is_in(text)
        is_near = truth is False and self._differs(text) and self._plain.is_in(plain(text)) is True
        return self._doubt(text) if is_near else truth

    def equals(self, text: str) -> TriState:
        truth = super().equals(text)
        is_near = truth is False and self._differs(text) and self._plain.equals(plain(text)) is True
        return self._doubt(text) if is_near else truth

    def _matches(self, pattern: UserRegex, text: str) -> TriState:
        truth = super()._matches(pattern, text)
        if truth is False and self._differs(text) and self._plain_pattern:
            return self._doubt(text) if self._plain.matches(self._plain_pattern, plain(text)) is True else False
        return truth

    @cached_property
    def _plain_pattern(self) -> UserRegex | None:
        with suppress(ValueError):  # as when a set had nothing but such characters in it
            return UserRegex(self._plain.value)
        return None

    def _differs(self, text: str) -> bool:
        return self._plain.value != self.value or not text.isascii()

    def _doubt(self, text: str) -> Unknown:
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
