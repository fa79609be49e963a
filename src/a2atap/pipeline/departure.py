"""Tells a middleware that waits for a long time that its client has left."""

import asyncio
from collections.abc import Coroutine
from typing import Any


class Departure:
    """For mitmproxy, which lets a hook run on when its client leaves. The plain server cancels the handler instead."""

    __slots__ = ("_has_left", "_waiting")

    def __init__(self) -> None:
        self._has_left = False
        self._waiting: asyncio.Task[Any] | None = None

    def notify(self) -> None:
        self._has_left = True
        if self._waiting:
            self._waiting.cancel()

    async def unless_left[T](self, work: Coroutine[Any, Any, T]) -> T | None:
        """Returns the result of `work`. If the client leaves first, it cancels the work and returns None."""
        if self._has_left:
            work.close()
            return None
        self._waiting = task = asyncio.create_task(work)
        try:
            return await task
        except asyncio.CancelledError:
            if self._has_left:
                return None
            raise
