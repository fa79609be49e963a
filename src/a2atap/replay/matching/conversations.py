"""Checks the order of a conversation's turns, and finds the conversations that began the same way."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile

from a2atap.model.fingerprints import MARK
from a2atap.model.states import Phase, phase
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.replay.matching.equal_calls import EqualCalls, without_ids_and_times
from a2atap.replay.matching.misses import Candidate, Key
from a2atap.replay.tasks.recorded_tasks import RecordedCall, RecordedTask, TaskUpdate
from a2atap.util.values import Json, list_at, object_at, string_at


@dataclass(eq=False)
class RecordedConversation:
    """The messages that were sent in one context, or to one task where the client named no context."""

    turns: list[RecordedCall] = field(default_factory=list)
    ends: dict[RecordedCall, float] = field(default_factory=dict)
    """When the peer finished working on each turn."""
    histories: list[int] = field(default_factory=lambda: [0])
    """`histories[n]` identifies the first n turns. It is equal in two conversations whose first n turns are."""
    task_names: dict[str, str] = field(default_factory=dict)
    """A name for each task id that depends only on the task's position, so that conversations can be compared."""
    live: "LiveConversation | None" = None
    """The live conversation that was most recently paired with this one."""

    @cached_property
    def by_end(self) -> list[RecordedCall]:
        """The turns in the order that they ended. Refused ones are left out, since no later turn depends on them."""
        return sorted((turn for turn in self.turns if not turn.is_refused), key=self.ends.__getitem__)

    def may_begin_with(self, turn: RecordedCall) -> bool:
        """Whether `turn` can be sent first, because no other turn had ended when it began."""
        return not self.by_end or self.ends[self.by_end[0]] >= turn.exchange.at

    def comparable(self, candidate: Candidate) -> Candidate:
        """Returns `candidate` with its task ids replaced by `task_names`."""
        content = _with_task_names(candidate.content, self.task_names)
        full_content = _with_task_names(candidate.full_content, self.task_names)
        unmasked = candidate.unmasked and _with_task_names(candidate.unmasked, self.task_names)
        return replace(candidate, content=content, full_content=full_content, unmasked=unmasked)


@dataclass(frozen=True)
class SentTurn:
    """A message that the live client sent, with the recorded call that answered it."""

    call: RecordedCall
    a2a_request: A2ARequest
    context: str | None
    """The context id in the live request."""
    task_id: str | None
    """The live id of the message's task."""


class LiveConversation:
    """The live client's progress through a recorded conversation."""

    def __init__(self, recorded: RecordedConversation, context: str | None = None) -> None:
        self.recorded, self.context = recorded, context
        self.sent: list[SentTurn] = []
        self._served: set[RecordedCall] = set()
        self._cursor = 0
        """How many turns at the start of `recorded.by_end` are known to have been served."""
        self._latest: RecordedCall | None = None
        self._was_out_of_order = False

    def add(self, turn: SentTurn) -> None:
        self._was_out_of_order = self._was_out_of_order or self.order_violation(turn.call) is not None
        self.sent.append(turn)
        self._served.add(turn.call)
        if self._latest is None or turn.call.exchange.at > self._latest.exchange.at:
            self._latest = turn.call
        self.recorded.live = self

    def order_violation(self, turn: RecordedCall) -> str | None:
        """Says why `turn` is out of order, or returns None. Turns that overlapped may come in any order."""
        turns, ends = self.recorded.by_end, self.recorded.ends
        while self._cursor < len(turns) and turns[self._cursor] in self._served:
            self._cursor += 1
        if self._cursor < len(turns) and ends[missing := turns[self._cursor]] < turn.exchange.at:
            return f"it is call {turn.number}, and call {missing.number} was recorded before it but has not been sent"
        if self._latest and ends[turn] < self._latest.exchange.at and not turn.is_refused:
            return f"it is call {turn.number}, and call {self._latest.number} was recorded after it but was sent before"
        return None

    @property
    def likely_next(self) -> RecordedCall | None:
        """The recorded turn after the one that was sent last, if the client has left the recorded order."""
        if not self._was_out_of_order:
            return None
        following = self.recorded.turns[self.recorded.turns.index(self.sent[-1].call) + 1 :]
        return next((turn for turn in following[:1] if turn not in self._served), None)

    @property
    def due(self) -> Iterator[RecordedCall]:
        """The turns that may be sent next. Valid only if `is_in_step`."""
        turns = self.recorded.turns
        unsent = (turns[n] for n in range(len(self.sent), len(turns)))
        return takewhile(lambda turn: not self.order_violation(turn), unsent)

    @property
    def is_in_step(self) -> bool:
        """Whether the turns sent so far are exactly the first recorded ones, in order."""
        return [turn.call for turn in self.sent] == self.recorded.turns[: len(self.sent)]

    def switch_to(self, other: RecordedConversation) -> list[SentTurn]:
        """Switches to `other`. Returns the sent turns, matched to the calls of `other`, to be added again."""
        if self.recorded.live is self:
            self.recorded.live = None
        sent = [replace(turn, call=call) for turn, call in zip(self.sent, other.turns, strict=False)]
        self.recorded, self.sent, self._served, self._cursor, self._latest = other, [], set(), 0, None
        return sent


