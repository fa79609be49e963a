"""Tracks how far the live client has got through one recorded task."""

import asyncio
from collections.abc import Callable, Iterator

from a2atap.model.states import Phase, phase
from a2atap.protocol import operations as op
from a2atap.protocol.encode import builders
from a2atap.replay.id_map import CONTEXT, TASK, IdMap
from a2atap.replay.tasks.recorded_tasks import RecordedCall, RecordedTask, TaskUpdate
from a2atap.util.values import Object


class TaskPlayback:
    """A position in a `RecordedTask`: the current turn, and the last update that the client has seen.

    Frames, polls and elapsed time advance it within a turn. Only a message or a cancel begins the next turn.
    """

    def __init__(self, task: RecordedTask, ids: IdMap, speed: float, clock: Callable[[], float]) -> None:
        self.recorded, self.ids, self._clock = task, ids, clock
        self.turn = 0
        self.cursor = -1
        """The index of the last update that the client has seen, or -1."""
        self.canceled: Object | None = None
        """The task's final snapshot, if the client sent a cancel that the recording doesn't have."""
        self.was_polled_to_its_end = False
        self.subscriptions_served: set[RecordedCall] = set()
        self.registrations_served: set[RecordedCall] = set()
        self.updated = self._turn_began = self._clock()
        self._speed = speed or 1
        self._waiting: list[asyncio.Event] = []

    @property
    def task_id(self) -> str | None:
        return self.ids.live(TASK, self.recorded.task_id)

    @property
    def context_id(self) -> str | None:
        return self.ids.live(CONTEXT, self.recorded.context_id)

    @property
    def last_update(self) -> TaskUpdate | None:
        return self.recorded.updates[self.cursor] if self.cursor >= 0 else None

    @property
    def state(self) -> str | None:
        if self.canceled:
            return "canceled"
        return self.last_update.state if self.last_update else None

    @property
    def is_finished(self) -> bool:
        return phase(self.state) is Phase.TERMINAL

    @property
    def next_trigger(self) -> RecordedCall | None:
        return self.recorded.turns[self.turn + 1].trigger if self.turn + 1 < len(self.recorded.turns) else None

    def next_triggers(self) -> Iterator[RecordedCall]:
        """Yields the calls that may begin the next turn. A refused call changed nothing, so the client may skip it."""
        for turn in range(self.turn + 1, len(self.recorded.turns)):
            if trigger := self.recorded.turns[turn].trigger:
                yield trigger
                if not trigger.is_refused:
                    return

    def can_switch_to(self, other: RecordedTask) -> bool:
        """Whether this playback can switch to `other`. A cancel, an open stream or a pending push prevents that."""
        if self.canceled or self._waiting:
            return False
        return all(_is_between_turns(task, self.turn) for task in (self.recorded, other))

    def resume_from(self, other: "TaskPlayback") -> None:
        """Copies the position of `other`, the playback of a task that has gone the same way so far."""
        self.turn, self.updated, self._turn_began = other.turn, other.updated, other._turn_began
        self.was_polled_to_its_end = other.was_polled_to_its_end
        updates = self.recorded.updates
        alike = (n for n, each in enumerate(updates) if each.turn == self.turn and each.state == other.state)
        self.cursor = next(alike, sum(each.turn < self.turn for each in updates) - 1)

    def snapshot(self) -> Object:
        """Returns the task as the client knows it so far, with live ids."""
        if self.canceled:
            return self.canceled
        task: Object = self.ids.apply({"id": self.recorded.task_id} | self.recorded.result(self.cursor).task)
        return task

    def advance_to(self, index: int) -> None:
        if index > self.cursor and not self.canceled:
            self.cursor, self.updated = index, self._clock()

    def begin_turn_of(self, trigger: RecordedCall) -> None:
        while self.recorded.turns[self.turn].trigger is not trigger:
            self.advance_to(self._last_index_in_turn())
            self.turn += 1
        self._turn_began = self._clock()
        self._wake()

    def cancel(self) -> None:
        self.canceled = builders.in_state(self.snapshot(), "canceled")
        self._wake()

    async def wait_for_turn(self, turn: int) -> None:
        """Waits until the client has begun `turn`, or has cancelled the task."""
        while self.turn < turn and not self.canceled:
            woken = asyncio.Event()
            self._waiting.append(woken)
            await woken.wait()

    def next_step(self) -> int | None:
        """Returns the index of the next update in this turn that a poll would show, or None."""
        updates = self.recorded.updates
        for index in range(self.cursor + 1, len(updates)):
            if updates[index].turn > self.turn:
                return index - 1 if index - 1 > self.cursor else None
            if updates[index].is_step or index == len(updates) - 1:
                return index
        return None

    def poll(self) -> RecordedCall | None:
        """Advances one step, or further if enough time has passed. Returns a recorded poll of that update, if any."""
        if self.canceled:
            return None
        if self.is_finished and not self.was_polled_to_its_end and self.last_update and self.last_update.poll:
            self.was_polled_to_its_end = True  # a failure that was recorded after this poll stays after it
            return self.last_update.poll
        step = self.next_step()
        if step is not None:
            self.advance_to(step)
        if self.last_update and self.last_update.event:
            self.catch_up()
        self.was_polled_to_its_end = self.is_finished
        has_nothing_to_add = step is None and self.last_update and not self.last_update.event and self.is_finished
        return self.last_update.poll if self.last_update and not has_nothing_to_add else None

    def catch_up(self) -> None:
        """Advances to where the recording was after the same time in this turn.

        It stops before a failed poll, or a test of retries would depend on the machine's speed.
        """
        now = self.recorded.turns[self.turn].began + (self._clock() - self._turn_began) * self._speed
        while not self.canceled and (step := self.next_step()) is not None:
            if self.recorded.updates[step].at > now or not self.recorded.updates[step].event:
                return
            self.advance_to(step)

    def _last_index_in_turn(self) -> int:
        return sum(update.turn <= self.turn for update in self.recorded.updates) - 1

    def _wake(self) -> None:
        while self._waiting:
            self._waiting.pop().set()


def _is_between_turns(task: RecordedTask, turn: int) -> bool:
    """Whether every turn up to `turn` began with a message, and no stream or push outlasts those turns."""
    triggers = [each.trigger for each in task.turns[: turn + 1]]
    if len(triggers) <= turn or not all(each and each.a2a_request.method in op.SENDS for each in triggers):
        return False
    later = [update.call for update in task.updates if update.turn > turn]
    return not any(call.exchange.request.is_push or task.turn_at(call.exchange.at) <= turn for call in later)
