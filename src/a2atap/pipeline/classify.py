"""The middleware that decodes a request, finds out whether it is A2A, and starts its recording if it is."""

from collections.abc import Callable
from dataclasses import replace

from a2atap.http import hop_by_hop
from a2atap.http.headers import CONDITIONS, has_header, without
from a2atap.model.response_stream import Response
from a2atap.pipeline.context import CallContext
from a2atap.pipeline.handler import Handler
from a2atap.pipeline.results import RunResults
from a2atap.protocol import operations as op
from a2atap.protocol.decode.requests import A2ARequest, decode_request
from a2atap.protocol.grpc import protos
from a2atap.protocol.routing.classifier import Classification
from a2atap.protocol.routing.peer_resolver import PeerResolver


class ClassifyMiddleware:
    def __init__(self, resolver: PeerResolver, results: RunResults, warn_once: Callable[[str], None]) -> None:
        self._resolver, self._results, self._warn_once = resolver, results, warn_once
        self._options = results.options

    async def __call__(self, call: CallContext, next_handler: Handler) -> Response:
        a2a_request = decode_request(call.request, call.endpoints.tenants)
        classification = call.endpoints.judge(call.request, a2a_request)
        if classification is Classification.OTHER:
            call.recorder.skip(call)
            return await next_handler(call)
        peer = call.peer if call.listener else self._resolver.peer_for(call.request, a2a_request)
        call = replace(call, peer=peer, a2a_request=a2a_request)
        call.recorder.when_recording(lambda _: self._learn(call, a2a_request))
        if classification is Classification.ASK_THE_REPLY:
            call.recorder.defer(call)
            return await next_handler(call)
        call.recorder.begin(call)
        if a2a_request.grpc and not protos.are_installed():
            self._warn_once(f"gRPC calls pass, but their messages can't be read, and are not stored. {protos.CURE}")
        return await next_handler(self._kept_on_the_tap(call, a2a_request))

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
