"""The two stages at which a call can be held. A call that matches no breakpoint passes both untouched."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from a2atap.model.response_stream import Response, as_stream
from a2atap.model.traffic import EndReason
from a2atap.pipeline.breakpoints.editing import CallViewer, Editable, with_edited_request
from a2atap.pipeline.breakpoints.held_reply import HeldReply
from a2atap.pipeline.breakpoints.registry import BreakpointRegistry
from a2atap.pipeline.breakpoints.rules import Stage
from a2atap.pipeline.classify import ClassifyMiddleware
from a2atap.pipeline.context import CallContext
from a2atap.pipeline.handler import Handler
from a2atap.protocol.grpc import protos
from a2atap.redaction.redactor import Redactor
from a2atap.rewrite.context import RewriteContext
from a2atap.rewrite.rewriter import Rewriter
from a2atap.store.write.recorder import Recorder

NEVER_SENT = "held at a breakpoint, and never sent"


class BreakpointMiddleware:
    def __init__(
        self, registry: BreakpointRegistry, rewriter: Rewriter, classify: ClassifyMiddleware, store: Recorder
    ) -> None:
        self._registry, self._rewriter, self._classify, self._store = registry, rewriter, classify, store

    async def hold_request(self, call: CallContext, next_handler: Handler) -> Response:
        context = self._match(Stage.REQUEST, self._classify.preview(call)) if self._registry.is_active else None
        if context is None:
            return await next_handler(call)
        try:
            decision = await call.departure.unless_left(
                self._registry.hold(context, partial(self._redacted, CallViewer(context).request))
            )
        except asyncio.CancelledError:  # the plain server's way to say that the client has left
            await self._classify(call, _record_unsent)
            raise
        if decision is None:
            return await self._classify(call, _record_unsent)
        call.recorder.mark_held()
        if decision.body is not None:
            call.recorder.original_request = call.request
            call = with_edited_request(call, decision.body, context.a2a_request.grpc)
        return await next_handler(replace(call, fault=decision.fault, is_released=decision.releases_call))

    async def hold_reply(self, call: CallContext, next_handler: Handler) -> Response:
        may_hold = self._registry.is_active and call.recorder.is_recording and not call.is_released
        if (context := self._match(Stage.REPLY, call) if may_hold else None) is None:
            return await next_handler(call)
        reply = HeldReply(call, context, self._registry, self._rewriter, self._redacted)
        response = await call.departure.unless_left(reply.respond(as_stream(await next_handler(call))))
        return as_stream([EndReason.CLIENT_CLOSED]) if response is None else response

    def _match(self, stage: Stage, call: CallContext) -> RewriteContext | None:
        a2a_request = call.a2a_request
        if a2a_request is None or (a2a_request.grpc and not protos.are_installed(a2a_request.grpc.version)):
            return None
        tap = str(call.tap or call.origin)
        context = self._rewriter.context_of(call.peer, call.request, a2a_request, tap, call.identity)
        return context if self._registry.holds(stage, context) else None

    def _redacted(self, view: Callable[[Redactor], Editable]) -> Awaitable[Editable]:
        return asyncio.wrap_future(self._store.with_redactor(view))


async def _record_unsent(call: CallContext) -> Response:
    call.recorder.mark(rewritten=NEVER_SENT)
    call.recorder.mark_held()
    call.recorder.close(EndReason.CLIENT_CLOSED, "Client disconnected.")
    return as_stream([EndReason.CLIENT_CLOSED])
