"""Looking for a value in text from which secrets were taken out."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from urllib.parse import unquote, unquote_plus

from a2atap.model.fingerprints import BLANK_MARK, MARK, SecretFingerprint, encodings
from a2atap.model.secret_values import is_plain_words
from a2atap.query.eval.hidden import Hidden, Marks
from a2atap.query.eval.truth import TriState, Unknown, any_of
from a2atap.util.user_regex import UserRegex

_MARK_OPENING = "[redacted"
# What a regex may have between its words, and still describe no key or card number.
_BETWEEN_WORDS = re.compile(r"\(\?[aimsux]*[:)]|\\[bsAZn][+*?]?|(?<=\w)\.\*\??(?=\w)|[|()^$?]|\\(?=[.?])")
_REGEX_SYNTAX = re.compile(r"[.^$*+?{}\[\]\\|()]")

_RECORD_AGAIN = 'Record with --secret-env NAME, and ask for the whole secret with contains env("NAME")'
_NO_FINGERPRINT = Unknown(
    "something was redacted there with no fingerprint to compare with, as all secrets are in a cassette", True
)
_HIDDEN_BY_RULE = Unknown(f"a --redact rule hid text there that could have it inside. {_RECORD_AGAIN}", True)
_INSIDE_A_CREDENTIAL = Unknown(f"a credential was redacted there that could have it inside. {_RECORD_AGAIN}", True)
_TOO_SLOW = Unknown("the regex took too long there. Avoid nested repeats such as (a+)+", True)
_REGEX_IS_BLIND = Unknown('a secret was redacted there, and a regex can\'t see it. Use contains env("NAME")', True)


class Redactions(Marks):
    """What a recording kept of its secrets."""

    def __init__(
        self, salt: bytes = b"", load: Callable[[], Iterable[SecretFingerprint]] = tuple, *, by_rule: bool = False
    ) -> None:
        super().__init__(salt, load)
        self._by_rule = by_rule

    def doubt_about(self, hidden: Hidden, *, is_words: bool) -> TriState:
        """Why it can't be known whether a string is in the hidden text. Words are not looked for in a credential."""
        if hidden.fingerprint is None and not is_words:
            return _NO_FINGERPRINT
        if hidden.is_free_text or (hidden.fingerprint is None and self._by_rule):
            return _HIDDEN_BY_RULE
        return False if is_words else _INSIDE_A_CREDENTIAL


class Needle:
    """A string to look for. A secret is found behind its mark, and is in doubt where a mark could be hiding it."""

    def __init__(self, value: str, redactions: Redactions, *, from_env: bool = False) -> None:
        self.value = value
        self._redactions = redactions
        self._from_env = from_env
        self._spellings = encodings(value) if from_env else {value}
        self._is_words = not from_env and is_plain_words(value)
        # A credential in a URL is fingerprinted without its percent-encoding.
        self._forms = self._spellings | {unquote(value), unquote_plus(value)}
        self._fits_inside: dict[str | None, bool] = {}

    @cached_property
    def _behind_marks(self) -> dict[str, str]:
        return self._redactions.behind_marks(self.value)

    @cached_property
    def _fingerprint(self) -> str:
        return self._redactions.fingerprint(self.value)

    def is_in(self, text: str) -> TriState:
        if _MARK_OPENING not in text:
            return any(spelling in text for spelling in self._spellings)
        revealed = self._reveal(text)
        if any(spelling in revealed for spelling in self._spellings):
            return True
        marks = [self._redactions.behind(mark) for mark in MARK.finditer(text)]
        doubts = [self._redactions.doubt_about(hidden, is_words=self._is_words) for hidden in marks]
        if doubt := any_of(doubt for hidden, doubt in zip(marks, doubts, strict=True) if self._may_be_inside(hidden)):
            return doubt
        doubt, visible = any_of(doubts), MARK.split(text)[::2]
        return doubt if doubt and any(self._may_straddle(form, visible, marks) for form in self._spellings) else False

    def equals(self, text: str) -> TriState:
        if text == self.value or _MARK_OPENING not in text:
            return text == self.value
        if self._reveal(text) == self.value:
            return True
        unmarked = MARK.split(text)
        return _NO_FINGERPRINT if None in unmarked and _fits_between(unmarked[::2], self.value) else False

    def matches(self, pattern: UserRegex, text: str) -> TriState:
        """`pattern` is this needle, compiled."""
        try:
            return self._matches(pattern, text)
        except TimeoutError:
            return _TOO_SLOW

    def _matches(self, pattern: UserRegex, text: str) -> TriState:
        if not (first_mark := MARK.search(text)):
            return pattern.search(text)
        if pattern.search(self._reveal(text)):
            return True
        if not _REGEX_SYNTAX.search(self.value):
            return self.is_in(text)
        is_anchored = self.value.startswith("^") and "|" not in self.value
        if is_anchored and not pattern.could_match_from(text[: first_mark.start()]):
            return False
        words = _BETWEEN_WORDS.sub(" ", self.value)
        if self._from_env or _REGEX_SYNTAX.search(words) or not is_plain_words(words):
            return _REGEX_IS_BLIND
        marks = map(self._redactions.behind, MARK.finditer(text))
        return any_of(self._redactions.doubt_about(hidden, is_words=True) for hidden in marks)

    def _reveal(self, text: str) -> str:
        """Other marks lose their fingerprints, whose digits nobody sent."""
        return MARK.sub(lambda mark: self._behind_marks.get(mark[1], BLANK_MARK), text)

    def _may_be_inside(self, hidden: Hidden) -> bool:
        if hidden.fingerprint not in self._fits_inside:
            self._fits_inside[hidden.fingerprint] = self._fingerprint not in hidden.absent and any(
                hidden.may_have(form) or self._is_all_of(hidden, form) for form in self._forms
            )
        return self._fits_inside[hidden.fingerprint]

    def _is_all_of(self, hidden: Hidden, piece: str) -> bool:
        return len(piece) == hidden.length and self._redactions.fingerprint(piece) == hidden.fingerprint

    def _may_straddle(self, wanted: str, visible: list[str], marks: list[Hidden]) -> bool:
        """Whether it could lie partly behind marks and partly in the `visible` texts around them."""
        matched: set[int] = set()  # the lengths of those of its beginnings with which the text so far may end
        for before, hidden, after in zip(visible, marks, visible[1:], strict=False):
            if before and before[-1] in wanted:
                matched |= {n for n in range(1, len(wanted)) if before.endswith(wanted[:n])}
            if any(hidden.may_have(wanted[n:], at_start=True) or self._is_all_of(hidden, wanted[n:]) for n in matched):
                return True
            size = hidden.length or 0
            matched = {n + size for n in matched | {0} if self._is_all_of(hidden, wanted[n : n + size])}
            if not after or after[0] in wanted:
                next_ones = (n for n in range(1, len(wanted)) if wanted.startswith(after[:1], n))
                matched |= {n for n in next_ones if hidden.may_have(wanted[:n], at_end=True)}
            if any(after.startswith(wanted[n:]) for n in matched):
                return True
            matched = {n + len(after) for n in matched if wanted.startswith(after, n)}
        return False


def _fits_between(visible: list[str], value: str) -> bool:
    """Whether `value` is these texts in order, with at least one character between each and the next."""
    if not value.startswith(visible[0]):
        return False
    position = len(visible[0])
    for text in visible[1:-1]:
        if (start := value.find(text, position + 1)) < 0:
            return False
        position = start + len(text)
    return value.endswith(visible[-1]) and len(value) - len(visible[-1]) > position
