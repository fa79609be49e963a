"""The mitmproxy addon: lets everything through, and hands the A2A part of it to the recorder."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from urllib.parse import urljoin
from weakref import WeakSet

from mitmproxy import connection, http

from a2atap.http import trailers
from a2atap.http.framing import says_event_stream
from a2atap.model.response_stream import without_framing
from a2atap.model.traffic import ClientConnection, EndReason, Frame, FrameKind, Headers, RecordedResponse, Request
from a2atap.protocol import operations as op
from a2atap.protocol.decode.framers import sole_document
from a2atap.protocol.decode.replies import result_in
from a2atap.protocol.decode.requests import A2ARequest, decode_request
from a2atap.protocol.grpc import protos
from a2atap.protocol.routing.card_endpoints import Location
from a2atap.protocol.routing.classifier import Classification
from a2atap.protocol.routing.peer_resolver import PeerResolver
from a2atap.server.calls.card_urls import CardUrlRewriter, ask_afresh
from a2atap.server.calls.context import CallContext
from a2atap.server.calls.deferred_capture import DeferredCapture
from a2atap.server.calls.flush_barrier import FlushBarrier
from a2atap.server.calls.other_traffic import OtherTraffic, SecretLearner
from a2atap.server.calls.webhooks import WebhookSwapper, replace_body
from a2atap.server.mitm import flows, hop_by_hop
from a2atap.server.mitm.listeners import Listeners
from a2atap.server.mitm.patches import error_text, http1
from a2atap.store.write.recorder import CallWriter, Recorder
from a2atap.util.urls import Origin, host_port


class RecordAddon:
    def __init__(
        self,
        recorder: Recorder,
        listeners: Listeners,
        resolver: PeerResolver,
        warn_once: Callable[[str], None],
        *,
        keep_card: bool = False,
        webhooks: WebhookSwapper | None = None,
        enforces_policy: bool = False,
        secret_learners: Sequence[SecretLearner] = (),
    ) -> None:
        self._recorder = recorder
        self._other_traffic = OtherTraffic(recorder, *secret_learners)
        self._commits = FlushBarrier(recorder)
        self.until_saved = self._commits.until_saved
        self._looked_up: WeakSet[connection.Client] = WeakSet()
        self._listeners = listeners
        self._resolver = resolver
        self._warn_once = warn_once
        self._rerouter = CardUrlRewriter(listeners, warn_once)
        self._keep_card = keep_card
        self._webhooks = webhooks
        self._enforces_policy = enforces_policy
        self._call_contexts: dict[str, CallContext] = {}
        self.other_requests = 0
        """How many passed that were not A2A."""
        self.called_peers: set[str] = set()
        """Those that got an A2A call, other than a request for a card."""

    @property
    def is_busy(self) -> bool:
        return bool(self._call_contexts)

    def context_of(self, flow: http.HTTPFlow) -> CallContext | None:
        return self._call_contexts.get(flow.id)

    def abandon_flows(self) -> None:
        """The connections are about to be torn down, which is neither the client's doing nor the peer's."""
        self._call_contexts.clear()

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        if flows.is_marked(flow, flows.FlowFlag.OURS):
            return
        if listener := self._listeners.at_port(flow.client_conn.sockname[1]):
            remote, origin = listener.remote, listener.origin._replace(scheme=request.scheme)
            call_context = CallContext(remote.name, origin, remote.endpoints, listener, flows.reached_at(flow))
            request.host_header = listener.origin.authority
        else:
            origin = Origin(request.scheme, request.host.lower(), request.port)
            call_context = CallContext(host_port(origin.host, origin.port), origin, self._resolver.endpoints_at(origin))
        self._call_contexts[flow.id] = call_context
        if not flows.might_be_a2a(request, call_context.endpoints):
            request.stream = self._other_traffic.stream(flows.headers_of(request))
        if hop_by_hop.has_any(request.headers):
            call_context.sent_headers = flows.headers_of(request)
            hop_by_hop.strip_request(request.headers, allow_upgrade=not self._forbids_upgrade(request, call_context))

    def request(self, flow: http.HTTPFlow) -> None:
        call_context = self._call_contexts.get(flow.id)
        if call_context is None:
            return
        if flow.request.stream:
            self._other_traffic.request_head(
                flows.headers_of(flow.request), flows.url_of(flow.request, call_context.origin)
            )
            return
        request, endpoints = (
            flows.request_of(flow, call_context.origin, call_context.sent_headers),
            call_context.endpoints,
        )
        a2a_request = decode_request(request, endpoints.tenants)
        verdict = endpoints.judge(request, a2a_request)
        call_context.request = request
        if verdict in (Classification.OTHER, Classification.ASK_THE_REPLY):
            self._other_traffic.request_head(request.headers, request.url)
        if verdict is Classification.OTHER:
            self._other_traffic.body(request.headers, flow.request.raw_content or b"")
            return
        call_context.a2a_request = a2a_request
        if call_context.listener is None:
            call_context.peer = self._resolver.peer_for(request, a2a_request)
        begin = partial(self._begin, flow, call_context, request, a2a_request)
        if verdict is Classification.ASK_THE_REPLY:
            call_context.deferred = DeferredCapture(a2a_request, begin)
            return
        call_context.call_writer = begin()
        if call_context.sent_headers and (
            request.verb != "GET" or self._enforces_policy
        ):  # a WebSocket opens with a GET
            hop_by_hop.strip_request(flow.request.headers, allow_upgrade=False)
        if a2a_request.method in op.CARDS and call_context.listener and not self._keep_card:
            ask_afresh(flow.request)
        if a2a_request.grpc and not protos.are_installed():
            self._warn_once(f"gRPC calls pass, but their messages can't be read, and are not stored. {protos.CURE}")
        if self._webhooks:
            self._webhooks.swap(flow.request, call_context.peer, request, a2a_request)

    async def responseheaders(self, flow: http.HTTPFlow) -> None:
        call_context, response = self._call_contexts.get(flow.id), flow.response
        if call_context is None or response is None:
            return
        if call_context.sent_headers and hop_by_hop.is_declined_upgrade(flow.request, response):
            self._warn_once(
                f"{call_context.origin} switched to a protocol that the tap did not offer, and was cut off."
            )
            flow.kill()
            return
        status, headers = response.status_code, flows.headers_of(response)
        if call_context.call_writer:
            call_context.call_writer.http_versions(*flows.http_versions(flow))
        sink = call_context.call_writer or call_context.deferred
        if sink is None or call_context.a2a_request is None or call_context.unreachable:
            response.stream = self._other_traffic.stream(headers)
        elif response.raw_content is not None or flows.has_known_end(response, headers):
            call_context.head = status, headers  # held, so that it is on disk before the client has all of it
        elif self._must_hold(call_context.a2a_request, response, headers, is_sure=sink is call_context.call_writer):
            call_context.head = status, headers
            flows.on_overflow(flow, partial(self._stream, call_context, sink, response, status, headers))
        else:
            self._stream(call_context, sink, response, status, headers)
        if _is_redirect(response):
            await self._follow(call_context, response)
        if call_context.caller_lookup:  # a client may close at the first event, and a closed socket has no process
            await call_context.caller_lookup.wait()

    def _stream(
        self,
        call_context: CallContext,
        sink: CallWriter | DeferredCapture,
        response: http.Response,
        status: int,
        headers: Headers,
    ) -> None:
        call_context.head = None
        sink.head(status, headers)
        response.stream = copy = partial(_copy_to, sink.data)
        if (issued := self._issued) and says_event_stream(headers) and "content-length" not in response.headers:
            response.stream = lambda chunk: copy(issued.swapped_back_in_stream(chunk))

    async def response(self, flow: http.HTTPFlow) -> None:
        call_context, response = self._call_contexts.get(flow.id), flow.response
        if call_context is None or response is None:
            return
        try:
            if call_context.deferred:
                call_context.call_writer = call_context.deferred.verdict(call_context.head, response.raw_content or b"")
            if call_context.call_writer and call_context.head:
                await self._take_whole(call_context, call_context.call_writer, call_context.head, response)
            if call_context.call_writer and response.trailers:
                call_context.call_writer.data(
                    trailers.as_frame(flows.pairs_in(response.trailers), 0).data, FrameKind.TRAILERS
                )
        finally:
            if call_context.call_writer:
                self._hand_over_original(call_context, call_context.call_writer)
                await self._end_once_saved(call_context.call_writer, call_context.unreachable)
            self.other_requests += call_context.call_writer is None
            self._call_contexts.pop(flow.id, None)

    def error(self, flow: http.HTTPFlow) -> None:
        if (call_context := self._call_contexts.pop(flow.id, None)) is None:
            return
        ended, reason = flows.how_it_broke(flow)
        if call_context.call_writer:
            if call_context.head:
                call_context.call_writer.head(*call_context.head)
            self._hand_over_original(call_context, call_context.call_writer)
            call_context.call_writer.end(ended, reason)
        elif ended is EndReason.UNREACHABLE and error_text.is_bad_certificate(reason):
            cure = "Trust its authority with --upstream-ca FILE, or leave it unopened with --ignore-host."
            self._warn_once(f"refused the certificate of {call_context.origin}: {reason.rstrip('.')}. {cure}")
        if http1.PAST_THE_LIMIT in reason:
            self._warn_once(f"closed a connection for {call_context.origin}: {reason}.")
        if ended is EndReason.PEER_CLOSED and flow.killable:
            flow.kill()  # or mitmproxy answers 502 in the name of a peer that hung up

    @property
    def _issued(self) -> WebhookSwapper | None:
        """If a reply may have one of the tap's own webhook URLs in it."""
        return self._webhooks if self._webhooks and self._webhooks.are_in_use else None

    def _forbids_upgrade(self, request: http.Request, call_context: CallContext) -> bool:
        """A policy can't read an upgraded connection, so none is opened to where the peer takes messages."""
        endpoints = call_context.endpoints
        return self._enforces_policy and (
            endpoints.takes_messages_at(request.path) or flows.location_of(request, endpoints) is Location.ENDPOINT
        )

    def _begin(
        self, flow: http.HTTPFlow, call_context: CallContext, request: Request, a2a_request: A2ARequest
    ) -> CallWriter:
        if call_context.listener is None:
            self._resolver.learn_call(call_context.peer, request, a2a_request)
        if a2a_request.method not in op.CARDS:
            self.called_peers.add(call_context.peer)
        source = flow.client_conn
        client = ClientConnection(source.id, *source.peername[:2], call_context.identity, source.timestamp_start)
        call_writer = self._recorder.begin(
            call_context.peer, flow.request.timestamp_start, request, call_context.endpoints.tenants, client
        )
        call_writer.http_versions(*flows.http_versions(flow))
        if a2a_request.method in op.SENDS and source not in self._looked_up and not self._recorder.is_stalled:
            self._looked_up.add(source)
            call_context.caller_lookup = self._commits.request()
        if call_context.on_call_writer:
            call_context.on_call_writer(call_writer)
        return call_writer

    async def _follow(self, call_context: CallContext, redirect: http.Response) -> None:
        if call_context.request and call_context.a2a_request and call_context.a2a_request.method in op.CARDS:
            with suppress(ValueError):
                call_context.endpoints.learn_card_moved(
                    url := urljoin(call_context.request.url, redirect.headers["location"])
                )
                if call_context.listener is None and call_context.call_writer:
                    self._resolver.learn_card_moved(call_context.peer, url)
        if call_context.listener and call_context.tap:
            await self._rerouter.redirect(
                redirect, call_context.listener, call_context.tap, may_listen=call_context.call_writer is not None
            )

    def _must_hold(self, a2a_request: A2ARequest, response: http.Response, headers: Headers, *, is_sure: bool) -> bool:
        """One of unknown length is held only to change a URL in it, or if a kill would look like its end."""
        if says_event_stream(headers):
            return False
        is_unary = a2a_request.method not in op.STREAMS
        if is_unary and (self._issued or (is_sure and flows.ends_with_its_connection(response))):
            return True
        return a2a_request.method in op.CARDS or _is_redirect(response)

    async def _take_whole(
        self, call_context: CallContext, call_writer: CallWriter, head: tuple[int, Headers], reply: http.Response
    ) -> None:
        a2a_request, body = call_context.a2a_request, reply.raw_content or b""
        assert a2a_request
        try:
            # The recording is as if the peer had been given the client's own webhook.
            if self._issued and (swapped := self._issued.swapped_back(a2a_request, head[1], body)):
                replace_body(reply, body := swapped)
                head = head[0], flows.headers_of(reply)
            if a2a_request.method in op.CARDS and reply.status_code < 300:
                await self._read_card(call_context, a2a_request, reply)
        finally:
            headers, delivered = flows.headers_of(reply), reply.raw_content or b""
            if not call_context.original and (headers, delivered) != (head[1], body):
                call_context.original = RecordedResponse(now := time.time(), *head, [Frame(now, body)])
            self._hand_over_original(call_context, call_writer)
            call_writer.head(reply.status_code, headers)
            call_writer.data(delivered)

    async def _read_card(self, call_context: CallContext, a2a_request: A2ARequest, reply: http.Response) -> None:
        try:
            text, document = sole_document(a2a_request, flows.headers_of(reply), reply.raw_content or b"")
        except ValueError:
            return
        call_context.endpoints.learn_card(card := result_in(a2a_request, document))
        if call_context.listener is None:
            self._resolver.learn_card(call_context.peer, card)
        elif call_context.tap and not self._keep_card:
            await self._rerouter.card(reply, a2a_request, text, document, call_context.listener, call_context.tap)

    def _hand_over_original(self, call_context: CallContext, call_writer: CallWriter) -> None:
        original, a2a_request, call_context.original = call_context.original, call_context.a2a_request, None
        if original and a2a_request:
            frames = list(original.frames)
            if self._issued and a2a_request.method not in op.STREAMS:
                body = b"".join(frame.data for frame in frames if frame.form is FrameKind.BODY)
                if swapped := self._issued.swapped_back(a2a_request, original.headers, body):
                    frames = [
                        Frame(original.at, swapped),
                        *(each for each in frames if each.form is not FrameKind.BODY),
                    ]
                    original = replace(original, headers=without_framing(original.headers))
            call_writer.original(replace(original, frames=frames))

    async def _end_once_saved(self, call_writer: CallWriter, unreachable: str | None) -> None:
        """So that a call that was answered survives even kill -9. A stuck disk must not stall traffic, though."""
        call_writer.end(EndReason.UNREACHABLE if unreachable else EndReason.OK, unreachable)
        if not (self._recorder.is_stalled or call_writer.is_incomplete):
            await self.until_saved()


def _is_redirect(response: http.Response) -> bool:
    return 300 <= response.status_code < 400 and "location" in response.headers


def _copy_to(sink: Callable[[bytes], None], chunk: bytes) -> bytes:
    if chunk:
        sink(chunk)
    return chunk
