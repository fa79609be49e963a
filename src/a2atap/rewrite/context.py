"""What an action has to work with."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from functools import cached_property

from a2atap.model.response_stream import Beat, Beats, Head, Response
from a2atap.model.traffic import Frame, Request, Seat, by_name, header
from a2atap.protocol.decode.replies import Event, decode_event
from a2atap.protocol.decode.requests import Invocation
from a2atap.protocol.encode.replies import Encoder
from a2atap.protocol.encode.reply_style import ReplyStyle
from a2atap.rewrite.canaries.tracker import Lures
from a2atap.util.values import Object

type Decoded = AsyncGenerator[tuple[Beat, Event | None]]


@dataclass(frozen=True)
class Scene:
    """One call that is being rewritten. Nothing in it is redacted."""

    peer: str
    request: Request
    invocation: Invocation
    tap: str
    """The origin at which the client reaches the tap."""
    lures: Lures
    warn: Callable[[str], None]
    seat: Seat | None = None
    style: ReplyStyle | None = None
    """How the peer wrote earlier replies, for a call that is answered without it."""

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.invocation, header(self.request.headers, "user-agent"), self.style)

    @cached_property
    def fields(self) -> Object:
        """Those of `calls` that are known when the request comes."""
        invocation = self.invocation
        return {
            "peer": self.peer,
            "caller": self.seat and self.seat.caller,
            "method": invocation.method,
            "version": invocation.dialect.version,
            "binding": invocation.dialect.binding,
            "tenant": invocation.tenant,
            "task_id": invocation.task_id,
            "url": self.request.url,
            "headers": by_name(self.request.headers),
            "text": invocation.text,
            "request": invocation.params,
        }

    async def decoded(self, beats: Beats) -> Decoded:
        """Each beat of the reply, with its event if it is one."""
        status = 0
        async with aclosing(beats):
            async for beat in beats:
                status = beat.status if isinstance(beat, Head) else status
                yield beat, decode_event(self.invocation, status, beat) if isinstance(beat, Frame) else None


REQUEST_FIELDS = (
    *("peer", "caller", "method", "version", "binding", "tenant"),
    *("task_id", "url", "headers", "text", "request"),
)

type Refusal = Callable[[Scene], Response]
"""Answers without the peer."""
type Filter = Callable[[Scene, Beats], Beats]
"""Changes a reply on its way."""
