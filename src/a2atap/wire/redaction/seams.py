"""Secrets that run across the seams between parts, as when a model streams one a token at a time."""

import re
from collections import defaultdict, deque

from a2atap.model.fingerprints import MIN_SECRET_LENGTH
from a2atap.model.values import Object
from a2atap.wire.redaction.bodies import Channel, Draft
from a2atap.wire.redaction.vault import Span, Vault, cover

type LooseEnds = dict[str, dict[Channel, str]]
"""By task: the ends of its texts with which a secret begins."""
type _Parts = list[tuple[Draft, Object]]

_LOOSE_ENDS = 1000
_LOOSE_ENDS_OF_A_TASK = 100
_TASK_ID = re.compile(rb'"taskId"\s*:\s*"([^"]*)')


class Seams:
    """Follows the running texts of one reply."""

    def __init__(self, vault: Vault, loose_ends: LooseEnds) -> None:
        """`loose_ends` is shared by all replies, since a subscription may take up where a stream broke off."""
        self._vault = vault
        self._loose_ends = loose_ends
        self._carried: dict[Channel, str] = {}
        """For each text, the end that has gone to storage already and with which a secret begins."""

    def may_continue(self, data: bytes) -> bool:
        """Whether these bytes might go on with a secret that began earlier."""
        if any(self._carried.values()):
            return True
        tasks = _TASK_ID.findall(data) if self._loose_ends else ()
        return any(task.decode("utf-8", "surrogateescape") in self._loose_ends or b"\\" in task for task in tasks)

    def suspense(self, drafts: list[Draft]) -> int:
        """How many characters at the end of these drafts could be the start of a secret."""
        return max((len(self._open_end(*each)) for each in _by_channel(drafts).items()), default=0)

    def mend(self, drafts: list[Draft]) -> None:
        """Puts a secret's mark in the part where it starts, and takes the rest of it out of those that follow."""
        channels = _by_channel(drafts)
        ends = {channel: self._open_end(channel, parts) for channel, parts in channels.items()}
        # A part is in several texts. What looks unfinished in one may be whole in another, so whole secrets go first.
        for channel, parts in channels.items():
            self._cover(channel, parts, unfinished_too=False)
        for channel, end in ends.items():
            if len(end) >= MIN_SECRET_LENGTH:
                self._cover(channel, channels[channel], unfinished_too=True)
            self._carried[channel] = end
            if channel.task:
                self._note_loose(channel.task, channel, end)

    def _note_loose(self, task: str, channel: Channel, end: str) -> None:
        ends = self._loose_ends.pop(task, {}) | {channel: end}
        if loose := [(each, its) for each, its in ends.items() if its][-_LOOSE_ENDS_OF_A_TASK:]:
            self._loose_ends[task] = dict(loose)
        while len(self._loose_ends) > _LOOSE_ENDS:
            del self._loose_ends[next(iter(self._loose_ends))]

    def _before(self, channel: Channel) -> str:
        return self._carried.get(channel, self._loose_ends.get(channel.task or "", {}).get(channel, ""))

    def _joined(self, channel: Channel, parts: _Parts) -> str:
        return self._before(channel) + "".join([part["text"] for _, part in parts])

    def _open_end(self, channel: Channel, parts: _Parts) -> str:
        text = self._joined(channel, parts)
        return text[end.start :] if (end := self._vault.open_end(text)) else ""

    def _cover(self, channel: Channel, parts: _Parts, *, unfinished_too: bool) -> None:
        text, carried = self._joined(channel, parts), len(self._before(channel))
        spans = deque(
            Span(carried, span.end, "" if carried >= MIN_SECRET_LENGTH else span.mark) if span.start < carried else span
            for span in self._vault.spans(text, unfinished_too=unfinished_too)
            if span.end > carried
        )
        start = carried
        for draft, part in parts if spans else ():
            end, here = start + len(part["text"]), []
            while spans and spans[0].start < end:
                span = spans.popleft()
                here.append(Span(span.start - start, min(span.end, end) - start, span.mark))
                if span.end > end:
                    spans.appendleft(Span(end, span.end, ""))
            if here:
                part["text"], draft.edited = cover(part["text"], here), True
            start = end


def _by_channel(drafts: list[Draft]) -> dict[Channel, _Parts]:
    channels = defaultdict(list)
    for draft in drafts:
        for channel, part in draft.text_parts:
            channels[channel].append((draft, part))
    return channels
