"""Virtual time: the real clock, plus however far the flow has moved it."""

import asyncio
import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

_SETTLING_SECONDS = 5
_GLANCE_SECONDS = 0.002


class Clock:
    """Any thread may read it. All else happens on the loop of the agents that wait on it."""

    def __init__(self) -> None:
        self._offset = 0.0
        self._alarms: dict[asyncio.Event, float] = {}
        self._awake: list[str] = []
        self._awaited: list[str] = []

    def now(self) -> float:
        return time.time() + self._offset

    def awake(self, work: str = "") -> AbstractContextManager[None]:
        """Around an agent's work, on the message with this id. The clock stands while any is under way."""
        return _listed(self._awake, work)

    def awaiting(self, work: str) -> AbstractContextManager[None]:
        """Inside `awake`. While another agent here is at that work, this one is no reason to hold the clock."""
        return _listed(self._awaited, work)

    async def until(self, moment: float) -> None:
        """Inside `awake`. The clock may be moved meanwhile."""
        with self._asleep(moment) as bell:
            while (left := moment - self.now()) > 0:
                bell.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(bell.wait(), left)

    async def until_set(self, event: asyncio.Event) -> None:
        """Inside `awake`, for a wait that no passing of time ends."""
        with self._asleep(math.inf):
            await event.wait()

    async def advance(self, seconds: float) -> None:
        """Stops at each alarm on the way, so that things happen in their order and have the right timestamps."""
        goal = self._offset + seconds
        while True:
            await self._settle()
            coming = [offset for moment in self._alarms.values() if (offset := moment - time.time()) > self._offset]
            self._offset = min([*coming, goal])
            for bell in self._alarms:
                bell.set()
            if self._offset == goal:
                return await self._settle()

    @contextmanager
    def _asleep(self, until: float) -> Iterator[asyncio.Event]:
        """The event is set whenever the clock is moved."""
        self._alarms[bell := asyncio.Event()] = until
        try:
            yield bell
        finally:
            del self._alarms[bell]

    async def _settle(self) -> None:
        """An agent that waits for a real one never settles, so this gives up in the end."""
        deadline = time.monotonic() + _SETTLING_SECONDS
        while time.monotonic() < deadline:
            await asyncio.sleep(_GLANCE_SECONDS)
            asleep = sum(moment > self.now() for moment in self._alarms.values())
            if len(self._awake) <= asleep + sum(work in self._awake for work in self._awaited):
                return


@contextmanager
def _listed(among: list[str], work: str) -> Iterator[None]:
    among.append(work)
    try:
        yield
    finally:
        among.remove(work)
