"""The middleware that applies rewrite rules. `a2atap.rewrite` has the rules and what they do."""

from collections.abc import Callable
from contextlib import aclosing

from a2atap.http import responses
from a2atap.http.headers import CONDITIONS, without
from a2atap.model.response_stream import Response, ResponseStream, as_stream
from a2atap.model.traffic import CallKind, RecordedResponse
from a2atap.pipeline.context import CallContext
from a2atap.pipeline.handler import Handler
from a2atap.pipeline.record.original import copying
from a2atap.pipeline.results import RunResults
from a2atap.pipeline.routing import Router
from a2atap.protocol import operations as op
from a2atap.protocol.grpc import protos
from a2atap.rewrite.rewriter import Interception, Rewriter


class RewriteMiddleware:
    def __init__(
        self, rewriter: Rewriter, router: Router, results: RunResults, warn_once: Callable[[str], None]
    ) -> None:
        self._rewriter, self._router, self._results, self._warn_once = rewriter, router, results, warn_once

    async def __call__(self, call: CallContext, next_handler: Handler) -> Response:
        owner = None if call.kind is CallKind.MODEL else self._router.owner_of(call)
        if self._rewriter.canaries.inspect(owner, call.request):
            return responses.text(200, "This link was a trap, set by a2atap.")
        if (interception := self._intercept(call)) is None:
            return await next_handler(call)
        if call.a2a_request is None or call.a2a_request.method != op.GET_CARD:
            self._results.answered_otherwise += 1
        call.recorder.mark(rewritten=interception.rule)
        forwarded = call.forwarding(without(call.raw.headers, CONDITIONS)) if interception.edits_body else call
        return interception.respond(lambda: _real_response(forwarded, next_handler))

    def _intercept(self, call: CallContext) -> Interception | None:
        if call.kind and call.kind is not CallKind.A2A:
            return self._rewriter.intercept_captured(call.kind, call.peer, call.request, call.identity)
        if not (call.a2a_request and call.recorder.is_recording):
            return None
        if call.a2a_request.grpc and not protos.are_installed(call.a2a_request.grpc.version):
            self._warn_once("gRPC calls are not rewritten, since their messages can't be read.")
            return None
        tap = str(call.tap or call.origin)
        return self._rewriter.intercept(call.peer, call.request, call.a2a_request, tap, call.identity, call.fault)


async def _real_response(call: CallContext, next_handler: Handler) -> ResponseStream:
    """Yields the response of the peer or the cassette, and keeps a copy to record beside the rewritten one."""

    def keep(original: RecordedResponse) -> None:
        call.recorder.original = original

    async with aclosing(copying(as_stream(await next_handler(call)), keep)) as parts:
        async for part in parts:
            yield part
