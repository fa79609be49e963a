"""Searches text in which secrets have been replaced by placeholders.

A placeholder carries a fingerprint of its secret, so a search for the whole secret still finds it. If the search string
could be inside or across the hidden text and the fingerprints can't settle that, the result is unknown. A leak check
therefore never passes just because the leak was redacted.
"""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from urllib.parse import unquote, unquote_plus

from a2atap.model.fingerprints import BLANK_MARK, MARK, SecretFingerprint, encodings
from a2atap.model.secret_values import is_plain_words
from a2atap.query.eval.hidden import HiddenText, PlaceholderIndex
from a2atap.query.eval.truth import TriState, Unknown, any_of
from a2atap.util.user_regex import UserRegex

_PLACEHOLDER_START = "[redacted"
# Regex syntax that may come between plain words without making the regex able to match a key or a card number.
_BETWEEN_WORDS = re.compile(r"\(\?[aimsux]*[:)]|\\[bsAZn][+*?]?|(?<=\w)\.\*\??(?=\w)|[|()^$?]|\\(?=[.?])")
_REGEX_SYNTAX = re.compile(r"[.^$*+?{}\[\]\\|()]")

_RECORD_AGAIN = 'Record with --secret-env NAME, and ask for the whole secret with contains env("NAME")'
_NO_FINGERPRINT = Unknown(
    "something was redacted there with no fingerprint to compare with, as all secrets are in a cassette",
    is_mistake=True,
)
_HIDDEN_BY_RULE = Unknown(f"a --redact rule hid text there that could have it inside. {_RECORD_AGAIN}", is_mistake=True)
_INSIDE_A_CREDENTIAL = Unknown(
    f"a credential was redacted there that could have it inside. {_RECORD_AGAIN}", is_mistake=True
)
_TOO_SLOW = Unknown("the regex took too long there. Avoid nested repeats such as (a+)+", is_mistake=True)
_HIDDEN_FROM_REGEX = Unknown(
    'a secret was redacted there, and a regex can\'t see it. Use contains env("NAME")', is_mistake=True
)


class Redactions(PlaceholderIndex):
    """A recording's secret fingerprints, and whether any of its `--redact` rules hide free text."""

    def __init__(
        self, salt: bytes = b"", load: Callable[[], Iterable[SecretFingerprint]] = tuple, *, by_rule: bool = False
    ) -> None:
        super().__init__(salt, load)
        self._by_rule = by_rule

    def why_unknown(self, hidden: HiddenText, *, is_words: bool) -> TriState:
        """Returns an Unknown that says why a search string can't be ruled out of the hidden text.

        Returns False for plain words and a credential, which is assumed not to contain any.
        """
        if hidden.fingerprint is None and not is_words:
            return _NO_FINGERPRINT
        if hidden.is_free_text or (hidden.fingerprint is None and self._by_rule):
            return _HIDDEN_BY_RULE
        return False if is_words else _INSIDE_A_CREDENTIAL


