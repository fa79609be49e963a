"""A story being played to the live client: the model of one task."""

import asyncio
from collections.abc import Callable, Iterator

from a2atap.model.states import Phase, phase
from a2atap.protocol import operations as op
from a2atap.protocol.encode import builders
from a2atap.replay.id_map import CONTEXT, TASK, IdMap
from a2atap.replay.tasks.recorded_tasks import RecordedCall, RecordedTask, TaskUpdate
from a2atap.util.values import Object


class TaskPlayback:
    def __init__(self, story: RecordedTask, ids: IdMap, speed: float, clock: Callable[[], float]) -> None:
        self.story, self.ids, self._clock = story, ids, clock
        self.act = 0
        self.cursor = -1
        """The last moment that the client has been told."""
        self.canceled: Object | None = None
        """The task as it stays after a cancel that the recording doesn't have."""
        self.was_polled_to_its_end = False
        self.subscriptions_served: set[RecordedCall] = set()
        self.registrations_served: set[RecordedCall] = set()
        self.updated = self._act_began = self._clock()
        self._speed = speed or 1
        self._waiting: list[asyncio.Event] = []

    @property
    def task_id(self) -> str | None:
        return self.ids.live(TASK, self.story.task_id)

    @property
    def context_id(self) -> str | None:
        return self.ids.live(CONTEXT, self.story.context_id)

    @property
    def moment(self) -> TaskUpdate | None:
        return self.story.moments[self.cursor] if self.cursor >= 0 else None

    @property
    def state(self) -> str | None:
        return "canceled" if self.canceled else self.moment.state if self.moment else None

    @property
    def is_finished(self) -> bool:
        return phase(self.state) is Phase.TERMINAL

    @property
    def next_trigger(self) -> RecordedCall | None:
        return self.story.acts[self.act + 1].trigger if self.act + 1 < len(self.story.acts) else None

    def next_triggers(self) -> Iterator[RecordedCall]:
        """The next one, and those beyond any that the peer refused: a refusal changed nothing, and may be skipped."""
        for act in range(self.act + 1, len(self.story.acts)):
            if trigger := self.story.acts[act].trigger:
                yield trigger
                if not trigger.is_refused:
                    return

    def can_go_on_as(self, other: RecordedTask) -> bool:
        """Only between turns: a cancel, an open stream or a push that is still to come belongs to its recording."""
        if self.canceled or self._waiting:
            return False
        return all(_is_between_turns(story, self.act) for story in (self.story, other))

    def go_on_from(self, other: "TaskPlayback") -> None:
        """Moves to where the client is in a task that went the same way so far."""
        self.act, self.updated, self._act_began = other.act, other.updated, other._act_began
        self.was_polled_to_its_end = other.was_polled_to_its_end
        moments = self.story.moments
        alike = (n for n, each in enumerate(moments) if each.act == self.act and each.state == other.state)
        self.cursor = next(alike, sum(each.act < self.act for each in moments) - 1)

    def snapshot(self) -> Object:
        task: Object = self.canceled or self.ids.apply({"id": self.story.task_id} | self.story.answer(self.cursor).task)
        return task

    def reach(self, moment: int) -> None:
        if moment > self.cursor and not self.canceled:
            self.cursor, self.updated = moment, self._clock()

    def begin_act_of(self, trigger: RecordedCall) -> None:
        while self.story.acts[self.act].trigger is not trigger:
            self.reach(self._last_of_act())
            self.act += 1
        self._act_began = self._clock()
        self._wake()

    def cancel(self) -> None:
        self.canceled = builders.in_state(self.snapshot(), "canceled")
        self._wake()

    async def until_act(self, act: int) -> None:
        """Or until it is cancelled."""
        while self.act < act and not self.canceled:
            self._waiting.append(woken := asyncio.Event())
            await woken.wait()

    def next_step(self) -> int | None:
        """In this act."""
        moments = self.story.moments
        for index in range(self.cursor + 1, len(moments)):
            if moments[index].act > self.act:
                return index - 1 if index - 1 > self.cursor else None
            if moments[index].is_step or index == len(moments) - 1:
                return index
        return None

    def poll(self) -> RecordedCall | None:
        """Moves on a step, or as far as the recorded clock has got. Returns a recorded poll that shows the result."""
        if self.canceled:
            return None
        if self.is_finished and not self.was_polled_to_its_end and self.moment and self.moment.poll:
            self.was_polled_to_its_end = True  # a failure that was recorded after this poll stays after it
            return self.moment.poll
        step = self.next_step()
        if step is not None:
            self.reach(step)
        if self.moment and self.moment.event:
            self.catch_up()
        self.was_polled_to_its_end = self.is_finished
        has_nothing_to_add = step is None and self.moment and not self.moment.event and self.is_finished
        return self.moment.poll if self.moment and not has_nothing_to_add else None

    def catch_up(self) -> None:
        """A poll that failed is never skipped, or a test of retries would depend on the machine's speed."""
        now = self.story.acts[self.act].began + (self._clock() - self._act_began) * self._speed
        while not self.canceled and (step := self.next_step()) is not None:
            if self.story.moments[step].at > now or not self.story.moments[step].event:
                return
            self.reach(step)

    def _last_of_act(self) -> int:
        return sum(moment.act <= self.act for moment in self.story.moments) - 1

    def _wake(self) -> None:
        while self._waiting:
            self._waiting.pop().set()


def _is_between_turns(story: RecordedTask, act: int) -> bool:
    """Whether only messages led up to that act, and nothing that they began lasts into a later one."""
    triggers = [each.trigger for each in story.acts[: act + 1]]
    if len(triggers) <= act or not all(each and each.a2a_request.method in op.SENDS for each in triggers):
        return False
    later = [moment.take for moment in story.moments if moment.act > act]
    return not any(take.exchange.request.is_push or story.act_at(take.exchange.at) <= act for take in later)
