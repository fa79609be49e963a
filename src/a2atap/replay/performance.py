"""A story being played to the live client: the model of one task."""

import asyncio
from collections.abc import Callable

from a2atap.model.states import Phase, phase
from a2atap.model.values import Object
from a2atap.replay.ids import TASK, Ids
from a2atap.replay.script import Moment, Story, Take
from a2atap.wire import shorthand


class Performance:
    def __init__(self, story: Story, ids: Ids, speed: float, clock: Callable[[], float]) -> None:
        self.story, self.ids, self._clock = story, ids, clock
        self.act = 0
        self.cursor = -1
        """The last moment that the client has been told."""
        self.canceled: Object | None = None
        """The task as it stays after a cancel that the recording doesn't have."""
        self.was_polled_to_its_end = False
        self.subscriptions_served: set[Take] = set()
        self.registrations_served: set[Take] = set()
        self.updated = self._act_began = self._clock()
        self._speed = speed or 1
        self._waiting: list[asyncio.Event] = []

    @property
    def task_id(self) -> str | None:
        return self.ids.live(TASK, self.story.task_id)

    @property
    def moment(self) -> Moment | None:
        return self.story.moments[self.cursor] if self.cursor >= 0 else None

    @property
    def state(self) -> str | None:
        return "canceled" if self.canceled else self.moment.state if self.moment else None

    @property
    def is_finished(self) -> bool:
        return phase(self.state) is Phase.TERMINAL

    @property
    def next_trigger(self) -> Take | None:
        return self.story.acts[self.act + 1].trigger if self.act + 1 < len(self.story.acts) else None

    def snapshot(self) -> Object:
        task: Object = self.canceled or self.ids.apply({"id": self.story.task_id} | self.story.answer(self.cursor).task)
        return task

    def reach(self, moment: int) -> None:
        if moment > self.cursor and not self.canceled:
            self.cursor, self.updated = moment, self._clock()

    def begin_next_act(self) -> None:
        self.reach(self._last_of_act())
        self.act += 1
        self._act_began = self._clock()
        self._wake()

    def cancel(self) -> None:
        self.canceled = shorthand.in_state(self.snapshot(), "canceled")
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

    def poll(self) -> Take | None:
        """Moves on a step, or as far as the recorded clock has got. Returns a recorded poll that shows the result."""
        if self.canceled:
            return None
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
