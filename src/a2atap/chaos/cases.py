"""Chooses which faults to try on which delegations, and builds the rewrite rule for each case."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from a2atap.chaos.answers import Delivered, calls_by_delegation, delivered
from a2atap.model.fingerprints import MARK
from a2atap.protocol import operations as op
from a2atap.query.language.parser import quote
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, CARDS, DELEGATIONS
from a2atap.store.read.recording import Recording
from a2atap.util.text import pluralize
from a2atap.util.values import object_at

FORGED_CARD = "hostile=forged-card"
_FOR_STREAMS = ("cut", "end", "stall", "quirk=crlf", "quirk=comments", "hostile=zombie")
_LONGEST_QUOTED = 200


@dataclass(frozen=True)
class ChaosTarget:
    """A recorded delegation that faults can be injected into."""

    id: str
    peer: str
    text: str
    state: str | None
    answer: Delivered | None
    selector: str
    """The `after=` and `when` clauses with which a rewrite rule selects this delegation."""
    stream_events: int | None
    is_first_after_card: bool


@dataclass(frozen=True)
class ChaosCase:
    """One fault, to be injected into one delegation."""

    target: ChaosTarget
    fault: str

    @property
    def action(self) -> str:
        """The first word of the fault without any quotes, such as `cut=1` or `hostile=zombie`."""
        return re.sub("[\"']", "", self.fault.split()[0])

    @property
    def skip_reason(self) -> str | None:
        """Why the fault can't be applied to this delegation, or None if it can."""
        name, _, value = self.action.partition("=")
        events = self.target.stream_events
        if self.action == FORGED_CARD:
            return None if self.target.is_first_after_card else "it needs a card to have been fetched first"
        if name not in _FOR_STREAMS and self.action not in _FOR_STREAMS:
            return None
        if events is None:
            return "it needs a stream, and the reply is unary"
        return f"the stream has only {pluralize(events, 'event')}" if value.isdigit() and int(value) >= events else None

    @property
    def rule(self) -> str:
        if self.action == FORGED_CARD:
            return f"{self.fault} when peer == {quote(self.target.peer)}"
        return f"{self.fault} times=1 {self.target.selector}"


def find_targets(
    cassette: Recording, clean_run: Recording, unused_calls: Sequence[int], *, texts_vary: bool
) -> Iterator[ChaosTarget]:
    """Yields the recorded delegations that the command made in the clean run.

    Each is selected by its text, so that order doesn't matter, or by its position if the text can't be relied on.
    """
    earlier: Counter[tuple[str, ...]] = Counter()
    with_cards = {card["peer"] for card in cassette.rows(CARDS)}
    calls = {call["id"]: call for call in cassette.rows(CALLS) if call["method"] in op.SENDS}
    sent = [call for call in clean_run.rows(CALLS) if call["method"] in op.SENDS]
    sent_texts = {row["text"] or "" for row in clean_run.rows(DELEGATIONS)}
    its_calls = calls_by_delegation(cassette)
    for row in cassette.rows(DELEGATIONS):
        call, peer, text = calls[row["call"]], row["peer"], row["text"] or ""
        if int(call["id"][1:]) in unused_calls:
            continue
        live = _as_sent(call, sent)
        clauses = [f"peer == {quote(peer)}", f"method == {quote(live['method'])}"]
        # A 0.1 client names even a new task.
        if "taskId" not in object_at(call["request"], "message"):
            clauses.append("not task_id exists")
        by_position, by_text = tuple(clauses), (*clauses, f"text == {quote(text)}")
        is_reliable = not texts_vary and text in sent_texts and not MARK.search(text) and len(text) <= _LONGEST_QUOTED
        chosen = by_text if is_reliable else by_position
        selector = f"when {' and '.join(chosen)}"
        if earlier[chosen]:
            selector = f"after={earlier[chosen]} {selector}"
        earlier.update((by_position, by_text))
        events = len(live["response"] or ()) if live["method"] in op.STREAMS else None
        answer = delivered(cassette, its_calls[row["id"]])
        yield ChaosTarget(row["id"], peer, text, row["state"], answer, selector, events, peer in with_cards)
        with_cards.discard(peer)


def _as_sent(recorded: Row, sent: Sequence[Row]) -> Row:
    """Returns the recorded send, or a live one if the command now reaches that peer by the other method."""
    to_peer = [call for call in sent if call["peer"] == recorded["peer"]]
    if not to_peer or any(call["method"] == recorded["method"] for call in to_peer):
        return recorded
    return min(to_peer, key=lambda call: len(call["response"] or ()))


def unusable_faults(faults: Sequence[str], targets: Sequence[ChaosTarget]) -> list[str]:
    """Returns a line for each fault that applies to no delegation, with the reasons."""
    reasons = {fault: dict.fromkeys(ChaosCase(target, fault).skip_reason for target in targets) for fault in faults}
    return [f"{fault}: {'; '.join(map(str, why))}." for fault, why in reasons.items() if None not in why]
