"""Redacts secrets that are split across parts, as when a model streams one a token at a time."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable

from a2atap.model.fingerprints import MIN_SECRET_LENGTH
from a2atap.redaction.bodies import ALL_ARTIFACTS, ParsedBody, TextStream
from a2atap.redaction.credentials import Credentials
from a2atap.redaction.secret_registry import SecretRegistry, SecretSpan, cover
from a2atap.redaction.split_credentials import SplitCredentials
from a2atap.util.values import Object

type PartialMatches = dict[str, dict[TextStream, str]]
"""By task id and text stream, the end of the text so far, where that is the start of a known secret."""
type _Parts = list[tuple[ParsedBody, Object]]

_MAX_TASKS = 1000
_MAX_STREAMS_PER_TASK = 100
_TASK_ID = re.compile(rb'"taskId"\s*:\s*"([^"]*)')


class SplitSecretMatcher:
    """Finds the secrets that span parts, in the text streams of one reply."""

    def __init__(self, registry: SecretRegistry, credentials: Credentials, partial_matches: PartialMatches) -> None:
        """`partial_matches` is shared by all replies, since a subscription may resume where a stream broke off."""
        self._registry = registry
        self._split_credentials = SplitCredentials(credentials)
        self._partial_matches = partial_matches
        self._carried: dict[TextStream, str] = {}
        """For each text stream, the partial match at the end of the text that is already stored."""

    def skip(self, data: bytes) -> bool:
        """Whether a frame that looks clean may go unparsed. False if it may hold part of a secret after all."""
        return not self._may_continue(data) and self._split_credentials.skip(data)

    def _may_continue(self, data: bytes) -> bool:
        """Whether these bytes might continue a secret that began earlier."""
        if any(self._carried.values()):
            return True
        tasks = _TASK_ID.findall(data) if self._partial_matches else ()
        return any(task.decode("utf-8", "surrogateescape") in self._partial_matches or b"\\" in task for task in tasks)

    def pending_length(self, bodies: list[ParsedBody]) -> int:
        """Returns how many characters at the end of these bodies could be the start of a secret."""
        streams = by_stream(bodies)
        lengths = [len(self._open_end(*each)) for each in streams.items()]
        for stream, pieces in _scannable(streams).items():
            if (end := self._split_credentials.open_end(stream, pieces)) is not None:
                # Until a colon follows it, what comes after :// is far more often a host than a user.
                lengths.append(1 if end.startswith("://") and ":" not in end[3:] else MIN_SECRET_LENGTH)
        return max(lengths, default=0)

    def redact(self, bodies: list[ParsedBody]) -> None:
        """Puts each secret's placeholder in the part where it starts, and cuts the rest from the parts that follow."""
        streams = by_stream(bodies)
        quoted = {
            stream: self._split_credentials.spans(stream, pieces) for stream, pieces in _scannable(streams).items()
        }
        ends = {stream: self._open_end(stream, parts) for stream, parts in streams.items()}
        # A part can be in two text streams. A secret that is unfinished in one may be whole in the other, so replace
        # whole secrets first.
        for stream, parts in sorted(streams.items(), key=lambda each: each[0] == ALL_ARTIFACTS):
            self._cover(stream, parts, unfinished_too=False, also=quoted.get(stream, ()))
        for stream, end in ends.items():
            if len(end) >= MIN_SECRET_LENGTH:
                self._cover(stream, streams[stream], unfinished_too=True)
            self._carried[stream] = end
            if stream.task:
                self._save_partial_match(stream.task, stream, end)

    def _save_partial_match(self, task: str, stream: TextStream, end: str) -> None:
        ends = self._partial_matches.pop(task, {}) | {stream: end}
        if unfinished := [(each, text) for each, text in ends.items() if text]:
            self._partial_matches[task] = dict(unfinished[-_MAX_STREAMS_PER_TASK:])
        while len(self._partial_matches) > _MAX_TASKS:
            del self._partial_matches[next(iter(self._partial_matches))]

    def _before(self, stream: TextStream) -> str:
        return self._carried.get(stream, self._partial_matches.get(stream.task or "", {}).get(stream, ""))

    def _joined(self, stream: TextStream, parts: _Parts) -> str:
        return self._before(stream) + "".join([part["text"] for _, part in parts])

    def _open_end(self, stream: TextStream, parts: _Parts) -> str:
        text = self._joined(stream, parts)
        return text[len(text) - self._registry.open_length(text) :]

    def _cover(
        self, stream: TextStream, parts: _Parts, *, unfinished_too: bool, also: Iterable[SecretSpan] = ()
    ) -> None:
        """Replaces the secrets in one text stream, editing its parts in place."""
        text, carried = self._joined(stream, parts), len(self._before(stream))
        also = [SecretSpan(start + carried, end + carried, placeholder) for start, end, placeholder in also]
        spans = deque(
            SecretSpan(carried, span.end, "" if carried >= MIN_SECRET_LENGTH else span.placeholder)
            if span.start < carried
            else span
            for span in self._registry.spans(text, unfinished_too=unfinished_too, also=also)
            if span.end > carried
        )
        if not spans:
            return
        start = carried
        for body, part in parts:
            end, here = start + len(part["text"]), []
            while spans and spans[0].start < end:
                span = spans.popleft()
                here.append(SecretSpan(span.start - start, min(span.end, end) - start, span.placeholder))
                if span.end > end:
                    spans.appendleft(SecretSpan(end, span.end, ""))
            if here:
                part["text"], body.edited = cover(part["text"], here), True
            start = end


def _scannable(streams: dict[TextStream, _Parts]) -> dict[TextStream, list[str]]:
    """Returns the pieces of each text stream to scan for credentials. Binary files could match by chance."""
    texts = {stream: [part["text"] for _, part in parts] for stream, parts in streams.items()}
    return {
        stream: pieces
        for stream, pieces in texts.items()
        if stream != ALL_ARTIFACTS and not (stream.is_file and any("\0" in piece for piece in pieces))
    }


def by_stream(bodies: list[ParsedBody]) -> dict[TextStream, _Parts]:
    streams = defaultdict(list)
    for body in bodies:
        for stream, part in body.text_parts:
            streams[stream].append((body, part))
    return streams
