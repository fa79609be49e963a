"""The types that the stages of the pipeline share."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from functools import cached_property, partial
from typing import Any

from a2atap.model.response_stream import Response, ResponsePart, ResponseStream
from a2atap.pipeline.context import CallContext

type Handler = Callable[[CallContext], Awaitable[Response]]
type Middleware = Callable[[CallContext, Handler], Awaitable[Response]]
type Send = Callable[[CallContext], ResponseStream]
"""Sends a call's request over the network, and yields the response in raw chunks."""


def chain(middleware: Iterable[Middleware | None], last: Handler) -> Handler:
    """Returns a handler that passes a call through each middleware that is not None, and then to `last`."""
    for each in reversed([*filter(None, middleware)]):
        last = partial(_call, each, last)
    return last


def _call(middleware: Middleware, next_handler: Handler, call: CallContext) -> Awaitable[Response]:
    return middleware(call, next_handler)


class UpstreamResponse(AsyncGenerator[ResponsePart]):
    """The peer's unchanged response to `call`. The request is sent only when the first part is read."""

    def __init__(self, call: CallContext, send: Send) -> None:
        self.call, self._send = call, send

    @cached_property
    def _parts(self) -> ResponseStream:
        return self._send(self.call)

    async def asend(self, value: None) -> ResponsePart:
        return await self._parts.asend(value)

    async def athrow(self, *error: Any) -> ResponsePart:
        return await self._parts.athrow(*error)

    async def aclose(self) -> None:
        await self._parts.aclose()
