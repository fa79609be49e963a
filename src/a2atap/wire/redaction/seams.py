"""Secrets that run across the seams between text parts, as when a model streams one a token at a time."""

from collections import defaultdict, deque

from a2atap.model.fingerprints import MIN_SECRET_LENGTH
from a2atap.model.values import Object
from a2atap.wire.redaction.bodies import Draft
from a2atap.wire.redaction.vault import Span, Vault, cover


class Seams:
    """Follows the running texts of one reply."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._carried: dict[str, str] = {}
        """For each text, the end that has gone to storage already and with which a secret begins."""

    def suspense(self, drafts: list[Draft]) -> int:
        """How many characters at the end of these drafts could be the start of a secret."""
        ends = (self._vault.open_end(self._joined(channel, parts)) for channel, parts in _by_channel(drafts).items())
        return max((end.end - end.start for end in ends if end), default=0)

    def mend(self, drafts: list[Draft]) -> None:
        """Puts a secret's mark in the part where it starts, and takes the rest of it out of those that follow."""
        for channel, parts in _by_channel(drafts).items():
            text = self._joined(channel, parts)
            carried = len(self._carried.pop(channel, ""))
            unfinished = []
            if end := self._vault.open_end(text):
                self._carried[channel] = text[end.start :]
                unfinished = [end] if end.end - end.start >= MIN_SECRET_LENGTH else []
            spans = deque(
                Span(carried, span.end, "" if carried >= MIN_SECRET_LENGTH else span.mark)
                if span.start < carried
                else span
                for span in self._vault.spans(text, *unfinished)
                if span.end > carried
            )
            _cover_parts(parts, spans, carried)

    def _joined(self, channel: str, parts: list[tuple[Draft, Object]]) -> str:
        return self._carried.get(channel, "") + "".join(part["text"] for _, part in parts)


def _by_channel(drafts: list[Draft]) -> dict[str, list[tuple[Draft, Object]]]:
    channels = defaultdict(list)
    for draft in drafts:
        for channel, part in draft.text_parts:
            channels[channel].append((draft, part))
    return channels


def _cover_parts(parts: list[tuple[Draft, Object]], spans: deque[Span], start: int) -> None:
    for draft, part in parts:
        end = start + len(part["text"])
        here = []
        while spans and spans[0].start < end:
            span = spans.popleft()
            here.append(Span(span.start - start, min(span.end, end) - start, span.mark))
            if span.end > end:
                spans.appendleft(Span(end, span.end, ""))
        if here:
            part["text"], draft.edited = cover(part["text"], here), True
        start = end
