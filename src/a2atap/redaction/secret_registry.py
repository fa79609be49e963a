"""Keeps the secrets seen so far, in memory only, and searches text for them."""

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
from a2atap.redaction.late.news import ANYTHING, News
from a2atap.redaction.search.string_index import PrefixIndex, SubstringIndex
from a2atap.util.user_regex import UserRegex

_MAX_SPELLINGS = 1000
"""How many spellings of learnt secrets are searched for. The oldest go, so that memory stays bounded."""

_PIECE = re.compile(rf"""[^\s,;:=&"']{{{MIN_SECRET_LENGTH},}}""")
_DOTTED_PIECE = re.compile(r"[\w+/-]{16,}")
_ONE_PIECE = re.compile(r"[\w+/-]+")
_ALPHANUMERIC = re.compile(r"[A-Za-z0-9]+")
_ESCAPED_ALPHANUMERIC = re.compile(r"\\u00(?:3[0-9]|[46][1-9a-fA-F]|[57][0-9aA])")
# Never searched for: a cookie whose value is "required" would garble "input-required" everywhere.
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
    placeholder: str


class SecretRegistry:
    def __init__(self, salt: bytes | None, patterns: Iterable[UserRegex] = (), given: Iterable[str] = ()) -> None:
        """Without a salt, placeholders have no fingerprint. `given` secrets are always searched for, however short."""
        self._salt = salt
        self._patterns = tuple(patterns)
        self._fingerprints: set[SecretFingerprint] = set()
        self._withheld_summaries: dict[str, set[SecretFingerprint]] = {}
        """By placeholder, the summaries of secrets that no stored call has contained yet."""
        self.forgets_old_secrets = True
        """An import turns this off, since no traffic waits for the search."""
        self._given_encodings = {secret: fingerprints.encodings(secret) for secret in given}
        self.is_in_other_traffic = False
        with self.in_other_traffic():
            self._given = {
                spelling: self._placeholder_for(secret)
                for secret in self._given_encodings
                for spelling in spellings(secret)
            }
        self.seeks_only_ascii = not self._patterns
        """True as long as all that was ever searched for is ASCII."""
        self._searched: dict[str, str] = {}
        """The placeholder for each spelling that is searched for, least recently used first."""
        self._spellings, self._openings = SubstringIndex(), PrefixIndex()
        self._stems = SubstringIndex()
        """The longest run of letters and digits in each spelling, which escaping leaves as it is."""
        for spelling, placeholder in self._given.items():
            self._remember(spelling, placeholder)
        self._learnt: dict[str, str] = {}
        self.news = News()
        self._noted_as_stored: set[int] = set()
        self.has_timed_out = False
        """True if a user's regex timed out on some string, which was therefore hidden whole."""

    @property
    def is_idle(self) -> bool:
        """Whether there is nothing to look for."""
        return not (self._searched or self._patterns)

    @property
    def has_patterns(self) -> bool:
        return bool(self._patterns)

    @contextmanager
    def in_other_traffic(self) -> Iterator[None]:
        """Marks traffic that is not stored. Its secrets' summaries are withheld until a stored call has the secret."""
        self.is_in_other_traffic = True
        try:
            yield
        finally:
            self.is_in_other_traffic = False

    def hide(self, secret: str, *, search: bool = True, opaque: bool = False, inside: Iterable[str] = ()) -> str:
        """Returns the placeholder for a secret, and with `search` remembers the secret to look for it elsewhere.

        `opaque` means that the secret is free text, which gets no summary and is not split into pieces. `inside` lists
        further secrets that it encodes, such as the password in Basic credentials.
        """
        if not secret or MARK.fullmatch(secret):
            return secret
        if MARK.search(secret):
            whole = SecretSpan(0, len(secret), "")
            return cover(secret, self._around_placeholders(secret, [whole]))
        if secret in self._searched and not inside:
            self._searched[secret] = placeholder = self._searched.pop(secret)  # moves it to the end
            return self._note_use(placeholder)
        placeholder = self._placeholder_for(secret, opaque=opaque)
        if search:
            self._search_for(secret, placeholder)
            for piece in {*(() if opaque else _pieces(secret)), *inside} - {secret}:
                self._note_inside(placeholder, piece)
                self._search_for(piece, self._placeholder_for(piece))
        return placeholder

    def search_for_short(self, secret: str) -> None:
        """Remembers a secret that is too short for `hide` to search for."""
        self._search_for(secret, self._placeholder_for(secret, opaque=True), shortest=1)

    def note_stored(self, secret: str) -> None:
        """Asks for stored calls to be redacted again, once per secret, because one of them holds its beginning."""
        if (key := hash(secret)) not in self._noted_as_stored:
            self._noted_as_stored.add(key)
            self.news.add(ANYTHING)

    def might_be_in(self, json_text: str) -> bool:
        """A quick check that lets most bodies skip parsing. Any backslash counts, as an escape could hide a secret."""
        return bool(self._patterns or (self._searched and ("\\" in json_text or self._spellings.found_in(json_text))))

    def might_be_escaped_in(self, text: str) -> bool:
        """A quick check for whether a text may have a secret, under any layers of JSON or XML escapes."""
        if self.is_idle:
            return False
        if self._patterns or self._stems.found_in(text):
            return True
        return _ESCAPED_ALPHANUMERIC.search(text) is not None

    def has_secret_with(self, pieces: list[str]) -> bool:
        """Whether one known secret contains all of these pieces."""
        return any(all(map(secret.__contains__, pieces)) for secret in self._searched)

    def mask(self, text: str) -> str:
        """Returns the text with every known secret and every match of a user's regex replaced by a placeholder."""
        return cover(text, self.spans(text)) if text and not self.is_idle else text

    def spans(self, text: str, *, unfinished_too: bool = False, also: Iterable[SecretSpan] = ()) -> list[SecretSpan]:
        """Returns the positions of the secrets in a text, in order and without overlaps.

        With `unfinished_too`, the start of a secret at the very end of the text counts as well. `also` adds spans that
        were found in some other way.
        """
        found = [*also, *self._occurrences(text)]
        if unfinished_too and (end := self.open_end(text)) and end.end - end.start >= MIN_SECRET_LENGTH:
            found.append(end)
        if not found:
            return found
        spans: list[SecretSpan] = []
        for span in sorted(self._around_placeholders(text, found), key=lambda span: (span.start, -span.end)):
            self._note_use(span.placeholder)
            if not spans or span.start >= spans[-1].end:
                spans.append(span)
            elif span.end > spans[-1].end:
                rest = self._placeholder_for(text[spans[-1].end : span.end], opaque=True)
                self._note_inside(rest, text[span.start : span.end])
                spans.append(SecretSpan(spans[-1].end, span.end, rest))
            elif span.placeholder != spans[-1].placeholder and not MARK.match(text, spans[-1].start):
                self._note_inside(spans[-1].placeholder, text[span.start : span.end])
        return spans

    def open_length(self, text: str) -> int:
        """Returns the length of the `open_end`, or 0. It is quicker, as it needn't find out whose start that is."""
        return 0 if (start := self._openings.open_start(text)) is None else len(text) - start

    def open_end(self, text: str) -> SecretSpan | None:
        """Returns the longest suffix of `text` that is the start of a known secret, or None."""
        if (start := self._openings.open_start(text)) is None:
            return None
        end = text[start:]
        secret = next(each for each in self._searched if each.startswith(end) and each != end)
        return SecretSpan(start, len(text), self._searched[secret])

    def take_learnt(self) -> dict[str, str]:
        """Returns the secrets learnt since the last call, with their placeholders."""
        learnt, self._learnt = self._learnt, {}
        return learnt

    def take_traces(self) -> set[SecretFingerprint]:
        """Returns the fingerprints made since the last call, for the store to keep."""
        taken, self._fingerprints = self._fingerprints, set()
        return taken

    def _around_placeholders(self, text: str, spans: list[SecretSpan]) -> list[SecretSpan]:
        """Trims spans so that placeholders from an earlier pass stay intact, and adds a span for each of those."""
        placeholders = [SecretSpan(*match.span(), match[0]) for match in MARK.finditer(text)]
        kept, ends = placeholders.copy(), [placeholder.end for placeholder in placeholders]
        for span in spans:
            start, index = span.start, bisect_right(ends, span.start)
            if index == len(placeholders) or placeholders[index].start >= span.end:
                kept.append(span)
                continue
            while start < span.end:
                stop, after = placeholders[index][:2] if index < len(placeholders) else (span.end, span.end)
                if (stop := min(stop, span.end)) > start:
                    kept.append(SecretSpan(start, stop, self._placeholder_for(text[start:stop], opaque=True)))
                start, index = after, index + 1
        return sorted(kept)

    def _note_use(self, placeholder: str) -> str:
        """Returns the placeholder, and releases its summaries for storage unless this is other traffic."""
        if placeholder in self._withheld_summaries and not self.is_in_other_traffic:
            self._fingerprints |= self._withheld_summaries.pop(placeholder)
        return placeholder

    def _occurrences(self, text: str) -> Iterator[SecretSpan]:
        for secret in self._spellings.found_in(text):
            start = text.find(secret)
            while start >= 0:
                yield SecretSpan(start, start + len(secret), self._searched[secret])
                start = text.find(secret, start + len(secret))
        for pattern in self._patterns:
            try:
                matches = pattern.spans(text)
            except TimeoutError:
                matches, self.has_timed_out = [(0, len(text))], True
            for start, end in matches:
                if end > start:
                    yield SecretSpan(start, end, self._placeholder_for(text[start:end], opaque=True))

    def _search_for(self, secret: str, placeholder: str, shortest: int = MIN_SECRET_LENGTH) -> None:
        if len(secret) < shortest or secret in self._searched or secret in _PROTOCOL_WORDS:
            return
        for spelling in spellings(secret):
            self._remember(spelling, placeholder)
            self.news.add(spelling)
        self._learnt[secret] = placeholder
        while self.forgets_old_secrets and len(self._searched) > _MAX_SPELLINGS + len(self._given):
            self._forget(next(spelling for spelling in self._searched if spelling not in self._given))

    def _remember(self, spelling: str, placeholder: str) -> None:
        if spelling not in self._searched:
            self._spellings.add(spelling)
            self._openings.add(spelling)
            self._stems.add(_stem(spelling))
            self.seeks_only_ascii &= spelling.isascii()
        self._searched[spelling] = placeholder

    def _forget(self, spelling: str) -> None:
        del self._searched[spelling]
        self._spellings.remove(spelling)
        self._openings.remove(spelling)
        self._stems.remove(_stem(spelling))

    def _placeholder_for(self, secret: str, *, opaque: bool = False) -> str:
        """Returns the placeholder for a secret, and records its fingerprints."""
        if self._salt is None:
            return BLANK_MARK
        digest = fingerprints.fingerprint(self._salt, secret)
        self._fingerprints.add(SecretFingerprint(digest, digest, len(secret), opaque))
        placeholder = fingerprints.placeholder(digest)
        for given_secret, encodings in self._given_encodings.items():
            if any(encoding in reading for reading in readings(secret) for encoding in encodings):
                self._note_inside(placeholder, given_secret)
            else:
                absent = fingerprints.ABSENT_PREFIX + fingerprints.fingerprint(self._salt, given_secret)
                self._fingerprints.add(SecretFingerprint(digest, absent, 0))
        if not opaque:  # a summary of free text would say too much about it
            self._withheld_summaries[placeholder] = {
                SecretFingerprint(digest, f"{fingerprints.SUMMARY_PREFIX}{each}", 0) for each in summaries(secret)
            }
            if self.forgets_old_secrets and len(self._withheld_summaries) > _MAX_SPELLINGS:
                del self._withheld_summaries[next(iter(self._withheld_summaries))]
        return self._note_use(placeholder)

    def _note_inside(self, placeholder: str, piece: str) -> None:
        if self._salt is not None and (outer := MARK.fullmatch(placeholder)) and outer[1]:
            self._fingerprints.add(SecretFingerprint(outer[1], fingerprints.fingerprint(self._salt, piece), len(piece)))


def _pieces(secret: str) -> list[str]:
    """Returns the parts of a credential that may be secrets by themselves, like the key in `tenant.KEY`."""
    if _ONE_PIECE.fullmatch(secret):
        return []
    pieces = [piece for piece in _PIECE.findall(secret) if looks_generated(piece) and not is_ordinary(piece)]
    if not secret.startswith("eyJ"):  # many JWTs have the same first part
        pieces += filter(looks_random, _DOTTED_PIECE.findall(secret))
    return pieces


def _stem(spelling: str) -> str:
    runs: list[str] = _ALPHANUMERIC.findall(spelling)
    return max(runs, key=len, default="")


def cover(text: str, spans: Iterable[SecretSpan]) -> str:
    """Returns the text with each span replaced by its placeholder."""
    pieces: list[str] = []
    position = 0
    for start, end, placeholder in spans:
        pieces += text[position:start], placeholder
        position = end
    return "".join(pieces) + text[position:]
