"""The order of a conversation's turns, and which conversations are interchangeable because they began alike."""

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
    """When the peer was last at work on each turn."""
    histories: list[int] = field(default_factory=lambda: [0])
    """For each count of turns, a number. Two conversations have the same one if they went alike that far."""
    task_names: dict[str, str] = field(default_factory=dict)
    """For each of its task ids, a name that is the same in a conversation that went alike."""
    live: "LiveConversation | None" = None
    """The latest to be paired with it."""

    @cached_property
    def by_end(self) -> list[RecordedCall]:
        """The turns that later ones may depend on. A refused one changed nothing."""
        return sorted((turn for turn in self.turns if not turn.is_refused), key=self.ends.__getitem__)

    def may_begin_with(self, turn: RecordedCall) -> bool:
        return not self.by_end or self.ends[self.by_end[0]] >= turn.exchange.at

    def comparable(self, call: Candidate) -> Candidate:
        content, full = (_with_task_names(each, self.task_names) for each in (call.content, call.full_content))
        return replace(call, content=content, full_content=full)


@dataclass(frozen=True)
class SentTurn:
    take: RecordedCall
    a2a_request: A2ARequest
    context: str | None
    """The one that the live request named."""
    task_id: str | None
    """The live id of its task."""


class LiveConversation:
    """What the live client has sent of a recorded conversation."""

    def __init__(self, recorded: RecordedConversation, context: str | None = None) -> None:
        self.recorded, self.context = recorded, context
        self.sent: list[SentTurn] = []
        self._served: set[RecordedCall] = set()
        self._cursor = 0
        """How many of the recorded turns, by their ends, are known to have been served."""
        self._latest: RecordedCall | None = None
        self._was_out_of_order = False

    def add(self, turn: SentTurn) -> None:
        self._was_out_of_order = self._was_out_of_order or self.disorder(turn.take) is not None
        self.sent.append(turn)
        self._served.add(turn.take)
        if self._latest is None or turn.take.exchange.at > self._latest.exchange.at:
            self._latest = turn.take
        self.recorded.live = self

    def disorder(self, turn: RecordedCall) -> str | None:
        """Why it is not that turn's time. Turns that overlapped in the recording may come in any order."""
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
        """Once the client has left the recorded order, the turn after the one that it sent last."""
        if not self._was_out_of_order:
            return None
        following = self.recorded.turns[self.recorded.turns.index(self.sent[-1].take) + 1 :]
        return next((turn for turn in following[:1] if turn not in self._served), None)

    @property
    def due(self) -> Iterator[RecordedCall]:
        """The turns that may come now, if it `is_in_step`."""
        turns = self.recorded.turns
        return takewhile(lambda turn: not self.disorder(turn), (turns[n] for n in range(len(self.sent), len(turns))))

    @property
    def is_in_step(self) -> bool:
        return [turn.take for turn in self.sent] == self.recorded.turns[: len(self.sent)]

    def start_over_as(self, other: RecordedConversation) -> list[SentTurn]:
        """Returns the turns that were sent, each as that of `other`, to be added again."""
        if self.recorded.live is self:
            self.recorded.live = None
        sent = [replace(turn, take=take) for turn, take in zip(self.sent, other.turns, strict=False)]
        self.recorded, self.sent, self._served, self._cursor, self._latest = other, [], set(), 0, None
        return sent


class Conversations:
    """The recorded conversations of one peer."""

    def __init__(self, sends: Mapping[RecordedCall, Candidate]) -> None:
        self._by_story: dict[RecordedTask | None, RecordedConversation] = {}
        self._by_context: dict[tuple[str, bool], RecordedConversation] = {}
        self._histories: dict[tuple[object, ...], int] = {}
        self._next_turns: defaultdict[tuple[int, Key], EqualCalls] = defaultdict(EqualCalls)
        for take in sorted(sends, key=lambda take: take.exchange.at):
            if take.story:
                self._add(take, take.story, sends[take])

    def of(self, turn: RecordedCall) -> RecordedConversation:
        return self._by_story[turn.story]

    def that_go_on_with(self, call: Candidate, live: LiveConversation) -> list[RecordedConversation]:
        """Those that went as `live` has so far, and then with `call`. Empty if its own does."""
        own, count = live.recorded, len(live.sent)
        if count > len(own.turns):
            return []
        call = own.comparable(call)
        if (calls := self._next_turns.get((own.histories[count], call.key))) is None:
            return []
        nearest = calls.nearest(call.full_content)
        if count < len(own.turns) and own.turns[count] in nearest:
            return []
        return [self.of(turn) for turn in nearest.takes]

    def _add(self, take: RecordedCall, story: RecordedTask, call: Candidate) -> None:
        if story not in self._by_story:
            # What a replayed peer sent is never sent again, so it can't come before a turn of the client's.
            named = self._by_context.get((call.context or "", story.is_onward))
            self._by_story[story] = conversation = named or RecordedConversation()
            for context in filter(None, (call.context, story.context_id)):
                if not MARK.search(context):  # two redacted ids may have been different
                    self._by_context[context, story.is_onward] = conversation
        conversation = self._by_story[story]
        call, history = conversation.comparable(call), conversation.histories[-1]
        if conversation.turns:
            self._next_turns[history, call.key].add(take, call.full_content)
        moments = story.moments_of(story.act_at(take.exchange.at))
        outcome = take.error, bool(story.task_id), moments[-1].state if moments else None
        step = history, call.key, bool(call.context), without_ids_and_times(call.full_content), outcome
        conversation.histories.append(self._histories.setdefault(step, len(self._histories) + 1))
        conversation.turns.append(take)
        conversation.ends[take] = max(_end_of(take, moments), take.exchange.at)
        if story.task_id:
            conversation.task_names.setdefault(story.task_id, f"<task {len(conversation.task_names)}>")


def _end_of(turn: RecordedCall, moments: list[TaskUpdate]) -> float:
    """A client may go on as soon as it has seen the task stop, even before the stream closes."""
    ended = turn.exchange.ended_at or 0
    if not moments:
        return ended
    last = moments[-1]
    if phase(last.state) is Phase.ACTIVE and not (last.event and last.event.kind == "message"):
        return max(last.at, ended)
    return min(moment.at for moment in takewhile(lambda moment: moment.state == last.state, reversed(moments)))


def _with_task_names(content: Json, names: Mapping[str, str]) -> Json:
    message = dict(object_at(content, "message"))
    if task_id := string_at(message, "taskId"):
        message["taskId"] = names.get(task_id, task_id)
    if references := list_at(message, "referenceTaskIds"):
        message["referenceTaskIds"] = [names.get(str(each), each) for each in references]
    return content | {"message": message} if message else content
