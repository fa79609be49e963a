"""Waits until the recorder has written all that it was given."""

import asyncio
from contextlib import suppress

from a2atap.store.write.recorder import Recorder

_TIMEOUT_SECONDS = 1.0


class FlushBarrier:
    """Group commit: callers in one turn of the event loop share a commit. A stuck disk delays them a second at most."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._next: asyncio.Event | None = None

    async def until_saved(self) -> None:
        await self.request().wait()

    def request(self) -> asyncio.Event:
        """Asks for a commit without waiting. The event is set when it is done."""
        if self._next is None:
            self._next = asyncio.Event()
            asyncio.get_running_loop().call_soon(self._flush, self._next)
        return self._next

    def _flush(self, saved: asyncio.Event) -> None:
        self._next, loop = None, asyncio.get_running_loop()
        timer = loop.call_later(_TIMEOUT_SECONDS, saved.set)

        def release() -> None:
            timer.cancel()
            saved.set()

        def on_saved() -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(release)

        self._recorder.when_saved(on_saved)
