"""Finds credentials in a URL or a connection string that arrives in pieces, as when a model streams it."""

import re
from itertools import accumulate, pairwise

from a2atap.model.secret_values import looks_like_credential
from a2atap.redaction.bodies import TextStream
from a2atap.redaction.credentials import Credentials
from a2atap.redaction.secret_registry import SecretSpan

_TAIL_LENGTH = 128
_LAST_WORDS = 24
_MAX_STREAMS = 100
_TEXT = re.compile(rb'"text"\s*:\s*"((?:[^"\\]++|\\.)*+)')
_NEW_SENTENCE = re.compile(r"(?:[A-Z][a-z]{2,11}){1,3}(?:[ \n,:!]|\.*\Z|\.+\s)|[a-z]{2,10} [a-z]|https?://")
_LAST_VALUE = re.compile(r"[= ]([^\s=]{8,})\Z")


class SplitCredentials:
    """Scans the new pieces of each text stream in one reply, together with the tail of the earlier ones."""

    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._scanner = credentials.scanner
        self._tails: dict[TextStream, str] = {}
        self._open: set[TextStream] = set()
        self._last_tail = ""
        self._skipped_tail = ""
        """The tail of the text in frames that were skipped unparsed, whose text stream is therefore unknown."""

    def skip(self, data: bytes) -> bool:
        """Notes the text of a frame that looks clean. Returns False if it may hold part of a credential after all."""
        if self._open:
            return False
        if text := b"".join(_TEXT.findall(data)).decode("utf-8", "replace"):
            joined, scanner = self._last_tail + text, self._scanner
            # The rest of the tail was looked at with the frames that brought it.
            recent = joined[joined.rfind(" ", 0, max(len(self._last_tail) - _LAST_WORDS, 0)) + 1 :]
            if scanner.may_find(recent) and (scanner.open_start(recent) is not None or scanner.find(recent)):
                return False
            self._skipped_tail = self._last_tail = joined[-_TAIL_LENGTH:]
            self._tails.clear()
        return True

    def open_end(self, stream: TextStream, pieces: list[str]) -> str | None:
        """Returns the end of the joined text if it may be an unfinished credential, or else None."""
        text = self._before(stream) + "".join(pieces)
        start = self._scanner.open_start(text)
        return None if start is None else text[start:]

    def spans(self, stream: TextStream, pieces: list[str]) -> list[SecretSpan]:
        """Returns the credentials in the joined pieces. One that began in an earlier piece starts at 0."""
        before = self._before(stream)
        text, carried = before + "".join(pieces), len(before)
        boundaries = list(accumulate(map(len, pieces[:-1]), initial=carried))
        spans = []
        breaks = [] if stream.is_unbroken else [each for each in boundaries if _starts_new_sentence(text, each)]
        for start, end in pairwise([0, *breaks, len(text)]):
            for span in self._credentials.spans(text[start:end], stored=carried - start):
                spans.append(
                    SecretSpan(max(span.start + start - carried, 0), span.end + start - carried, span.placeholder)
                )
        self._remember(stream, text)
        return spans

    def _before(self, stream: TextStream) -> str:
        return self._tails.get(stream, "" if stream.is_file else self._skipped_tail)

    def _remember(self, stream: TextStream, text: str) -> None:
        start = self._scanner.open_start(text)
        self._tails.pop(stream, None)
        self._tails[stream] = self._last_tail = text[max((len(text) if start is None else start) - _TAIL_LENGTH, 0) :]
        self._open.discard(stream)
        if start is not None:
            self._open.add(stream)
        if len(self._tails) > _MAX_STREAMS:
            del self._tails[oldest := next(iter(self._tails))]
            self._open.discard(oldest)


def _starts_new_sentence(text: str, boundary: int) -> bool:
    """Whether a piece is a new sentence after a whole credential, as two status messages in a row may be."""
    if not _NEW_SENTENCE.match(text, boundary):
        return False
    last = _LAST_VALUE.search(text[max(boundary - 2048, 0) : boundary])
    return last is not None and "://" not in last[1] and looks_like_credential(last[1])
