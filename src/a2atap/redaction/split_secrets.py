"""Secrets that run across the seams between parts, as when a model streams one a token at a time."""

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
"""By task: the ends of its texts with which a secret begins."""
type _Parts = list[tuple[ParsedBody, Object]]

_LOOSE_ENDS = 1000
_LOOSE_ENDS_OF_A_TASK = 100
_TASK_ID = re.compile(rb'"taskId"\s*:\s*"([^"]*)')


class SplitSecretMatcher:
    """Follows the running texts of one reply."""

    def __init__(self, secret_registry: SecretRegistry, credentials: Credentials, loose_ends: PartialMatches) -> None:
        """`loose_ends` is shared by all replies, since a subscription may take up where a stream broke off."""
        self._secret_registry = secret_registry
        self._split = SplitCredentials(credentials)
        self._loose_ends = loose_ends
        self._carried: dict[TextStream, str] = {}
        """For each text, the end that has gone to storage already and with which a secret begins."""

    def skip(self, data: bytes) -> bool:
        """Lets a frame that looks clean go unparsed. False if it may be a part of a secret after all."""
        return not self._may_continue(data) and self._split.skip(data)

    def _may_continue(self, data: bytes) -> bool:
        """Whether these bytes might go on with a secret that began earlier."""
        if any(self._carried.values()):
            return True
        tasks = _TASK_ID.findall(data) if self._loose_ends else ()
        return any(task.decode("utf-8", "surrogateescape") in self._loose_ends or b"\\" in task for task in tasks)

    def suspense(self, drafts: list[ParsedBody]) -> int:
        """How many characters at the end of these drafts could be the start of a secret."""
        channels = _by_channel(drafts)
        lengths = [len(self._open_end(*each)) for each in channels.items()]
        for channel, pieces in _scannable(channels).items():
            if (end := self._split.open_end(channel, pieces)) is not None:
                # Until a colon follows it, what comes after :// is far more often a host than a user.
                lengths.append(1 if end.startswith("://") and ":" not in end[3:] else MIN_SECRET_LENGTH)
        return max(lengths, default=0)

    def mend(self, drafts: list[ParsedBody]) -> None:
        """Puts a secret's mark in the part where it starts, and takes the rest of it out of those that follow."""
        channels = _by_channel(drafts)
        quoted = {channel: self._split.spans(channel, pieces) for channel, pieces in _scannable(channels).items()}
        ends = {channel: self._open_end(channel, parts) for channel, parts in channels.items()}
        # A part is in several texts. What looks unfinished in one may be whole in another, so whole secrets go first.
        for channel, parts in sorted(channels.items(), key=lambda each: each[0] == ALL_ARTIFACTS):
            self._cover(channel, parts, unfinished_too=False, also=quoted.get(channel, ()))
        for channel, end in ends.items():
            if len(end) >= MIN_SECRET_LENGTH:
                self._cover(channel, channels[channel], unfinished_too=True)
            self._carried[channel] = end
            if channel.task:
                self._note_loose(channel.task, channel, end)

    def _note_loose(self, task: str, channel: TextStream, end: str) -> None:
        ends = self._loose_ends.pop(task, {}) | {channel: end}
        if loose := [(each, its) for each, its in ends.items() if its][-_LOOSE_ENDS_OF_A_TASK:]:
            self._loose_ends[task] = dict(loose)
        while len(self._loose_ends) > _LOOSE_ENDS:
            del self._loose_ends[next(iter(self._loose_ends))]

    def _before(self, channel: TextStream) -> str:
        return self._carried.get(channel, self._loose_ends.get(channel.task or "", {}).get(channel, ""))

    def _joined(self, channel: TextStream, parts: _Parts) -> str:
        return self._before(channel) + "".join([part["text"] for _, part in parts])

    def _open_end(self, channel: TextStream, parts: _Parts) -> str:
        text = self._joined(channel, parts)
        return text[end.start :] if (end := self._secret_registry.open_end(text)) else ""

    def _cover(
        self, channel: TextStream, parts: _Parts, *, unfinished_too: bool, also: Iterable[SecretSpan] = ()
    ) -> None:
        text, carried = self._joined(channel, parts), len(self._before(channel))
        also = [SecretSpan(start + carried, end + carried, mark) for start, end, mark in also]
        spans = deque(
            SecretSpan(carried, span.end, "" if carried >= MIN_SECRET_LENGTH else span.mark)
            if span.start < carried
            else span
            for span in self._secret_registry.spans(text, unfinished_too=unfinished_too, also=also)
            if span.end > carried
        )
        start = carried
        for draft, part in parts if spans else ():
            end, here = start + len(part["text"]), []
            while spans and spans[0].start < end:
                span = spans.popleft()
                here.append(SecretSpan(span.start - start, min(span.end, end) - start, span.mark))
                if span.end > end:
                    spans.appendleft(SecretSpan(end, span.end, ""))
            if here:
                part["text"], draft.edited = cover(part["text"], here), True
            start = end


def _scannable(channels: dict[TextStream, _Parts]) -> dict[TextStream, list[str]]:
    """The pieces of each text that may quote a URL. A binary file can look like anything."""
    texts = {channel: [part["text"] for _, part in parts] for channel, parts in channels.items()}
    return {
        channel: pieces
        for channel, pieces in texts.items()
        if channel != ALL_ARTIFACTS and not (channel.is_file and any("\0" in piece for piece in pieces))
    }


def _by_channel(drafts: list[ParsedBody]) -> dict[TextStream, _Parts]:
    channels = defaultdict(list)
    for draft in drafts:
        for channel, part in draft.text_parts:
            channels[channel].append((draft, part))
    return channels
