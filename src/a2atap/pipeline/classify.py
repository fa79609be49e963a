"""The middleware that decodes a request, finds out its kind, and starts its recording if that kind is stored."""

from collections.abc import Callable
from dataclasses import replace

from a2atap.http import hop_by_hop
from a2atap.http.headers import CONDITIONS, has_header, without
from a2atap.model.response_stream import Response
from a2atap.model.traffic import CallKind
from a2atap.pipeline.context import CallContext
from a2atap.pipeline.handler import Handler
from a2atap.pipeline.record.deferred_capture import A2AOrHttp, McpOrHttp
from a2atap.pipeline.results import RunResults
from a2atap.pipeline.routing import Router, can_be_captured
from a2atap.protocol import operations as op
from a2atap.protocol.call_kinds import kind_of
from a2atap.protocol.decode.requests import A2ARequest, decode_request
from a2atap.protocol.grpc import protos
from a2atap.protocol.mcp.recognize import may_open_mcp_stream
from a2atap.protocol.routing.classifier import Classification
from a2atap.protocol.routing.peer_resolver import PeerResolver


class ClassifyMiddleware:
    def __init__(
        self, router: Router, resolver: PeerResolver, results: RunResults, warn_once: Callable[[str], None]
    ) -> None:
        self._resolver, self._results, self._warn_once = resolver, results, warn_once
        self._router, self._options = router, results.options

    async def __call__(self, call: CallContext, next_handler: Handler) -> Response:
        a2a_request = decode_request(call.request, call.endpoints.tenants)
        classification = call.endpoints.judge(call.request, a2a_request)
        if call.recorder.original_request:  # no edit takes a call out of the recording, or out of a policy's reach
            classification = Classification.A2A
        other = None
        if classification is not Classification.A2A:
            kind, is_certain = self._other_kind(call)
            other = replace(call, kind=kind)
            if classification is Classification.OTHER or is_certain or kind is CallKind.MCP:
                self._take_other(other, is_certain=is_certain)
                return await next_handler(other)
        call = self._as_a2a(call, a2a_request)
        call.recorder.when_recording(lambda _: self._learn(call, a2a_request))
        if other:
            call.recorder.defer(call, A2AOrHttp(other, a2a_request))
            return await next_handler(call)
        call.recorder.begin(call)
        if a2a_request.grpc and not protos.are_installed(a2a_request.grpc.version):
            self._warn_once(f"gRPC calls pass, but their messages can't be read, and are not stored. {protos.cure()}")
        return await next_handler(self._kept_on_the_tap(call, a2a_request))

    def preview(self, call: CallContext) -> CallContext:
        """Returns the call with its peer and decoded request if it is plainly A2A, and records nothing."""
        a2a_request = decode_request(call.request, call.endpoints.tenants)
        is_a2a = call.endpoints.judge(call.request, a2a_request) is Classification.A2A
        return self._as_a2a(call, a2a_request) if is_a2a else call

    def take_upload(self, call: CallContext) -> None:
        """Starts recording a call whose request has streamed to its server, if its kind is stored. It is not A2A."""
        self._take_other(replace(call, kind=kind_of(call.request)), is_certain=True)

    def _as_a2a(self, call: CallContext, a2a_request: A2ARequest) -> CallContext:
        peer = call.peer if call.listener else self._resolver.peer_for(call.request, a2a_request)
        return replace(call, peer=peer, a2a_request=a2a_request, kind=CallKind.A2A)

    def _other_kind(self, call: CallContext) -> tuple[CallKind | None, bool]:
        """Returns the kind of a call that is not plainly A2A, and False if its response may show another kind."""
        if not can_be_captured(call.raw):
            return None, False
        kind, replayer = kind_of(call.request), self._options.replayer
        if kind is not CallKind.HTTP or replayer is None:
            return kind, kind is not CallKind.HTTP
        if recorded := replayer.recorded_kind(call.request):
            return recorded, True
        if may_open_mcp_stream(call.request) and CallKind.MCP in self._options.live:
            return CallKind.MCP, False
        # A replayed kind must not reach a server, so there will be no real response to ask.
        stays = kind in replayer.replayed_kinds and not self._options.forwards_misses
        return kind, stays and self._router.owner_of(call) is None

    def _take_other(self, call: CallContext, *, is_certain: bool) -> None:
        capture = self._options.capture
        may_be_mcp = call.kind and not is_certain and may_open_mcp_stream(call.request)
        if may_be_mcp and not capture.isdisjoint((CallKind.MCP, CallKind.HTTP)):
            call.recorder.defer(call, McpOrHttp(call))
        elif call.kind in capture:
            call.recorder.begin(call)
        else:
            call.recorder.skip(call)
            if call.kind in (CallKind.MODEL, CallKind.MCP) and call.kind not in self._options.live:
                self._results.uncaptured[call.kind] += 1

    def _learn(self, call: CallContext, a2a_request: A2ARequest) -> None:
        if call.listener is None:
            self._resolver.learn_call(call.peer, call.request, a2a_request)
        if a2a_request.method not in op.CARDS:
            self._results.called_peers.add(call.peer)

    def _kept_on_the_tap(self, call: CallContext, a2a_request: A2ARequest) -> CallContext:
        """Removes the headers through which the client's later calls could go around the tap."""
        may_upgrade = call.raw.method == "GET" and not self._options.enforces  # a WebSocket opens with a GET
        if has_header(call.raw.headers, "upgrade") and not may_upgrade:
            call = call.forwarding(hop_by_hop.strip_request(call.raw.headers, allow_upgrade=False))
        if a2a_request.method in op.CARDS and call.listener and not self._options.keep_card:
            # A 304 would leave the client with a cached card whose URLs aren't this run's.
            call = call.forwarding(without(call.raw.headers, CONDITIONS))
        return call