class Conversations:
    """The recorded conversations of one peer."""

    def __init__(self, sends: Mapping[RecordedCall, Candidate]) -> None:
        self._by_task: dict[RecordedTask | None, RecordedConversation] = {}
        self._by_context: dict[tuple[str, bool], RecordedConversation] = {}
        self._histories: dict[tuple[object, ...], int] = {}
        self._next_turns: defaultdict[tuple[int, Key], EqualCalls] = defaultdict(EqualCalls)
        for call in sorted(sends, key=lambda call: call.exchange.at):
            if call.task:
                self._add(call, call.task, sends[call])

    def of(self, turn: RecordedCall) -> RecordedConversation:
        return self._by_task[turn.task]

    def continuing_with(self, candidate: Candidate, live: LiveConversation) -> list[RecordedConversation]:
        """Returns the recorded conversations that began like `live` and then continued with `candidate`.

        The list is empty if the conversation that `live` is paired with is one of them.
        """
        own, count = live.recorded, len(live.sent)
        if count > len(own.turns):
            return []
        candidate = own.comparable(candidate)
        if (calls := self._next_turns.get((own.histories[count], candidate.key))) is None:
            return []
        nearest = calls.best_for(candidate)
        if count < len(own.turns) and own.turns[count] in nearest:
            return []
        return [self.of(turn) for turn in nearest.calls]

    def _add(self, call: RecordedCall, task: RecordedTask, candidate: Candidate) -> None:
        if task not in self._by_task:
            # What a replayed peer sent is never sent again, so it can't come before a turn of the client's.
            named = self._by_context.get((candidate.context or "", task.is_onward))
            self._by_task[task] = conversation = named or RecordedConversation()
            for context in filter(None, (candidate.context, task.context_id)):
                if not MARK.search(context):  # two redacted ids may have been different
                    self._by_context[context, task.is_onward] = conversation
        conversation = self._by_task[task]
        candidate, history = conversation.comparable(candidate), conversation.histories[-1]
        if conversation.turns:
            self._next_turns[history, candidate.key].add(call, candidate)
        updates = task.updates_in(task.turn_at(call.exchange.at))
        outcome = call.error, bool(task.task_id), updates[-1].state if updates else None
        step = history, candidate.key, bool(candidate.context), without_ids_and_times(candidate.full_content), outcome
        conversation.histories.append(self._histories.setdefault(step, len(self._histories) + 1))
        conversation.turns.append(call)
        conversation.ends[call] = max(_end_of(call, updates), call.exchange.at)
        if task.task_id:
            conversation.task_names.setdefault(task.task_id, f"<task {len(conversation.task_names)}>")


def _end_of(turn: RecordedCall, updates: list[TaskUpdate]) -> float:
    """Returns when a turn ended. A client may go on once it sees the task stop, even before the stream closes."""
    ended = turn.exchange.ended_at or 0
    if not updates:
        return ended
    last = updates[-1]
    if phase(last.state) is Phase.ACTIVE and not (last.event and last.event.kind == "message"):
        return max(last.at, ended)
    return min(update.at for update in takewhile(lambda update: update.state == last.state, reversed(updates)))


def _with_task_names(content: Json, names: Mapping[str, str]) -> Json:
    message = dict(object_at(content, "message"))
    if task_id := string_at(message, "taskId"):
        message["taskId"] = names.get(task_id, task_id)
    if references := list_at(message, "referenceTaskIds"):
        message["referenceTaskIds"] = [names.get(str(each), each) for each in references]
    return content | {"message": message} if message else content
