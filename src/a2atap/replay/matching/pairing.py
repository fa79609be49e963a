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
    """Pairs the conversations of one peer.

    Two recorded conversations that open the same way can't be told apart until their follow-ups differ, so the first
    choice is a guess, which `follow` corrects.
    """

    def __init__(
        self,
        candidates: Mapping[RecordedCall, Candidate],
        index: MatchIndex,
        tasks: LiveTasks,
        used: Counter[RecordedCall],
    ) -> None:
        self._candidates, self._index, self._tasks, self._used = candidates, index, tasks, used
        sends = {call: candidate for call, candidate in candidates.items() if candidate.method in op.SENDS}
        self._recorded = Conversations(sends)
        self._live: dict[tuple[str | None, RecordedConversation], LiveConversation] = {}
        self._by_context: dict[str | None, LiveConversation] = {}
        self._by_task: dict[str | None, LiveConversation] = {}

    def may_be_first(self, call: RecordedCall) -> bool:
        return call.a2a_request.method not in op.SENDS or self._recorded.of(call).may_begin_with(call)

    def conversation_for(self, call: RecordedCall, context: str | None) -> LiveConversation:
        """Returns the live conversation of a message that begins a task. A new one is stored only by `add`."""
        recorded = self._recorded.of(call)
        return self._live.get((context, recorded)) or LiveConversation(recorded, context)

    def conversation_of(self, playback: TaskPlayback, follow_up: RecordedCall) -> LiveConversation:
        known, recorded = self._by_task.get(playback.task_id), self._recorded.of(follow_up)
        return known if known and known.recorded is recorded else self.conversation_for(follow_up, playback.context_id)

    def likely_next(self, candidate: Candidate) -> RecordedCall | None:
        conversation = self._by_context.get(candidate.context)
        return conversation.likely_next if conversation else None

    def pair_context(self, playback: TaskPlayback) -> None:
        if playback.recorded.context_id and playback.context_id:
            self._index.pair(playback.recorded.context_id, playback.context_id)

    def add(self, conversation: LiveConversation, turn: SentTurn, playback: TaskPlayback | None) -> None:
        conversation.add(turn)
        conversation.context = conversation.context or (playback.context_id if playback else None)
        for context in filter(None, (conversation.context, playback.context_id if playback else None)):
            self._live[context, conversation.recorded] = self._by_context[context] = conversation
        if turn.task_id:
            self._by_task[turn.task_id] = conversation

    def follow(self, candidate: Candidate, playback: TaskPlayback | None, *, may_repeat: bool) -> bool:
        """Switches to another recorded conversation if it began the same way and `candidate` continues it.

        Returns whether it switched. If another live conversation has that one, the two swap where they can, and
        otherwise share it if `may_repeat`.
        """
        live = self._by_task.get(playback.task_id) if playback else self._by_context.get(candidate.context)
        if live is None or (playback and candidate.context not in (None, playback.context_id)):
            return False
        others = self._recorded.continuing_with(candidate, live)
        if not (others and live.is_in_step) or self._has_overlapping_turn(live, candidate):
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

    def _has_overlapping_turn(self, live: LiveConversation, candidate: Candidate) -> bool:
        """Whether `candidate` is a later turn of its own conversation that may be sent before the next one."""
        return any(self._candidates[turn].key == candidate.key for turn in list(live.due)[1:])

    def _can_move(self, live: LiveConversation, other: RecordedConversation) -> bool:
        for turn, call in zip(live.sent, other.turns, strict=False):
            playback = self._tasks.get(turn.task_id)
            if turn.task_id and not (playback and call.task and playback.can_switch_to(call.task)):
                return False
        return True

    def _move(self, moves: Mapping[LiveConversation, RecordedConversation]) -> bool:
        for live in moves:
            self._undo_turns(live)
        sent = {live: live.switch_to(other) for live, other in moves.items()}
        for live, turns in sent.items():
            for turn in turns:
                self._redo_turn(live, turn)
        return True

    def _undo_turns(self, live: LiveConversation) -> None:
        """Undoes the bookkeeping of every turn that was served to `live`."""
        self._live.pop((live.context, live.recorded), None)
        if live.context:
            self._index.unpair(live.context)
        for turn in live.sent:
            self._used[turn.call] -= 1
            if not self._candidates[turn.call].is_follow_up:
                self._index.unserve(turn.call, self._candidates[turn.call].key, turn.context)

    def _redo_turn(self, live: LiveConversation, turn: SentTurn) -> None:
        """Redoes the bookkeeping of an answered turn in its new conversation. Its task keeps its live ids."""
        call, playback = turn.call, self._tasks.get(turn.task_id)
        self._used[call] += 1
        if not self._candidates[call].is_follow_up:
            self._index.serve(call, self._candidates[call].key, turn.context)
        if call.task and (playback is None or playback.recorded is not call.task):
            ids, before = self._tasks.new_ids(), playback
            ids.pair(CONTEXT, call.task.context_id, before.context_id if before else live.context)
            playback = self._tasks.begin(call.task, ids, turn.task_id)
            if before:
                playback.resume_from(before)
            self.pair_context(playback)
        if playback:
            self._tasks.pair(playback.ids, call, turn.a2a_request)
        self.add(live, turn, playback)
