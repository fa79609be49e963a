"""Keeps the clients that the page has open, and closes each when it is idle, or when the server stops."""

import asyncio
import secrets
from contextlib import suppress
from dataclasses import dataclass

from a2atap.lint.fetched_card import FetchedCard
from a2atap.model.traffic import Headers
from a2atap.util.errors import BadInput, Unavailable
from a2atap.web.calls.page_client import PageClient
from a2atap.web.context import WebContext

IDLE_SECONDS = 15 * 60
_MOST_OPEN = 16


@dataclass
class Conversation:
    client: PageClient
    login: Headers = ()
    """The Authorization header for a user name and password in the URL."""
    card: FetchedCard | None = None
    timer: asyncio.TimerHandle | None = None


class Conversations:
    """Use it only on the event loop."""

    def __init__(self, context: WebContext) -> None:
        self._open: dict[str, Conversation] = {}
        self._closing: set[asyncio.Task[None]] = set()
        context.on_shutdown.push_async_callback(self._close_all)

    def add(self, conversation: Conversation) -> str:
        """Returns its key. A page that is reloaded leaves one behind, so the least recently used makes room."""
        if len(self._open) >= _MOST_OPEN:
            self.close_soon(min(self._open, key=lambda key: bool(self._open[key].client.open_calls)))
        self._open[key := secrets.token_urlsafe(12)] = conversation
        self.use(key)
        return key

    def use(self, key: str) -> Conversation:
        if (conversation := self._open.pop(key, None)) is None:
            raise BadInput(f"this connection has been closed, as happens after {IDLE_SECONDS // 60} idle minutes.")
        self._open[key] = conversation
        if conversation.timer:
            conversation.timer.cancel()
        conversation.timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._close_if_idle, key)
        return conversation

    def is_open(self, key: str) -> bool:
        return key in self._open

    async def close(self, key: str) -> None:
        """Raises Unavailable if a call could not be stored."""
        if conversation := self._open.pop(key, None):
            if conversation.timer:
                conversation.timer.cancel()
            await conversation.client.close()

    def close_soon(self, key: str) -> None:
        """Closes without waiting, which a request that has been cancelled can't do."""

        async def close() -> None:
            with suppress(Unavailable):  # nobody is there to be told, and the run is marked as incomplete
                await self.close(key)

        self._closing.add(task := asyncio.create_task(close()))
        task.add_done_callback(self._closing.discard)

    def _close_if_idle(self, key: str) -> None:
        if self._open[key].client.open_calls:
            self.use(key)
        else:
            self.close_soon(key)

    async def _close_all(self) -> None:
        for key in self._open:
            self.close_soon(key)
        await asyncio.gather(*self._closing)
