"""A virtual clock for scripted agents: real time, plus an offset that `advance` steps increase.

Before it jumps, the clock waits until every agent is idle or asleep, so that a scenario gives the same results each
time. Agents mark their work with `busy`, and sleep with `sleep_until` or `wait_for`.
"""

import asyncio
import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

_SETTLING_SECONDS = 5
_POLL_SECONDS = 0.002


class Clock:
    def __init__(self) -> None:
        self._offset = 0.0
        self._pauses: tuple[float, float | None] = (0, None)
        """The seconds spent in past pauses, and when this one began."""
        self._sleepers: dict[asyncio.Event, float] = {}
        self._busy: list[str] = []
        self._awaited: list[str] = []

    def now(self) -> float:
        return self._running_time() + self._offset

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stops the clock, so that no duration or ttl runs out while a person looks at a step."""
        before, began = self._pauses[0], time.time()
        self._pauses = before, began
        try:
            yield
        finally:
            self._pauses = before + time.time() - began, None

    def busy(self, message_id: str = "") -> AbstractContextManager[None]:
        """Marks an agent as working on a message. `advance` waits until it finishes or sleeps."""
        return _tracked(self._busy, message_id)

    def waiting_on(self, message_id: str) -> AbstractContextManager[None]:
        """Marks a busy agent as waiting for another. If that one is scripted too, only its work delays `advance`."""
        return _tracked(self._awaited, message_id)

    async def sleep_until(self, wake_at: float) -> None:
        """Sleeps until a virtual time, which `advance` may bring closer. Call it inside `busy`."""
        with self._asleep(wake_at) as moved:
            while (left := wake_at - self.now()) > 0:
                moved.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(moved.wait(), left)

    async def wait_for(self, event: asyncio.Event) -> None:
        """Waits for an event without delaying `advance`. Call it inside `busy`."""
        with self._asleep(math.inf):
            await event.wait()

    async def advance(self, seconds: float) -> None:
        """Moves the clock forward, stopping at each sleeper's wake time so that events keep their order and times."""
        goal = self._offset + seconds
        while True:
            await self._settle()
            wake_offsets = [
                offset
                for wake_at in self._sleepers.values()
                if (offset := wake_at - self._running_time()) > self._offset
            ]
            self._offset = min([*wake_offsets, goal])
            for moved in self._sleepers:
                moved.set()
            if self._offset == goal:
                return await self._settle()

    def _running_time(self) -> float:
        before, began = self._pauses
        return (began or time.time()) - before

    @contextmanager
    def _asleep(self, until: float) -> Iterator[asyncio.Event]:
        """Registers a sleeper, and yields an event that is set whenever the clock moves."""
        self._sleepers[moved := asyncio.Event()] = until
        try:
            yield moved
        finally:
            del self._sleepers[moved]

    async def _settle(self) -> None:
        """Waits until no agent can make progress. It times out, since an agent may be waiting for a real peer."""
        deadline = time.monotonic() + _SETTLING_SECONDS
        while time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
            asleep = sum(wake_at > self.now() for wake_at in self._sleepers.values())
            if len(self._busy) <= asleep + sum(message_id in self._busy for message_id in self._awaited):
                return


@contextmanager
def _tracked(message_ids: list[str], message_id: str) -> Iterator[None]:
    message_ids.append(message_id)
    try:
        yield
    finally:
        message_ids.remove(message_id)
