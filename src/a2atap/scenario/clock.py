"""Virtual time: the real clock, plus however far the flow has moved it."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_SETTLING_SECONDS = 5
_GLANCE_SECONDS = 0.002


class Clock:
    """Any thread may read it. All else happens on the loop of the agents that wait on it."""

    def __init__(self) -> None:
        self._offset = 0.0
        self._alarms: dict[asyncio.Event, float] = {}
        self._awake = 0

    def now(self) -> float:
        return time.time() + self._offset

    @contextmanager
    def awake(self) -> Iterator[None]:
        """Around an agent's work. The clock is not moved while any is under way, other than in `until`."""
        self._awake += 1
        try:
            yield
        finally:
            self._awake -= 1

    async def until(self, moment: float) -> None:
        """Only inside `awake`."""
        self._alarms[bell := asyncio.Event()] = moment
        try:
            while (left := moment - self.now()) > 0:
                bell.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(bell.wait(), left)
        finally:
            del self._alarms[bell]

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

    async def _settle(self) -> None:
        """An agent that waits for a real one never settles, so this gives up in the end."""
        deadline = time.monotonic() + _SETTLING_SECONDS
        while time.monotonic() < deadline:
            await asyncio.sleep(_GLANCE_SECONDS)
            if self._awake <= sum(moment > self.now() for moment in self._alarms.values()):
                return
