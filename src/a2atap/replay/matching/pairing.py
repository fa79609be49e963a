"""Pairs each live conversation with a recorded one, and changes the pair when a later turn shows it to be wrong."""

from collections import Counter
from collections.abc import Mapping

from a2atap.protocol import operations as op
from a2atap.replay.id_map import CONTEXT
from a2atap.replay.matching.conversations import Conversations, LiveConversation, RecordedConversation, SentTurn
from a2atap.replay.matching.index import MatchIndex
from a2atap.replay.matching.misses import Candidate
from a2atap.replay.tasks.live_tasks import LiveTasks
from a2atap.replay.tasks.playback import TaskPlayback
from a2atap.replay.tasks.recorded_tasks import RecordedCall


class Pairing:
    """For one peer. Two conversations that open alike can't be told apart until their follow-ups differ."""

    def __init__(
        self,
        calls: Mapping[RecordedCall, Candidate],
        shelves: MatchIndex,
        tasks: LiveTasks,
        used: Counter[RecordedCall],
    ) -> None:
        self._calls, self._shelves, self._tasks, self._used = calls, shelves, tasks, used
        self._recorded = Conversations({take: call for take, call in calls.items() if call.method in op.SENDS})
        self._live: dict[tuple[str | None, RecordedConversation], LiveConversation] = {}
        self._by_context: dict[str | None, LiveConversation] = {}
        self._by_task: dict[str | None, LiveConversation] = {}

    def may_be_first(self, take: RecordedCall) -> bool:
        return take.a2a_request.method not in op.SENDS or self._recorded.of(take).may_begin_with(take)

    def conversation_for(self, take: RecordedCall, context: str | None) -> LiveConversation:
        """That of a message which begins a task. A new one is kept only once a turn is added to it."""
        recorded = self._recorded.of(take)
        return self._live.get((context, recorded)) or LiveConversation(recorded, context)

    def conversation_of(self, task: TaskPlayback, follow_up: RecordedCall) -> LiveConversation:
        known, recorded = self._by_task.get(task.task_id), self._recorded.of(follow_up)
        return known if known and known.recorded is recorded else self.conversation_for(follow_up, task.context_id)

    def likely_next(self, call: Candidate) -> RecordedCall | None:
        conversation = self._by_context.get(call.context)
        return conversation.likely_next if conversation else None

    def pair_context(self, task: TaskPlayback) -> None:
        if task.story.context_id and task.context_id:
            self._shelves.pair(task.story.context_id, task.context_id)

    def add(self, conversation: LiveConversation, turn: SentTurn, task: TaskPlayback | None) -> None:
        conversation.add(turn)
        conversation.context = conversation.context or (task.context_id if task else None)
        for context in filter(None, (conversation.context, task.context_id if task else None)):
            self._live[context, conversation.recorded] = self._by_context[context] = conversation
        if turn.task_id:
            self._by_task[turn.task_id] = conversation

    def follow(self, call: Candidate, task: TaskPlayback | None, *, may_repeat: bool) -> bool:
        """If `call` continues another recorded conversation that went alike so far, pairs with that one instead."""
        live = self._by_task.get(task.task_id) if task else self._by_context.get(call.context)
        if live is None or (task and call.context not in (None, task.context_id)):
            return False
        others = self._recorded.that_go_on_with(call, live)
        if not (others and live.is_in_step) or self._has_overlapping_turn(live, call):
            return False
        count, taken = len(live.sent), None
        for other in (each for each in others if self._can_move(live, each)):
            partner = other.live
            if partner is None:
                return self._move({live: other})
            if len(partner.sent) <= count and partner.is_in_step and self._can_move(partner, live.recorded):
                return self._move({live: other, partner: live.recorded})
            taken = other
        return may_repeat and taken is not None and self._move({live: taken})

    def _has_overlapping_turn(self, live: LiveConversation, call: Candidate) -> bool:
        """Whether the call is a turn of its own conversation that may come before the next one."""
        return any(self._calls[turn].key == call.key for turn in list(live.due)[1:])

    def _can_move(self, live: LiveConversation, other: RecordedConversation) -> bool:
        for turn, take in zip(live.sent, other.turns, strict=False):
            task = self._tasks.get(turn.task_id)
            if turn.task_id and not (task and take.story and task.can_go_on_as(take.story)):
                return False
        return True

    def _move(self, moves: Mapping[LiveConversation, RecordedConversation]) -> bool:
        for live in moves:
            self._take_back(live)
        for live, turns in [(live, live.start_over_as(other)) for live, other in moves.items()]:
            for turn in turns:
                self._serve_again(live, turn)
        return True

    def _take_back(self, live: LiveConversation) -> None:
        self._live.pop((live.context, live.recorded), None)
        if live.context:
            self._shelves.unpair(live.context)
        for turn in live.sent:
            self._used[turn.take] -= 1
            if not self._calls[turn.take].is_follow_up:
                self._shelves.put_back(turn.take, self._calls[turn.take].key, turn.context)

    def _serve_again(self, live: LiveConversation, turn: SentTurn) -> None:
        """Does the bookkeeping of a turn that the client has had its answer to. Its task keeps its live ids."""
        take, task = turn.take, self._tasks.get(turn.task_id)
        self._used[take] += 1
        if not self._calls[take].is_follow_up:
            self._shelves.serve(take, self._calls[take].key, turn.context)
        if take.story and (task is None or task.story is not take.story):
            ids, before = self._tasks.new_ids(), task
            ids.pair(CONTEXT, take.story.context_id, before.context_id if before else live.context)
            task = self._tasks.begin(take.story, ids, turn.task_id)
            if before:
                task.go_on_from(before)
            self.pair_context(task)
        if task:
            self._tasks.pair(task.ids, take, turn.a2a_request)
        self.add(live, turn, task)
