"""Which faults to try on which delegations, and the rule that aims each."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from a2atap.model.fingerprints import MARK
from a2atap.query.parser import quote
from a2atap.query.sources import CALLS, CARDS, DELEGATIONS
from a2atap.store.recording import Recording
from a2atap.wire import operations as op

FORGED_CARD = "hostile=forged-card"
_FOR_STREAMS = ("cut", "end", "stall", "quirk=crlf", "quirk=comments", "hostile=zombie")
_LONGEST_QUOTED = 200


@dataclass(frozen=True)
class Target:
    """A recorded delegation."""

    id: str
    peer: str
    text: str
    state: str | None
    reply: str | None
    aim: str
    """The end of a rule that picks it."""
    stream_events: int | None
    is_first_after_card: bool


@dataclass(frozen=True)
class Cell:
    target: Target
    fault: str

    @property
    def rule(self) -> str:
        if self.fault.startswith(FORGED_CARD):
            return f"{self.fault} when peer == {quote(self.target.peer)}"
        return f"{self.fault} times=1 {self.target.aim}"


def targets(cassette: Recording, unused_calls: Sequence[int], *, texts_vary: bool) -> Iterator[Target]:
    """Each is picked by its text, so that order doesn't matter; or by its turn, where the text can't be relied on."""
    earlier: Counter[tuple[str, ...]] = Counter()
    with_cards = {card["peer"] for card in cassette.rows(CARDS)}
    calls = {call["id"]: call for call in cassette.rows(CALLS) if call["method"] in op.SENDS}
    for row in cassette.rows(DELEGATIONS):
        call, peer, text = calls[row["call"]], row["peer"], row["text"] or ""
        if int(call["id"][1:]) in unused_calls:
            continue
        clauses = [f"peer == {quote(peer)}", f"method == {quote(call['method'])}"]
        # A 0.1 client names even a new task.
        clauses += [] if "taskId" in (call["request"] or {}).get("message", {}) else ["not task_id exists"]
        by_turn, by_text = tuple(clauses), (*clauses, f"text == {quote(text)}")
        chosen = by_turn if texts_vary or MARK.search(text) or len(text) > _LONGEST_QUOTED else by_text
        aim = f"after={earlier[chosen]} " * bool(earlier[chosen]) + f"when {' and '.join(chosen)}"
        earlier.update((by_turn, by_text))
        events = len(call["response"] or ()) if call["method"] in op.STREAMS else None
        yield Target(row["id"], peer, text, row["state"], row["reply"], aim, events, peer in with_cards)
        with_cards.discard(peer)


def applies(fault: str, target: Target) -> bool:
    action = fault.split()[0]
    name, _, value = action.partition("=")
    if action == FORGED_CARD:
        return target.is_first_after_card
    if name not in _FOR_STREAMS and action not in _FOR_STREAMS:
        return True
    return target.stream_events is not None and (not value.isdigit() or int(value) < target.stream_events)
