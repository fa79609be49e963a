"""What a recording knows of the text behind each of its marks."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from a2atap.model.fingerprints import ABSENT_PREFIX, SUMMARY_PREFIX, SecretFingerprint, fingerprint
from a2atap.model.secret_summary import SecretSummary


@dataclass
class Hidden:
    """The text behind one mark. A cassette knows nothing of it, and an old recording only its length."""

    fingerprint: str | None = None
    length: int | None = None
    is_free_text: bool = False
    """A `--redact` rule hid it, so it could be words as well as a credential."""
    summaries: list[SecretSummary] = field(default_factory=list)
    absent: set[str] = field(default_factory=set)
    """The fingerprints of the `--secret-env` values that were looked for in it, and are not there."""

    def may_have(self, piece: str, *, at_start: bool = False, at_end: bool = False) -> bool:
        """Whether `piece` could be a part of it, short of the whole."""
        if self.length is not None and len(piece) >= self.length:
            return False
        return not self.summaries or any(
            summary.allows(piece, at_start=at_start, at_end=at_end) for summary in self.summaries
        )


class Marks:
    def __init__(self, salt: bytes, load: Callable[[], Iterable[SecretFingerprint]]) -> None:
        self._salt = salt
        self._load = load

    @cached_property
    def _traces(self) -> list[SecretFingerprint]:
        return list(self._load())

    @cached_property
    def _hidden(self) -> dict[str, Hidden]:
        hidden: defaultdict[str, Hidden] = defaultdict(Hidden)
        for trace in self._traces:
            each = hidden[trace.mark]
            if trace.fingerprint == trace.mark:
                each.fingerprint, each.length = trace.mark, trace.length
                each.is_free_text |= trace.opaque
            elif trace.fingerprint.startswith(SUMMARY_PREFIX):
                each.summaries.append(SecretSummary.parse(trace.fingerprint.removeprefix(SUMMARY_PREFIX)))
            elif trace.fingerprint.startswith(ABSENT_PREFIX):
                each.absent.add(trace.fingerprint.removeprefix(ABSENT_PREFIX))
        return dict(hidden)

    def behind(self, mark: re.Match[str]) -> Hidden:
        return self._hidden.get(mark[1]) or Hidden()

    def fingerprint(self, text: str) -> str:
        return fingerprint(self._salt, text)

    def behind_marks(self, value: str) -> dict[str, str]:
        """For each mark that hides `value` or a piece of it, the text to read in its place."""
        pieces = {
            self.fingerprint(value[start : start + length]): value[start : start + length]
            for length in {trace.length for trace in self._traces} - {0}
            for start in range(len(value) - length + 1)
        }
        found: dict[str, str] = {}
        # Longest last, so that it wins. A NUL stands for what else the mark hides.
        for trace in sorted(self._traces, key=lambda trace: trace.length):
            if piece := pieces.get(trace.fingerprint):
                found[trace.mark] = piece if trace.mark == trace.fingerprint else f"\0{piece}\0"
        return found
