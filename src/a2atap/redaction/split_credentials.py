"""Credentials in a URL or a connection string that arrives in pieces, as when a model streams it."""

import re
from itertools import accumulate, pairwise

from a2atap.model.secret_values import looks_like_credential
from a2atap.redaction.bodies import TextStream
from a2atap.redaction.credentials import Credentials
from a2atap.redaction.secret_registry import SecretSpan

_CONTEXT = 128
_LAST_WORDS = 24
_MOST_CHANNELS = 100
_TEXT = re.compile(rb'"text"\s*:\s*"((?:[^"\\]++|\\.)*+)')
_NEW_SENTENCE = re.compile(r"(?:[A-Z][a-z]{2,11}){1,3}(?:[ \n,:!]|\.*\Z|\.+\s)|[a-z]{2,10} [a-z]|https?://")
_LAST_VALUE = re.compile(r"[= ]([^\s=]{8,})\Z")


class SplitCredentials:
    """Scans each running text of one reply together with the end of what came before."""

    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._scanner = credentials.scanner
        self._tails: dict[TextStream, str] = {}
        self._open: set[TextStream] = set()
        self._last_tail = ""
        self._skipped_tail = ""
        """The end of the text in frames that were let through unparsed, whose channel is therefore unknown."""

    def skip(self, data: bytes) -> bool:
        """Notes the text of a frame that looks clean. False if it may be a part of a credential, and must be parsed."""
        if self._open:
            return False
        if text := b"".join(_TEXT.findall(data)).decode("utf-8", "replace"):
            joined = self._last_tail + text
            # The rest of the tail was looked at with the frames that brought it.
            recent = joined[joined.rfind(" ", 0, max(len(self._last_tail) - _LAST_WORDS, 0)) + 1 :]
            has_sign = ":" in recent or "=" in recent or "earer " in recent
            if has_sign and (self._scanner.open_start(recent) is not None or self._scanner.find(recent)):
                return False
            self._skipped_tail = self._last_tail = joined[-_CONTEXT:]
            self._tails.clear()
        return True

    def open_end(self, channel: TextStream, pieces: list[str]) -> str | None:
        """The end of the text, if a credential may be under way in it."""
        text = self._before(channel) + "".join(pieces)
        start = self._scanner.open_start(text)
        return None if start is None else text[start:]

    def spans(self, channel: TextStream, pieces: list[str]) -> list[SecretSpan]:
        """The credentials in the joined pieces. One that began earlier starts at 0."""
        before = self._before(channel)
        text, carried = before + "".join(pieces), len(before)
        seams = list(accumulate(map(len, pieces[:-1]), initial=carried))
        spans = []
        for start, end in pairwise([0, *(seam for seam in seams if _starts_afresh(text, seam)), len(text)]):
            for span in self._credentials.spans(text[start:end], stored=carried - start):
                spans.append(SecretSpan(max(span.start + start - carried, 0), span.end + start - carried, span.mark))
        self._remember(channel, text)
        return spans

    def _before(self, channel: TextStream) -> str:
        return self._tails.get(channel, "" if channel.is_file else self._skipped_tail)

    def _remember(self, channel: TextStream, text: str) -> None:
        start = self._scanner.open_start(text)
        self._tails.pop(channel, None)
        self._tails[channel] = self._last_tail = text[max((len(text) if start is None else start) - _CONTEXT, 0) :]
        self._open.discard(channel)
        if start is not None:
            self._open.add(channel)
        if len(self._tails) > _MOST_CHANNELS:
            del self._tails[oldest := next(iter(self._tails))]
            self._open.discard(oldest)


def _starts_afresh(text: str, seam: int) -> bool:
    """Whether a piece is a new sentence after a whole credential, as two status messages in a row may be."""
    if not _NEW_SENTENCE.match(text, seam):
        return False
    last = _LAST_VALUE.search(text[max(seam - 2048, 0) : seam])
    return last is not None and "://" not in last[1] and looks_like_credential(last[1])
