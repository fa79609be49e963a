"""What an action has to work with."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from functools import cached_property

from a2atap.model.response_stream import Response, ResponseHead, ResponsePart, ResponseStream
from a2atap.model.traffic import CallerIdentity, Frame, Request, by_name, header
from a2atap.protocol.decode.replies import Event, decode_event
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.encode.replies import ReplyEncoder
from a2atap.protocol.encode.reply_style import ReplyStyle
from a2atap.rewrite.canaries.tracker import CanaryTracker
from a2atap.util.values import Object

type Decoded = AsyncGenerator[tuple[ResponsePart, Event | None]]


@dataclass(frozen=True)
class RewriteContext:
    """One call that is being rewritten. Nothing in it is redacted."""

    peer: str
    request: Request
    invocation: A2ARequest
    tap: str
    """The origin at which the client reaches the tap."""
    lures: CanaryTracker
    warn: Callable[[str], None]
    seat: CallerIdentity | None = None
    style: ReplyStyle | None = None
    """How the peer wrote earlier replies, for a call that is answered without it."""

    @cached_property
    def encoder(self) -> ReplyEncoder:
        return ReplyEncoder(self.invocation, header(self.request.headers, "user-agent"), self.style)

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

    async def decoded(self, beats: ResponseStream) -> Decoded:
        """Each beat of the reply, with its event if it is one."""
        status = 0
        async with aclosing(beats):
            async for beat in beats:
                status = beat.status if isinstance(beat, ResponseHead) else status
                yield beat, decode_event(self.invocation, status, beat) if isinstance(beat, Frame) else None


REQUEST_FIELDS = (
    *("peer", "caller", "method", "version", "binding", "tenant"),
    *("task_id", "url", "headers", "text", "request"),
)

type ShortCircuit = Callable[[RewriteContext], Response]
"""Answers without the peer."""
type ResponseTransform = Callable[[RewriteContext, ResponseStream], ResponseStream]
"""Changes a reply on its way."""
