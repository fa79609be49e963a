"""Which faults to try on which delegations, and the rule that aims each."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from a2atap.chaos.answers import Delivered, calls_by_delegation, delivered
from a2atap.model.fingerprints import MARK
from a2atap.protocol import operations as op
from a2atap.query.language.parser import quote
from a2atap.query.sources import CALLS, CARDS, DELEGATIONS
from a2atap.store.read.recording import Recording
from a2atap.util.text import pluralize
from a2atap.util.values import object_at

FORGED_CARD = "hostile=forged-card"
_FOR_STREAMS = ("cut", "end", "stall", "quirk=crlf", "quirk=comments", "hostile=zombie")
_LONGEST_QUOTED = 200


@dataclass(frozen=True)
class ChaosTarget:
    """A recorded delegation."""

    id: str
    peer: str
    text: str
    state: str | None
    answer: Delivered | None
    aim: str
    """The end of a rule that picks it."""
    stream_events: int | None
    is_first_after_card: bool


@dataclass(frozen=True)
class ChaosCase:
    target: ChaosTarget
    fault: str

    @property
    def action(self) -> str:
        """Without what follows it, or quotes around a persona's name."""
        return re.sub("[\"']", "", self.fault.split()[0])

    @property
    def obstacle(self) -> str | None:
        """Why the fault does not apply here, if it doesn't."""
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
        return f"{self.fault} times=1 {self.target.aim}"


def targets(cassette: Recording, unused_calls: Sequence[int], *, texts_vary: bool) -> Iterator[ChaosTarget]:
    """Each is picked by its text, so that order doesn't matter; or by its turn, where the text can't be relied on."""
    earlier: Counter[tuple[str, ...]] = Counter()
    with_cards = {card["peer"] for card in cassette.rows(CARDS)}
    calls = {call["id"]: call for call in cassette.rows(CALLS) if call["method"] in op.SENDS}
    its_calls = calls_by_delegation(cassette)
    for row in cassette.rows(DELEGATIONS):
        call, peer, text = calls[row["call"]], row["peer"], row["text"] or ""
        if int(call["id"][1:]) in unused_calls:
            continue
        clauses = [f"peer == {quote(peer)}", f"method == {quote(call['method'])}"]
        # A 0.1 client names even a new task.
        clauses += [] if "taskId" in object_at(call["request"], "message") else ["not task_id exists"]
        by_turn, by_text = tuple(clauses), (*clauses, f"text == {quote(text)}")
        chosen = by_turn if texts_vary or MARK.search(text) or len(text) > _LONGEST_QUOTED else by_text
        aim = f"after={earlier[chosen]} " * bool(earlier[chosen]) + f"when {' and '.join(chosen)}"
        earlier.update((by_turn, by_text))
        events = len(call["response"] or ()) if call["method"] in op.STREAMS else None
        answer = delivered(cassette, its_calls[row["id"]])
        yield ChaosTarget(row["id"], peer, text, row["state"], answer, aim, events, peer in with_cards)
        with_cards.discard(peer)


def unusable(faults: Sequence[str], made: Sequence[ChaosTarget]) -> list[str]:
    """A line for each fault that applies to no delegation, with the reasons."""
    obstacles = {fault: dict.fromkeys(ChaosCase(target, fault).obstacle for target in made) for fault in faults}
    return [f"{fault}: {'; '.join(map(str, why))}." for fault, why in obstacles.items() if None not in why]
