"""The context that a rewrite action is given, and the signatures of short circuits and response transforms."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import cached_property

from a2atap.model.response_stream import Response, ResponsePart, ResponseStream
from a2atap.model.traffic import CallerIdentity, CallKind, Request, by_name, header
from a2atap.protocol.decode.framers import ResponseDecoder
from a2atap.protocol.decode.replies import Event
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.encode.replies import ReplyEncoder
from a2atap.protocol.encode.reply_style import ReplyStyle
from a2atap.query.sources import CALLS, Field, Type
from a2atap.rewrite import captured
from a2atap.rewrite.canaries.tracker import CanaryTracker
from a2atap.util.values import Object

type DecodedStream = AsyncGenerator[tuple[ResponsePart, Event | None]]


@dataclass(frozen=True)
class RewriteContext:
    """One call that is being rewritten. Nothing in it is redacted."""

    peer: str
    request: Request
    a2a_request: A2ARequest
    tap: str
    """The origin at which the client reaches the tap."""
    canaries: CanaryTracker
    warn: Callable[[str], None]
    identity: CallerIdentity | None = None
    style: ReplyStyle | None = None
    """The style of the peer's earlier replies, to imitate when the call is answered without the peer."""
    kind: CallKind = CallKind.A2A
    """For another kind, `a2a_request` means nothing, and only actions on the transport may run."""
    has_sent_head: bool = False
    """True for a fault that is injected at a breakpoint in the middle of a stream."""

    @cached_property
    def encoder(self) -> ReplyEncoder:
        return ReplyEncoder(self.a2a_request, header(self.request.headers, "user-agent"), self.style)

    @cached_property
    def fields(self) -> Object:
        """The values of REQUEST_FIELDS. One that the call's kind lacks is None."""
        a2a_request = self.a2a_request
        common = dict.fromkeys(REQUEST_FIELDS) | {
            "kind": self.kind.value,
            "peer": self.peer,
            "caller": self.identity and self.identity.caller,
            "url": self.request.url,
            "headers": by_name(self.request.headers),
        }
        if self.kind is not CallKind.A2A:
            return common | captured.fields_of(self.kind, self.request)
        return common | {
            "method": a2a_request.method,
            "version": a2a_request.dialect.version,
            "binding": a2a_request.dialect.binding,
            "tenant": a2a_request.tenant,
            "task_id": a2a_request.task_id,
            "text": a2a_request.text,
            "request": a2a_request.params,
        }

    @cached_property
    def _decoder(self) -> ResponseDecoder:
        """The decoder that all of the call's actions share, so that a frame is decoded again only if one changes it."""
        return ResponseDecoder(self.a2a_request)

    async def decoded(self, stream: ResponseStream) -> DecodedStream:
        """Yields each part of the reply with its decoded event, or with None if it holds no event."""
        async with aclosing(stream):
            async for part in stream:
                yield part, self._decoder.event_of(part)


REQUEST_FIELDS = (
    *("peer", "caller", "method", "version", "binding", "tenant"),
    *("task_id", "url", "headers", "text", "request"),
    *("kind", "model", "tool"),
)
"""The fields that a rule's condition may use: those that are known when the request arrives."""

REQUESTS = replace(
    CALLS,
    fields=CALLS.fields
    | {
        "kind": Field("kind", Type.TEXT, "`a2a`, `model`, `mcp` or `http`", "call kind"),
        "model": Field("model", Type.TEXT, "The model that a model call names", null_means_none=True),
        "tool": Field("tool", Type.TEXT, "The tool that an MCP call names", null_means_none=True),
    },
)

type ShortCircuit = Callable[[RewriteContext], Response]
"""An action that answers without calling the peer."""
type ResponseTransform = Callable[[RewriteContext, ResponseStream], ResponseStream]
"""An action that changes a reply as it streams to the client."""
