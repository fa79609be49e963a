"""What a recording knows about the text behind each redaction placeholder."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from a2atap.model.fingerprints import ABSENT_PREFIX, SUMMARY_PREFIX, SecretFingerprint, fingerprint
from a2atap.model.secret_summary import SecretSummary


@dataclass
class HiddenText:
    """Facts about the text that one placeholder replaced. A cassette has none, and an old recording no summaries."""

    fingerprint: str | None = None
    length: int | None = None
    is_free_text: bool = False
    """True if a `--redact` rule hid the text, so that it could be ordinary words as well as a credential."""
    summaries: list[SecretSummary] = field(default_factory=list)
    absent: set[str] = field(default_factory=set)
    """The fingerprints of the `--secret-env` values that are known not to be in the text."""

    def may_contain(self, piece: str, *, at_start: bool = False, at_end: bool = False) -> bool:
        """Whether `piece` could be a substring of the text, other than the whole text."""
        if self.length is not None and len(piece) >= self.length:
            return False
        return not self.summaries or any(
            summary.allows(piece, at_start=at_start, at_end=at_end) for summary in self.summaries
        )


class PlaceholderIndex:
    """An index of a recording's secret fingerprints, by placeholder."""

    def __init__(self, salt: bytes, load: Callable[[], Iterable[SecretFingerprint]]) -> None:
        self._salt = salt
        self._load = load

    @cached_property
    def _fingerprints(self) -> list[SecretFingerprint]:
        return list(self._load())

    @cached_property
    def _hidden(self) -> dict[str, HiddenText]:
        hidden: defaultdict[str, HiddenText] = defaultdict(HiddenText)
        for secret in self._fingerprints:
            each = hidden[secret.mark]
            if secret.fingerprint == secret.mark:
                each.fingerprint, each.length = secret.mark, secret.length
                each.is_free_text |= secret.opaque
            elif secret.fingerprint.startswith(SUMMARY_PREFIX):
                each.summaries.append(SecretSummary.parse(secret.fingerprint.removeprefix(SUMMARY_PREFIX)))
            elif secret.fingerprint.startswith(ABSENT_PREFIX):
                each.absent.add(secret.fingerprint.removeprefix(ABSENT_PREFIX))
        return dict(hidden)

    def hidden_by(self, placeholder: re.Match[str]) -> HiddenText:
        return self._hidden.get(placeholder[1]) or HiddenText()

    def fingerprint(self, text: str) -> str:
        return fingerprint(self._salt, text)

    def behind_marks(self, value: str) -> dict[str, str]:
        """Maps each placeholder that hides `value`, or a piece of it, to the text to substitute for it."""
        pieces = {
            self.fingerprint(value[start : start + length]): value[start : start + length]
            for length in {secret.length for secret in self._fingerprints} - {0}
            for start in range(len(value) - length + 1)
        }
        found: dict[str, str] = {}
        # The longest piece comes last, so it wins. A NUL stands for the rest of the hidden text.
        for secret in sorted(self._fingerprints, key=lambda secret: secret.length):
            if piece := pieces.get(secret.fingerprint):
                found[secret.mark] = piece if secret.mark == secret.fingerprint else f"\0{piece}\0"
        return found
