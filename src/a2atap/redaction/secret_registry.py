"""The secrets seen so far, in memory only, and the search for them in text."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from a2atap.model import fingerprints
from a2atap.model.fingerprints import BLANK_MARK, MARK, MIN_SECRET_LENGTH, SecretFingerprint, looks_generated, spellings
from a2atap.model.secret_summary import readings, summaries
from a2atap.model.secret_values import is_ordinary, looks_random
from a2atap.model.states import STATES, proto_name
from a2atap.protocol.operations import RPC_METHODS
from a2atap.util.user_regex import UserRegex

REMEMBERED = 1000
"""How many spellings of learnt secrets are hunted. Each costs a scan of every body, and some are used only once."""

_PIECE = re.compile(rf"""[^\s,;:=&"']{{{MIN_SECRET_LENGTH},}}""")
_DOTTED_PIECE = re.compile(r"[\w+/-]{16,}")
# Hunting a cookie whose value is "required" would garble "input-required" everywhere.
_PROTOCOL_WORDS = " ".join(
    [
        *STATES,
        *map(proto_name, STATES),
        *RPC_METHODS,
        "ROLE_USER ROLE_AGENT messageId contextId artifactId artifacts metadata timestamp configuration description",
        "statusUpdate artifactUpdate status-update artifact-update application/json text/event-stream text/plain",
    ]
)


class SecretSpan(NamedTuple):
    start: int
    end: int
    mark: str


