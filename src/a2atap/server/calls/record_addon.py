"""The recording addon. It lets all traffic through, and gives the A2A calls to the recorder."""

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
from a2atap.server.calls.card_urls import CardUrlRewriter, remove_conditional_headers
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
        self._flush_barrier = FlushBarrier(recorder)
        self.until_saved = self._flush_barrier.until_saved
        self._looked_up: WeakSet[connection.Client] = WeakSet()
        self._listeners = listeners
        self._resolver = resolver
        self._warn_once = warn_once
        self._card_urls = CardUrlRewriter(listeners, warn_once)
        self._keep_card = keep_card
        self._webhooks = webhooks
        self._enforces_policy = enforces_policy
        self._contexts: dict[str, CallContext] = {}
        self.other_requests = 0
        """The number of requests that passed and were not A2A."""
        self.called_peers: set[str] = set()
        """The peers that got an A2A call other than a request for their card."""

    @property
    def is_busy(self) -> bool:
        return bool(self._contexts)

    def context_of(self, flow: http.HTTPFlow) -> CallContext | None:
        return self._contexts.get(flow.id)

    def abandon_flows(self) -> None:
        """Forgets the open calls at shutdown, so that their end is blamed on neither the client nor the peer."""
        self._contexts.clear()

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        if flows.is_marked(flow, flows.FlowFlag.OURS):
            return
        if listener := self._listeners.at_port(flow.client_conn.sockname[1]):
            peer, origin = listener.peer, listener.origin._replace(scheme=request.scheme)
            context = CallContext(peer.name, origin, peer.endpoints, listener, flows.reached_at(flow))
            request.host_header = listener.origin.authority
        else:
            origin = Origin(request.scheme, request.host.lower(), request.port)
            context = CallContext(host_port(origin.host, origin.port), origin, self._resolver.endpoints_at(origin))
        self._contexts[flow.id] = context
        if not flows.might_be_a2a(request, context.endpoints):
            request.stream = self._other_traffic.stream(flows.headers_of(request))
        if hop_by_hop.has_any(request.headers):
            context.sent_headers = flows.headers_of(request)
            hop_by_hop.strip_request(request.headers, allow_upgrade=not self._forbids_upgrade(request, context))

    def request(self, flow: http.HTTPFlow) -> None:
        context = self._contexts.get(flow.id)
        if context is None:
            return
        if flow.request.stream:
            self._other_traffic.request_head(flows.headers_of(flow.request), flows.url_of(flow.request, context.origin))
            return
        request = flows.request_of(flow, context.origin, context.sent_headers)
        endpoints = context.endpoints
        a2a_request = decode_request(request, endpoints.tenants)
        classification = endpoints.judge(request, a2a_request)
        context.request = request
        if classification in (Classification.OTHER, Classification.ASK_THE_REPLY):
            self._other_traffic.request_head(request.headers, request.url)
        if classification is Classification.OTHER:
            self._other_traffic.body(request.headers, flow.request.raw_content or b"")
            return
        context.a2a_request = a2a_request
        if context.listener is None:
            context.peer = self._resolver.peer_for(request, a2a_request)
        begin = partial(self._begin, flow, context, request, a2a_request)
        if classification is Classification.ASK_THE_REPLY:
            context.deferred = DeferredCapture(a2a_request, begin)
            return
        context.writer = begin()
        may_upgrade = request.verb == "GET" and not self._enforces_policy  # a WebSocket opens with a GET
        if context.sent_headers and not may_upgrade:
            hop_by_hop.strip_request(flow.request.headers, allow_upgrade=False)
        if a2a_request.method in op.CARDS and context.listener and not self._keep_card:
            remove_conditional_headers(flow.request)
        if a2a_request.grpc and not protos.are_installed():
            self._warn_once(f"gRPC calls pass, but their messages can't be read, and are not stored. {protos.CURE}")
        if self._webhooks:
            self._webhooks.swap(flow.request, context.peer, request, a2a_request)

    async def responseheaders(self, flow: http.HTTPFlow) -> None:
        context, response = self._contexts.get(flow.id), flow.response
        if context is None or response is None:
            return
        if context.sent_headers and hop_by_hop.is_declined_upgrade(flow.request, response):
            self._warn_once(f"{context.origin} switched to a protocol that the tap did not offer, and was cut off.")
            flow.kill()
            return
        status, headers = response.status_code, flows.headers_of(response)
        if context.writer:
            context.writer.http_versions(*flows.http_versions(flow))
        sink = context.writer or context.deferred
        if sink is None or context.a2a_request is None or context.unreachable:
            response.stream = self._other_traffic.stream(headers)
        elif response.raw_content is not None or flows.has_known_end(response, headers):
            context.head = status, headers  # held, so that it is on disk before the client has all of it
        elif self._must_buffer(context.a2a_request, response, headers, is_confirmed=sink is context.writer):
            context.head = status, headers
            flows.on_overflow(flow, partial(self._stream, context, sink, response, status, headers))
        else:
            self._stream(context, sink, response, status, headers)
        if _is_redirect(response):
            await self._handle_redirect(context, response)
        if context.caller_lookup:  # a client may close at the first event, and a closed socket has no process
            await context.caller_lookup.wait()

    def _stream(
        self,
        context: CallContext,
        sink: CallWriter | DeferredCapture,
        response: http.Response,
        status: int,
        headers: Headers,
    ) -> None:
        context.head = None
        sink.head(status, headers)
        response.stream = copy = partial(_copy_to, sink.data)
        if (
            (webhooks := self._active_webhooks)
            and says_event_stream(headers)
            and "content-length" not in response.headers
        ):
            response.stream = lambda chunk: copy(webhooks.swapped_back_in_stream(chunk))

    async def response(self, flow: http.HTTPFlow) -> None:
        context, response = self._contexts.get(flow.id), flow.response
        if context is None or response is None:
            return
        try:
            if context.deferred:
                context.writer = context.deferred.resolve(context.head, response.raw_content or b"")
            if context.writer and context.head:
                await self._record_buffered_reply(context, context.writer, context.head, response)
            if context.writer and response.trailers:
                context.writer.data(trailers.as_frame(flows.pairs_in(response.trailers), 0).data, FrameKind.TRAILERS)
        finally:
            if context.writer:
                self._record_original(context, context.writer)
                await self._end_once_saved(context.writer, context.unreachable)
            self.other_requests += context.writer is None
            self._contexts.pop(flow.id, None)

    def error(self, flow: http.HTTPFlow) -> None:
        if (context := self._contexts.pop(flow.id, None)) is None:
            return
        ended, reason = flows.failure_of(flow)
        if context.writer:
            if context.head:
                context.writer.head(*context.head)
            self._record_original(context, context.writer)
            context.writer.end(ended, reason)
        elif ended is EndReason.UNREACHABLE and error_text.is_bad_certificate(reason):
            fix = "Trust its authority with --upstream-ca FILE, or leave it unopened with --ignore-host."
            self._warn_once(f"refused the certificate of {context.origin}: {reason.rstrip('.')}. {fix}")
        if http1.PAST_THE_LIMIT in reason:
            self._warn_once(f"closed a connection for {context.origin}: {reason}.")
        if ended is EndReason.PEER_CLOSED and flow.killable:
            flow.kill()  # or mitmproxy answers 502 in the name of a peer that hung up

    @property
    def _active_webhooks(self) -> WebhookSwapper | None:
        """The webhook swapper once it has issued a URL, which a reply may then contain. Until then, None."""
        return self._webhooks if self._webhooks and self._webhooks.are_in_use else None

    def _forbids_upgrade(self, request: http.Request, context: CallContext) -> bool:
        """A policy can't read an upgraded connection, so none is opened to where the peer takes messages."""
        endpoints = context.endpoints
        return self._enforces_policy and (
            endpoints.takes_messages_at(request.path) or flows.location_of(request, endpoints) is Location.ENDPOINT
        )

    def _begin(
        self, flow: http.HTTPFlow, context: CallContext, request: Request, a2a_request: A2ARequest
    ) -> CallWriter:
        if context.listener is None:
            self._resolver.learn_call(context.peer, request, a2a_request)
        if a2a_request.method not in op.CARDS:
            self.called_peers.add(context.peer)
        source = flow.client_conn
        client = ClientConnection(source.id, *source.peername[:2], context.identity, source.timestamp_start)
        writer = self._recorder.begin(
            context.peer, flow.request.timestamp_start, request, context.endpoints.tenants, client
        )
        writer.http_versions(*flows.http_versions(flow))
        if a2a_request.method in op.SENDS and source not in self._looked_up and not self._recorder.is_stalled:
            self._looked_up.add(source)
            context.caller_lookup = self._flush_barrier.request()
        if context.on_writer:
            context.on_writer(writer)
        return writer

    async def _handle_redirect(self, context: CallContext, redirect: http.Response) -> None:
        if context.request and context.a2a_request and context.a2a_request.method in op.CARDS:
            with suppress(ValueError):
                url = urljoin(context.request.url, redirect.headers["location"])
                context.endpoints.learn_card_moved(url)
                if context.listener is None and context.writer:
                    self._resolver.learn_card_moved(context.peer, url)
        if context.listener and context.tap:
            await self._card_urls.redirect(
                redirect, context.listener, context.tap, may_listen=context.writer is not None
            )

    def _must_buffer(
        self, a2a_request: A2ARequest, response: http.Response, headers: Headers, *, is_confirmed: bool
    ) -> bool:
        """Whether to buffer a reply of unknown length: to change a URL in it, or if a cut would look like its end."""
        if says_event_stream(headers):
            return False
        is_unary = a2a_request.method not in op.STREAMS
        if is_unary and (self._active_webhooks or (is_confirmed and flows.ends_with_its_connection(response))):
            return True
        return a2a_request.method in op.CARDS or _is_redirect(response)

    async def _record_buffered_reply(
        self, context: CallContext, writer: CallWriter, head: tuple[int, Headers], reply: http.Response
    ) -> None:
        a2a_request, body = context.a2a_request, reply.raw_content or b""
        assert a2a_request
        try:
            # The recording is as if the peer had been given the client's own webhook.
            if self._active_webhooks and (swapped := self._active_webhooks.swapped_back(a2a_request, head[1], body)):
                replace_body(reply, body := swapped)
                head = head[0], flows.headers_of(reply)
            if a2a_request.method in op.CARDS and reply.status_code < 300:
                await self._read_card(context, a2a_request, reply)
        finally:
            headers, delivered = flows.headers_of(reply), reply.raw_content or b""
            if not context.original and (headers, delivered) != (head[1], body):
                context.original = RecordedResponse(now := time.time(), *head, [Frame(now, body)])
            self._record_original(context, writer)
            writer.head(reply.status_code, headers)
            writer.data(delivered)

    async def _read_card(self, context: CallContext, a2a_request: A2ARequest, reply: http.Response) -> None:
        try:
            text, document = sole_document(a2a_request, flows.headers_of(reply), reply.raw_content or b"")
        except ValueError:
            return
        context.endpoints.learn_card(card := result_in(a2a_request, document))
        if context.listener is None:
            self._resolver.learn_card(context.peer, card)
        elif context.tap and not self._keep_card:
            await self._card_urls.card(reply, a2a_request, text, document, context.listener, context.tap)

    def _record_original(self, context: CallContext, writer: CallWriter) -> None:
        original, a2a_request = context.original, context.a2a_request
        context.original = None
        if original and a2a_request:
            frames = list(original.frames)
            if self._active_webhooks and a2a_request.method not in op.STREAMS:
                body = b"".join(frame.data for frame in frames if frame.form is FrameKind.BODY)
                if swapped := self._active_webhooks.swapped_back(a2a_request, original.headers, body):
                    frames = [
                        Frame(original.at, swapped),
                        *(each for each in frames if each.form is not FrameKind.BODY),
                    ]
                    original = replace(original, headers=without_framing(original.headers))
            writer.original(replace(original, frames=frames))

    async def _end_once_saved(self, writer: CallWriter, unreachable: str | None) -> None:
        """Ends the call and, unless the disk is stuck, waits for the commit: an answered call must survive kill -9."""
        writer.end(EndReason.UNREACHABLE if unreachable else EndReason.OK, unreachable)
        if not (self._recorder.is_stalled or writer.is_incomplete):
            await self.until_saved()


def _is_redirect(response: http.Response) -> bool:
    return 300 <= response.status_code < 400 and "location" in response.headers


def _copy_to(sink: Callable[[bytes], None], chunk: bytes) -> bytes:
    if chunk:
        sink(chunk)
    return chunk
