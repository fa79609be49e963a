"""Holds the events of one reply, one at a time."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from a2atap.http.framing import says_event_stream
from a2atap.http.headers import DIGESTS, VALIDATORS, has_header, without
from a2atap.model.response_stream import Response, ResponseHead, ResponsePart, ResponseStream, as_stream
from a2atap.model.traffic import EndReason, Frame, FrameKind, RecordedResponse
from a2atap.pipeline.breakpoints.editing import CallViewer, Editable
from a2atap.pipeline.breakpoints.registry import BreakpointRegistry, Decision
from a2atap.pipeline.breakpoints.rules import Stage
from a2atap.pipeline.breakpoints.unsent import Unsent
from a2atap.pipeline.context import CallContext
from a2atap.pipeline.record.original import copying
from a2atap.protocol import operations as op
from a2atap.protocol.decode.framers import ResponseDecoder
from a2atap.redaction.redactor import Redactor
from a2atap.rewrite.actions.transport import framed, is_event, with_payload
from a2atap.rewrite.context import RewriteContext
from a2atap.rewrite.rewriter import Rewriter
from a2atap.rewrite.rules import RewriteRule
from a2atap.util.limits import BODY_BYTES

EDITED = "edited at a breakpoint"

type Redact = Callable[[Callable[[Redactor], Editable]], Awaitable[Editable]]


class HeldReply:
    def __init__(
        self,
        call: CallContext,
        context: RewriteContext,
        registry: BreakpointRegistry,
        rewriter: Rewriter,
        redact: Redact,
    ) -> None:
        self._call, self._context, self._viewer = call, context, CallViewer(context)
        self._registry, self._rewriter, self._redact = registry, rewriter, redact
        self._head = ResponseHead(0, ())
        self._copy: RecordedResponse | None = None
        """The reply as it came, to record if the user changes it."""
        self._events = 0
        self._decided: list[Decision] = []
        """What was decided about the first events, before the stream started again."""
        self._is_released = self._is_changed = self._has_sent_head = self._is_compressed = False

    async def respond(self, raw: ResponseStream) -> Response:
        """Returns the client's response. A unary reply is read and held before that, so that it can be sent whole."""
        raw = copying(raw, self._keep)
        if self._call.asks_for(op.STREAMS):
            return self._stream(raw)
        parts: list[ResponsePart] = []
        size = 0
        async for part in raw:
            parts.append(part)
            size += len(part.data) if isinstance(part, Frame) else 0
            if isinstance(part, ResponseHead) and says_event_stream(part.headers):
                return self._stream(_joined(parts, raw))
            if size > BODY_BYTES:
                return _joined(parts, raw)
        return await self._unary(parts)

    async def _unary(self, raw: list[ResponsePart]) -> Response:
        parts = [part async for part in framed(as_stream(raw), self._context.a2a_request)]
        event = next(filter(is_event, parts), None)
        if event is None:
            return _in_one_frame(raw)
        decision = await self._hold(event)
        if decision.fault:
            return self._with_fault(decision.fault, as_stream(parts))
        if decision.body is None:
            return _in_one_frame(raw)
        edited = self._edited(event, decision.body)
        return [edited if part is event else _for_edited_body(part) for part in parts]

    async def _stream(self, raw: ResponseStream) -> ResponseStream:
        """The head waits for the first event, so that a fault can still replace the whole reply."""
        async with aclosing(raw):
            head = await anext(raw)
            self._is_compressed = isinstance(head, ResponseHead) and has_header(head.headers, "content-encoding")
            hold_each = self._in_chunks if self._is_compressed else self._in_events
            async with aclosing(hold_each(_joined([head], raw))) as parts:
                async for part in parts:
                    yield part

    async def _in_chunks(self, raw: ResponseStream) -> ResponseStream:
        """Passes on a compressed stream as it came, each chunk once the events that it completes are released.

        Compressed bytes depend on those before them, so the stream can be changed only until its first chunk has gone.
        """
        decoder, size = ResponseDecoder(self._context.a2a_request), 0
        waiting: list[ResponsePart] = []
        async for part in raw:
            waiting.append(part)
            size += len(part.data) if isinstance(part, Frame) else 0
            for event in filter(is_event, decoder.frames(part)):
                decision = await self._hold(event)
                if decision.fault or decision.body is not None:
                    async with aclosing(self._changed(decision, _joined(waiting, raw))) as changed:
                        async for each in changed:
                            yield each
                    return
            if self._events or isinstance(part, EndReason) or size > BODY_BYTES:
                for each in waiting:
                    yield each
                waiting, self._has_sent_head = [], True

    def _changed(self, decision: Decision, rest: ResponseStream) -> ResponseStream:
        """Returns the rest of a compressed stream. If none of it has gone out, it starts again, decompressed."""
        if decision.fault and self._has_sent_head:
            return as_stream(self._with_fault(decision.fault, rest))
        self._decided = [Decision()] * (self._events - 1) + [decision]
        self._events, self._is_compressed = 0, False
        return self._in_events(framed(rest, self._context.a2a_request))

    async def _in_events(self, raw: ResponseStream) -> ResponseStream:
        waiting: list[ResponsePart] = []
        unsent = Unsent()
        async with aclosing(framed(unsent.keeping(raw), self._context.a2a_request)) as parts:
            async for part in parts:
                if isinstance(part, ResponseHead):
                    waiting.append(part)
                    continue
                decision = await self._hold(part) if is_event(part) else Decision()
                if decision.fault:
                    rest = _joined([self._head, part] if self._has_sent_head else [*waiting, part], parts)
                    async with aclosing(as_stream(self._with_fault(decision.fault, rest))) as faulty:
                        async for each in faulty:
                            if not (self._has_sent_head and isinstance(each, ResponseHead)):
                                yield each
                    return
                if isinstance(part, Frame) and part.form is FrameKind.TRUNCATED and unsent.body:
                    async for each in _joined(waiting + unsent.rest(), raw):  # the frame lacks some of the event
                        yield each
                    return
                if isinstance(part, Frame):
                    unsent.discard(part)
                    part = part if decision.body is None else self._edited(part, decision.body)
                for each in (*waiting, part):
                    yield each
                waiting, self._has_sent_head = [], True

    async def _hold(self, event: Frame) -> Decision:
        self._events += 1
        if self._events <= len(self._decided):
            return self._decided[self._events - 1]
        if self._is_released or not self._registry.holds(Stage.REPLY, self._context):
            return Decision()
        prepare = partial(self._redact, partial(self._viewer.event, self._head, event))
        self._call.recorder.mark_held()  # now too, since the call may end while it is held
        decision = await self._registry.hold(
            self._context, prepare, self._events, has_sent_head=self._has_sent_head, is_compressed=self._is_compressed
        )
        self._call.recorder.mark_held()
        self._is_released = decision.releases_call
        return decision

    def _edited(self, event: Frame, payload: bytes) -> Frame:
        if not self._is_changed:
            self._note_change(EDITED)
        return Frame(event.at, with_payload(event, payload), event.form)

    def _with_fault(self, fault: RewriteRule, rest: ResponseStream) -> Response:
        self._note_change(fault.name)
        context = replace(self._context, has_sent_head=self._has_sent_head)
        return self._rewriter.inject(context, fault).respond(lambda: rest)

    def _note_change(self, name: str) -> None:
        recorder, self._is_changed = self._call.recorder, True
        if not recorder.rewritten:  # otherwise the copy is of a rewrite's work, and that has kept the peer's reply
            recorder.original = self._copy
        recorder.mark(rewritten=", ".join(filter(None, (recorder.rewritten, name))))

    def _keep(self, copy: RecordedResponse) -> None:
        self._head, self._copy = ResponseHead(copy.status, copy.headers), copy


async def _joined(first: list[ResponsePart], rest: ResponseStream) -> ResponseStream:
    async with aclosing(rest):
        for part in first:
            yield part
        async for part in rest:
            yield part


def _in_one_frame(raw: list[ResponsePart]) -> list[ResponsePart]:
    """Joins the chunks of a complete body, so that it is sent with its Content-Length."""
    chunks = [part for part in raw if isinstance(part, Frame) and part.form is FrameKind.BODY]
    if len(chunks) < 2 or raw[-1] is not EndReason.OK:
        return raw
    return [raw[0], Frame(0, b"".join(chunk.data for chunk in chunks)), *raw[1 + len(chunks) :]]


def _for_edited_body(part: ResponsePart) -> ResponsePart:
    if isinstance(part, ResponseHead):
        return replace(part, headers=without(part.headers, (*DIGESTS, *VALIDATORS)))
    return part