class SecretRegistry:
    def __init__(self, salt: bytes | None, patterns: Iterable[UserRegex] = (), given: Iterable[str] = ()) -> None:
        """Without a salt, marks carry no fingerprint. `given` secrets are hunted however short, and for ever."""
        self._salt = salt
        self._patterns = tuple(patterns)
        self._traces: set[SecretFingerprint] = set()
        self._unused: dict[str, set[SecretFingerprint]] = {}
        """By mark, the summaries of secrets that nothing stored has had so far."""
        self._watched = {secret: fingerprints.encodings(secret) for secret in given}
        self.is_in_other_traffic = False
        with self.in_other_traffic():
            self._given = {spelling: self._mark(secret) for secret in self._watched for spelling in spellings(secret)}
        self._hunted = dict(self._given)
        self._learnt: dict[str, str] = {}
        self.has_news = False
        """A secret was learnt, which what is already stored may hold."""
        self._noted_as_stored: set[int] = set()
        self.has_timed_out = False
        """A user's regex took too long on some string, which was therefore hidden whole."""

    @property
    def is_idle(self) -> bool:
        """Whether there is nothing to look for."""
        return not (self._hunted or self._patterns)

    @contextmanager
    def in_other_traffic(self) -> Iterator[None]:
        """For learning from traffic that is not stored. A secret's summary is kept back until its mark is used."""
        self.is_in_other_traffic = True
        try:
            yield
        finally:
            self.is_in_other_traffic = False

    def hide(self, secret: str, *, hunt: bool = True, opaque: bool = False, inside: Iterable[str] = ()) -> str:
        """The mark for a secret. `inside` are further secrets that it encodes."""
        if not secret or MARK.fullmatch(secret):
            return secret
        if MARK.search(secret):
            whole = SecretSpan(0, len(secret), "")
            return cover(secret, self._around_marks(secret, [whole]))
        if secret in self._hunted and not inside:
            self._hunted[secret] = mark = self._hunted.pop(secret)  # now the last to be forgotten
            return self._used(mark)
        mark = self._mark(secret, opaque=opaque)
        if hunt:
            self._hunt(secret, mark)
            for piece in {*(() if opaque else _pieces(secret)), *inside} - {secret}:
                self._note_inside(mark, piece)
                self._hunt(piece, self._mark(piece))
        return mark

    def note_stored(self, secret: str) -> None:
        """Asks, once for each secret, that the stored calls be redacted again: its beginning is in one of them."""
        if (key := hash(secret)) not in self._noted_as_stored:
            self._noted_as_stored.add(key)
            self.has_news = True

    def might_be_in(self, json_text: str) -> bool:
        """A quick look that lets most bodies through unparsed. An escape could be spelling anything."""
        if self.is_idle:
            return False
        return bool(self._patterns) or "\\" in json_text or any(map(json_text.__contains__, self._hunted))

    def mask(self, text: str) -> str:
        return cover(text, self.spans(text)) if text and not self.is_idle else text

    def spans(self, text: str, *, unfinished_too: bool = False, also: Iterable[SecretSpan] = ()) -> list[SecretSpan]:
        """Where the secrets are, in order and without overlaps. An unfinished one is where the text breaks off.

        `also` are those that were found in some other way.
        """
        found = [*also, *self._occurrences(text)]
        if unfinished_too and (end := self.open_end(text)) and end.end - end.start >= MIN_SECRET_LENGTH:
            found.append(end)
        if not found:
            return found
        spans: list[SecretSpan] = []
        for span in sorted(self._around_marks(text, found), key=lambda span: (span.start, -span.end)):
            self._used(span.mark)
            if not spans or span.start >= spans[-1].end:
                spans.append(span)
            elif span.end > spans[-1].end:
                rest = self._mark(text[spans[-1].end : span.end], opaque=True)
                self._note_inside(rest, text[span.start : span.end])
                spans.append(SecretSpan(spans[-1].end, span.end, rest))
            elif span.mark != spans[-1].mark and not MARK.match(text, spans[-1].start):
                self._note_inside(spans[-1].mark, text[span.start : span.end])
        return spans

    def open_end(self, text: str) -> SecretSpan | None:
        """The longest end of `text` with which a secret begins."""
        longest = None
        for secret, mark in self._hunted.items():
            start = _start_of_overlap(text, secret)
            if start >= 0 and (longest is None or start < longest.start):
                longest = SecretSpan(start, len(text), mark)
        return longest

    def take_learnt(self) -> dict[str, str]:
        """The secrets that are new since the last call, with their marks."""
        learnt, self._learnt = self._learnt, {}
        return learnt

    def take_traces(self) -> set[SecretFingerprint]:
        traces, self._traces = self._traces, set()
        return traces

    def _around_marks(self, text: str, spans: list[SecretSpan]) -> list[SecretSpan]:
        """A mark from an earlier pass stays as it is, whatever matches it. Only the text around it can be hidden."""
        marks = [SecretSpan(*match.span(), match[0]) for match in MARK.finditer(text)]
        kept, ends = marks.copy(), [mark.end for mark in marks]
        for span in spans:
            start, index = span.start, bisect_right(ends, span.start)
            if index == len(marks) or marks[index].start >= span.end:
                kept.append(span)
                continue
            while start < span.end:
                stop, after = marks[index][:2] if index < len(marks) else (span.end, span.end)
                if (stop := min(stop, span.end)) > start:
                    kept.append(SecretSpan(start, stop, self._mark(text[start:stop], opaque=True)))
                start, index = after, index + 1
        return sorted(kept)

    def _used(self, mark: str) -> str:
        if mark in self._unused and not self.is_in_other_traffic:
            self._traces |= self._unused.pop(mark)
        return mark

    def _occurrences(self, text: str) -> Iterator[SecretSpan]:
        for secret in [secret for secret in self._hunted if secret in text]:
            start = text.find(secret)
            while start >= 0:
                yield SecretSpan(start, start + len(secret), self._hunted[secret])
                start = text.find(secret, start + len(secret))
        for pattern in self._patterns:
            try:
                matches = pattern.spans(text)
            except TimeoutError:
                matches, self.has_timed_out = [(0, len(text))], True
            for start, end in matches:
                if end > start:
                    yield SecretSpan(start, end, self._mark(text[start:end], opaque=True))

    def _hunt(self, secret: str, mark: str) -> None:
        if len(secret) < MIN_SECRET_LENGTH or secret in self._hunted or secret in _PROTOCOL_WORDS:
            return
        self._hunted |= dict.fromkeys(spellings(secret), mark)
        self._learnt[secret], self.has_news = mark, True
        while len(self._hunted) > REMEMBERED + len(self._given):
            del self._hunted[next(spelling for spelling in self._hunted if spelling not in self._given)]

    def _mark(self, secret: str, *, opaque: bool = False) -> str:
        if self._salt is None:
            return BLANK_MARK
        print_ = fingerprints.fingerprint(self._salt, secret)
        self._traces.add(SecretFingerprint(print_, print_, len(secret), opaque))
        mark = fingerprints.mark(print_)
        for watched, encodings in self._watched.items():
            if any(encoding in reading for reading in readings(secret) for encoding in encodings):
                self._note_inside(mark, watched)
            else:
                absent = fingerprints.ABSENT_PREFIX + fingerprints.fingerprint(self._salt, watched)
                self._traces.add(SecretFingerprint(print_, absent, 0))
        if not opaque:  # a summary of free text would say too much about it
            self._unused[mark] = {
                SecretFingerprint(print_, f"{fingerprints.SUMMARY_PREFIX}{each}", 0) for each in summaries(secret)
            }
            if len(self._unused) > REMEMBERED:
                del self._unused[next(iter(self._unused))]
        return self._used(mark)

    def _note_inside(self, mark: str, piece: str) -> None:
        if self._salt is not None and (outer := MARK.fullmatch(mark)) and outer[1]:
            self._traces.add(SecretFingerprint(outer[1], fingerprints.fingerprint(self._salt, piece), len(piece)))


def _pieces(secret: str) -> list[str]:
    """The parts of a credential that may be secrets by themselves, as the key is in `tenant.KEY`."""
    pieces = [piece for piece in _PIECE.findall(secret) if looks_generated(piece) and not is_ordinary(piece)]
    if not secret.startswith("eyJ"):  # many JWTs have the same first part
        pieces += filter(looks_random, _DOTTED_PIECE.findall(secret))
    return pieces


def _start_of_overlap(text: str, secret: str) -> int:
    """Where the longest end of `text` starts with which `secret` begins, or -1."""
    earliest = max(len(text) - len(secret) + 1, 0)
    # Searching for one character all through a long secret would take time in the square of its length.
    for opening, first in ((secret[:64], earliest), (secret[0], max(earliest, len(text) - 63))):
        start = text.find(opening, first)
        while start >= 0 and not (secret[len(text) - start - 1] == text[-1] and secret.startswith(text[start:])):
            start = text.find(opening, start + 1)
        if start >= 0:
            return start
    return -1


def cover(text: str, spans: Iterable[SecretSpan]) -> str:
    """The text with each span replaced by its mark."""
    pieces: list[str] = []
    position = 0
    for start, end, mark in spans:
        pieces += text[position:start], mark
        position = end
    return "".join(pieces) + text[position:]
