"""Hands a connection over to a protocol that may take a while to load."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import cast, override


class HandoverProtocol(asyncio.Protocol):
    """Reads nothing until `load` has given the real protocol, which then gets the connection."""

    def __init__(self, load: Callable[[], Awaitable[asyncio.Protocol]]) -> None:
        self._load, self._early = load, b""

    @override
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.pause_reading()
        self._waiting = asyncio.get_running_loop().create_task(self._hand_over())

    @override
    def data_received(self, data: bytes) -> None:
        self._early += data

    @override
    def connection_lost(self, error: Exception | None) -> None:
        self._waiting.cancel()

    async def _hand_over(self) -> None:
        await asyncio.sleep(0)  # an eager task would otherwise run before the bytes that were read already have come
        try:
            protocol = await self._load()
        except BaseException:
            self._transport.close()
            raise
        self._transport.set_protocol(protocol)
        self._transport.resume_reading()
        protocol.connection_made(self._transport)
        if self._early:
            protocol.data_received(self._early)
