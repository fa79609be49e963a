"""Looking for a value in text from which secrets were taken out."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property

from a2atap.model.fingerprints import (
    MARK,
    Trace,
    fingerprint,
    is_distinctive,
    spellings,
)
from a2atap.model.user_regex import UserRegex
from a2atap.query.truth import Doubt, Truth, any_of

_MARK_OPENING = "[redacted"
# A run of unspecified characters is how a regex describes a key or a card number, as against a word.
_DESCRIBES_A_SECRET = re.compile(r"(\]|\\[wdS])[+*{]|\.[+{]|\.\*$")

_NO_FINGERPRINT = Doubt("a secret was redacted there, and a cassette keeps no fingerprint to compare with", True)
_HIDDEN_BY_RULE = Doubt("a --redact rule hid text there that could have it inside", True)
_TOO_SLOW = Doubt("the regex took too long there. Avoid nested repeats such as (a+)+", True)
_REGEX_IS_BLIND = Doubt('a secret was redacted there, and a regex can\'t see it. Use contains env("NAME")', True)


class Redactions:
    """What a recording kept of its secrets."""

    def __init__(
        self, salt: bytes = b"", load: Callable[[], Iterable[Trace]] = tuple, *, by_rule: bool = False
    ) -> None:
        self._salt = salt
        self._load = load
        self._by_rule = by_rule

    @cached_property
    def _traces(self) -> list[Trace]:
        return list(self._load())

    @cached_property
    def _free_text_lengths(self) -> dict[str, int]:
        return {trace.mark: trace.length for trace in self._traces if trace.opaque}

    def behind_marks(self, value: str) -> dict[str, str]:
        """For each mark that hides `value` or a piece of it, the text to read in its place."""
        pieces = {
            fingerprint(self._salt, value[start : start + length]): value[start : start + length]
            for length in {trace.length for trace in self._traces}
            for start in range(len(value) - length + 1)
        }
        found: dict[str, str] = {}
        # Longest last, so that it wins. A NUL stands for what else the mark hides.
        for trace in sorted(self._traces, key=lambda trace: trace.length):
            if piece := pieces.get(trace.fingerprint):
                found[trace.mark] = piece if trace.mark == trace.fingerprint else f"\0{piece}\0"
        return found

    def could_hide(self, mark: re.Match[str], length: int, *, is_secret: bool) -> Truth:
        """Whether text of that length might be inside a mark, unknown to its fingerprints."""
        if mark[1] is None:
            return _NO_FINGERPRINT if is_secret else _HIDDEN_BY_RULE if self._by_rule else False
        return _HIDDEN_BY_RULE if self._free_text_lengths.get(mark[1], 0) > length else False


class Needle:
    """A string to look for. A secret is found behind its mark, but a word is not looked for inside a credential."""

    def __init__(self, value: str, redactions: Redactions, *, from_env: bool = False) -> None:
        self.value = value
        self._redactions = redactions
        self._spellings = spellings(value) if from_env else {value}
        self._is_secret = from_env or is_distinctive(value)

    @cached_property
    def _behind_marks(self) -> dict[str, str]:
        return self._redactions.behind_marks(self.value)

    def is_in(self, text: str) -> Truth:
        if _MARK_OPENING not in text:
            return any(spelling in text for spelling in self._spellings)
        revealed = self._reveal(text)
        if any(spelling in revealed for spelling in self._spellings):
            return True
        length = len(self.value)
        return any_of(
            self._redactions.could_hide(mark, length, is_secret=self._is_secret) for mark in MARK.finditer(text)
        )

    def equals(self, text: str) -> Truth:
        if text == self.value or _MARK_OPENING not in text:
            return text == self.value
        if self._reveal(text) == self.value:
            return True
        unmarked = MARK.split(text)
        has_blank_mark = None in unmarked
        fits = has_blank_mark and re.fullmatch(".+".join(map(re.escape, unmarked[::2])), self.value, re.DOTALL)
        return _NO_FINGERPRINT if fits else False

    def matches(self, pattern: re.Pattern[str] | UserRegex, text: str) -> Truth:
        """`pattern` is this needle, compiled."""
        try:
            return self._matches(pattern if isinstance(pattern, UserRegex) else self._regex, text)
        except TimeoutError:
            return _TOO_SLOW

    @cached_property
    def _regex(self) -> UserRegex:
        return UserRegex(self.value)

    def _matches(self, pattern: UserRegex, text: str) -> Truth:
        if _MARK_OPENING not in text:
            return pattern.search(text)
        if pattern.search(self._reveal(text)):
            return True
        starts_elsewhere = self.value.startswith("^") and "|" not in self.value and not MARK.match(text)
        if _DESCRIBES_A_SECRET.search(self.value) and not starts_elsewhere:
            return _REGEX_IS_BLIND
        return any_of(self._redactions.could_hide(mark, 0, is_secret=self._is_secret) for mark in MARK.finditer(text))

    def _reveal(self, text: str) -> str:
        """Other marks lose their fingerprints, whose digits nobody sent."""
        return MARK.sub(lambda mark: self._behind_marks.get(mark[1], "[redacted]"), text)