class Needle:
    """A search string. It is found behind its own placeholder, and is unknown where another could be hiding it."""

    def __init__(self, value: str, redactions: Redactions, *, from_env: bool = False) -> None:
        self.value = value
        self._redactions = redactions
        self._from_env = from_env
        self._encodings = encodings(value) if from_env else {value}
        self._is_words = not from_env and is_plain_words(value)
        # A credential in a URL is fingerprinted without its percent-encoding.
        self._forms = self._encodings | {unquote(value), unquote_plus(value)}
        self._fits_inside: dict[str | None, bool] = {}

    @cached_property
    def _substitutions(self) -> dict[str, str]:
        return self._redactions.behind_marks(self.value)

    @cached_property
    def _fingerprint(self) -> str:
        return self._redactions.fingerprint(self.value)

    def is_in(self, text: str) -> TriState:
        if _PLACEHOLDER_START not in text:
            return any(encoding in text for encoding in self._encodings)
        revealed = self._reveal(text)
        if any(encoding in revealed for encoding in self._encodings):
            return True
        hidden_texts = [self._redactions.hidden_by(placeholder) for placeholder in MARK.finditer(text)]
        if unknown := self._any_unknown(filter(self._may_be_inside, hidden_texts)):
            return unknown
        unknown, visible = self._any_unknown(hidden_texts), MARK.split(text)[::2]
        if unknown and any(self._may_straddle(form, visible, hidden_texts) for form in self._encodings):
            return unknown
        return False

    def equals(self, text: str) -> TriState:
        if text == self.value or _PLACEHOLDER_START not in text:
            return text == self.value
        if self._reveal(text) == self.value:
            return True
        pieces = MARK.split(text)
        return _NO_FINGERPRINT if None in pieces and _fits_between(pieces[::2], self.value) else False

    def matches(self, pattern: UserRegex, text: str) -> TriState:
        """`pattern` must be this needle's value, compiled."""
        try:
            return self._matches(pattern, text)
        except TimeoutError:
            return _TOO_SLOW

    def _matches(self, pattern: UserRegex, text: str) -> TriState:
        if not (first_placeholder := MARK.search(text)):
            return pattern.search(text)
        if pattern.search(self._reveal(text)):
            return True
        if not _REGEX_SYNTAX.search(self.value):
            return self.is_in(text)
        is_anchored = self.value.startswith("^") and "|" not in self.value
        if is_anchored and not pattern.could_match_from(text[: first_placeholder.start()]):
            return False
        words = _BETWEEN_WORDS.sub(" ", self.value)
        if self._from_env or _REGEX_SYNTAX.search(words) or not is_plain_words(words):
            return _HIDDEN_FROM_REGEX
        hidden_texts = map(self._redactions.hidden_by, MARK.finditer(text))
        return any_of(self._redactions.why_unknown(hidden, is_words=True) for hidden in hidden_texts)

    def _reveal(self, text: str) -> str:
        """Substitutes the needle for its placeholders. Others are blanked, so that their digits can't match."""
        return MARK.sub(lambda placeholder: self._substitutions.get(placeholder[1], BLANK_MARK), text)

    def _any_unknown(self, hidden_texts: Iterable[HiddenText]) -> TriState:
        return any_of(self._redactions.why_unknown(hidden, is_words=self._is_words) for hidden in hidden_texts)

    def _may_be_inside(self, hidden: HiddenText) -> bool:
        if hidden.fingerprint not in self._fits_inside:
            self._fits_inside[hidden.fingerprint] = self._fingerprint not in hidden.absent and any(
                hidden.may_contain(form) or self._is_all_of(hidden, form) for form in self._forms
            )
        return self._fits_inside[hidden.fingerprint]

    def _is_all_of(self, hidden: HiddenText, piece: str) -> bool:
        return len(piece) == hidden.length and self._redactions.fingerprint(piece) == hidden.fingerprint

    def _may_straddle(self, string: str, visible: list[str], hidden_texts: list[HiddenText]) -> bool:
        """Whether the string could lie partly behind placeholders and partly in the `visible` texts around them."""
        matched: set[int] = set()  # the lengths of the string's prefixes that the text so far may end with
        for before, hidden, after in zip(visible, hidden_texts, visible[1:], strict=False):
            if before and before[-1] in string:
                matched |= {n for n in range(1, len(string)) if before.endswith(string[:n])}
            if any(
                hidden.may_contain(string[n:], at_start=True) or self._is_all_of(hidden, string[n:]) for n in matched
            ):
                return True
            size = hidden.length or 0
            matched = {n + size for n in matched | {0} if self._is_all_of(hidden, string[n : n + size])}
            if not after or after[0] in string:
                lengths = (n for n in range(1, len(string)) if string.startswith(after[:1], n))
                matched |= {n for n in lengths if hidden.may_contain(string[:n], at_end=True)}
            if any(after.startswith(string[n:]) for n in matched):
                return True
            matched = {n + len(after) for n in matched if string.startswith(after, n)}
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
