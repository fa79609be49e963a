"""Records one call. It is shown each step of the response, by the record middleware or by a relaying server."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from a2atap.http.framing import says_event_stream
from a2atap.http.headers import for_new_body, has_header
from a2atap.http.raw_request import HTTP2, RawRequest, has_length_within_limit
from a2atap.model.response_stream import ResponseHead
from a2atap.model.traffic import CallKind, ClientConnection, EndReason, Frame, FrameKind, RecordedResponse
from a2atap.pipeline.card_urls import CardUrlRewriter, is_redirect
from a2atap.pipeline.context import CallContext
from a2atap.pipeline.record.deferred_capture import DeferredCapture
from a2atap.pipeline.record.flush_barrier import FlushBarrier
from a2atap.pipeline.record.other_traffic import BodyWatcher, OtherTraffic
from a2atap.pipeline.results import RunResults
from a2atap.pipeline.webhooks import WebhookSwapper
from a2atap.protocol import operations as op
from a2atap.protocol.mcp.recognize import may_open_mcp_stream
from a2atap.protocol.mcp.sse_transport import EndpointRewriter
from a2atap.store.write.recorder import CallWriter, Recorder

_BUFFERED_CAPTURED_BYTES = 2**20


@dataclass(frozen=True)
class RunRecorder:
    """What the recorders of all of a run's calls share."""

    store: Recorder
    barrier: FlushBarrier
    other_traffic: OtherTraffic
    card_urls: CardUrlRewriter
    webhooks: WebhookSwapper | None
    results: RunResults
    open_calls: set["CallRecorder"] = field(default_factory=set)

    async def until_saved(self) -> None:
        """Waits for a commit of everything so far, unless the disk is stuck."""
        if not self.store.is_stalled:
            await self.barrier.until_saved()


class CallRecorder:
    """Takes a request (`begin`, `defer` or `skip`), a response (`on_...`), and the call's end (`finish` or `close`).

    It also makes the few changes to a response that keep a client on the tap, and records the peer's original.
    """

    def __init__(self, run: RunRecorder) -> None:
        self._run = run
        self._call: CallContext
        self.writer: CallWriter | None = None
        """Set from when the call is known to be recorded until it ends."""
        self.original: RecordedResponse | None = None
        """What the peer has sent so far, where the client is getting something else. Not redacted."""
        self.network_error: str | None = None
        self._deferred: DeferredCapture | None = None
        self._other_peer = ""
        self._on_recording: list[Callable[[CallWriter], None]] = []
        self._caller_lookup: asyncio.Event | None = None
        self._buffered: tuple[ResponseHead, ResponseHead] | None = None
        """The peer's head and the client's, while the body is being buffered."""
        self._sink: Callable[[bytes], None] | None = None
        self._watcher: BodyWatcher | None = None
        self._restores_webhooks = False
        self._mcp_endpoint: EndpointRewriter | None = None

    @property
    def is_recording(self) -> bool:
        return self.writer is not None

    @property
    def is_deferred(self) -> bool:
        return self._deferred is not None

    @property
    def is_buffering(self) -> bool:
        """Whether the client gets nothing until the whole body has been given to `on_body`."""
        return self._buffered is not None

    @property
    def reads_chunks(self) -> bool:
        return bool(self._sink or self._watcher)

    def open(self, call: CallContext) -> None:
        self._call = call
        self._run.open_calls.add(self)

    def skip(self, call: CallContext) -> None:
        """Leaves a call out of the recording, but learns its secrets."""
        self._run.other_traffic.request_head(call.request.headers, call.request.url)
        self._run.other_traffic.body(call.request.headers, call.raw.body)

    def defer(self, call: CallContext, deferred: DeferredCapture, other_peer: str) -> None:
        """Records a call only if its response, or `confirm`, shows it to be of a kind that is stored.

        `other_peer` is the peer's name if the call turns out not to be A2A.
        """
        self._call, self._deferred, self._other_peer = call, deferred, other_peer
        self._run.other_traffic.request_head(call.request.headers, call.request.url)

    def confirm(self) -> None:
        """Starts recording a deferred call as what its request suggested."""
        if self._deferred and self._call.kind:
            self._resolve(self._call.kind)

    def begin(self, call: CallContext) -> None:
        self._call, store, connection = call, self._run.store, call.connection
        client = None
        if connection:
            client = ClientConnection(connection.id, *connection.client, call.identity, connection.opened_at)
        kind = call.kind or CallKind.A2A
        self.writer = writer = store.begin(call.peer, call.at, call.request, call.endpoints.tenants, client, kind)
        writer.http_versions(*_http_versions(call.raw, None))
        needs_caller = call.a2a_request is None or call.a2a_request.method in op.SENDS
        if needs_caller and connection and not (connection.is_looked_up or store.is_stalled):
            connection.is_looked_up = True
            self._caller_lookup = self._run.barrier.request()
        if kind is not CallKind.A2A:
            self._run.results.called_peers.add(call.peer)
            return
        for callback in self._on_recording:
            callback(writer)

    def when_recording(self, callback: Callable[[CallWriter], None]) -> None:
        """Calls `callback` once the call is being recorded as A2A, which for a deferred call may be never."""
        if self.writer:
            callback(self.writer)
        else:
            self._on_recording.append(callback)

    def mark(self, *, replayed: bool = False, rewritten: str | None = None) -> None:
        """Notes that the tap made or changed the response. That confirms a deferred call."""
        self.confirm()
        if self.writer:
            self.writer.mark(replayed=replayed, rewritten=rewritten)

    async def on_head(self, head: ResponseHead) -> ResponseHead:
        """Takes the response's head, and returns the one for the client. Afterwards, see `is_buffering`."""
        if self.writer:
            self.writer.http_versions(*_http_versions(self._call.raw, head))
        for_client = head
        if is_redirect(head):
            is_a2a = self.is_recording and self._call.kind is CallKind.A2A
            for_client = await self._run.card_urls.redirect(self._call, head, is_recorded=is_a2a)
        if self._may_name_mcp_endpoint(head):
            self._mcp_endpoint = EndpointRewriter(self._call.origin)
        if not (self.writer or self._deferred):
            self._watcher = self._run.other_traffic.watch(head.headers)
        elif self._must_buffer(head):
            self._buffered = head, for_client
        else:
            self._start_streaming(head)
        if self._caller_lookup:  # a client may close at the first event, and a closed socket has no process
            await self._caller_lookup.wait()
        return for_client

    def stop_buffering(self) -> None:
        """Switches to `on_chunk`, for a body that has outgrown the limit."""
        if self._buffered:
            (head, _), self._buffered = self._buffered, None
            self._start_streaming(head)

    def on_chunk(self, chunk: bytes) -> bytes:
        """Takes a chunk of a body that is not being buffered, and returns the one for the client."""
        if self._restores_webhooks and self._run.webhooks:
            chunk = self._run.webhooks.swapped_back_in_stream(chunk)
        if self._mcp_endpoint:
            chunk = self._mcp_endpoint.feed(chunk)
        if chunk and self._sink:
            self._sink(chunk)
            if self._deferred and self._deferred.decides_early and (kind := self._deferred.kind()):
                self._resolve_streamed(kind)
        elif self._watcher:
            self._watcher.feed(chunk)
        return chunk

    async def on_body(self, body: bytes) -> tuple[ResponseHead, bytes]:
        """Takes the whole of a buffered body, and returns the head and the body for the client."""
        assert self._buffered
        (head, for_client), self._buffered = self._buffered, None
        if self._deferred:
            self._deferred.head(head.status, head.headers)
            self._deferred.data(body)
            self._resolve(self._deferred.kind() or CallKind.HTTP)
        call, delivered = self._call, body
        if not (writer := self.writer):
            return for_client, body
        try:
            # The recording is as if the peer had been given the client's own webhook.
            if restored := self._with_webhooks_restored(head, body):
                body = delivered = restored
                head, for_client = (
                    replace(each, headers=for_new_body(each.headers, body)) for each in (head, for_client)
                )
            if self._asks_for_a_card and head.status < 300:
                for_client, delivered = await self._run.card_urls.card(call, for_client, body)
        finally:
            if not self.original and (for_client, delivered) != (head, body):
                self.original = RecordedResponse(now := time.time(), head.status, head.headers, [Frame(now, body)])
            self._record_original(writer)
            writer.head(for_client.status, for_client.headers)
            writer.data(delivered)
        return for_client, delivered

    def on_trailers(self, trailers: Frame) -> None:
        if self.writer:
            self.writer.data(trailers.data, FrameKind.TRAILERS)

    async def finish(self, ended: EndReason = EndReason.OK, reason: str | None = None) -> None:
        """Ends a call that gets its whole answer, and waits for the commit: an answered call must survive kill -9."""
        if self._watcher:
            self._watcher.close()
        if self._deferred:
            self._resolve_streamed(self._deferred.kind() or CallKind.HTTP)
        if not (writer := self.writer):
            self._run.results.other_requests += 1
        self._end(ended, reason)
        if writer and not writer.is_incomplete:
            await self._run.until_saved()
        self._run.open_calls.discard(self)

    def close(self, ended: EndReason, reason: str | None = None) -> None:
        """Ends a call that broke off. It does nothing if the call has ended already."""
        if self._deferred:
            self._resolve_streamed(CallKind.HTTP)
        if self.writer and self._buffered:
            self.writer.head(self._buffered[0].status, self._buffered[0].headers)
        self._end(ended, reason)
        self._run.open_calls.discard(self)

    def abandon(self) -> None:
        """Stops recording without ending the call, so that a shutdown is blamed on neither the client nor the peer."""
        self.writer = self._deferred = self._sink = None

    def _resolve(self, kind: CallKind) -> None:
        self._deferred = self._sink = None
        if kind is CallKind.A2A:
            self.begin(self._call)
        elif kind in self._run.results.options.capture:
            self.begin(replace(self._call, peer=self._other_peer, kind=kind, a2a_request=None))

    def _resolve_streamed(self, kind: CallKind) -> None:
        """Like `_resolve`, and records what has passed of the response so far."""
        assert self._deferred
        head, body = self._deferred.response_head, bytes(self._deferred.body)
        self._resolve(kind)
        if self.writer and head:
            self._start_streaming(head)
            self.writer.data(body)

    def _end(self, ended: EndReason, reason: str | None) -> None:
        if self.writer:
            self._record_original(self.writer)
            self.writer.end(ended, reason)
        self.abandon()

    def _start_streaming(self, head: ResponseHead) -> None:
        if sink := self.writer or self._deferred:
            sink.head(head.status, head.headers)
            self._sink = sink.data
        has_room = says_event_stream(head.headers) and not has_header(head.headers, "content-length")
        self._restores_webhooks = has_room and self._has_swapped_webhooks and self._call.kind is CallKind.A2A

    def _must_buffer(self, head: ResponseHead) -> bool:
        """Buffers a response whose last byte would complete it, and one in which a URL may have to change."""
        if says_event_stream(head.headers):
            return False
        if self._call.kind is not CallKind.A2A:  # it may be a download, or a stream that isn't labelled as one
            return is_redirect(head) or has_length_within_limit(head.headers, _BUFFERED_CAPTURED_BYTES)
        if has_length_within_limit(head.headers) or self._asks_for_a_card or is_redirect(head):
            return True
        return not self._asks_for_a_stream and (
            self._has_swapped_webhooks or (self.is_recording and _ends_with_its_connection(head))
        )

    def _may_name_mcp_endpoint(self, head: ResponseHead) -> bool:
        """Whether the response may tell an MCP client to go around the listener, and can be edited on its way."""
        call = self._call
        if not (call.listener and (self._deferred or call.kind is CallKind.MCP) and may_open_mcp_stream(call.request)):
            return False
        is_fixed = has_header(head.headers, "content-length") or has_header(head.headers, "content-encoding")
        return says_event_stream(head.headers) and not is_fixed

    @property
    def _asks_for_a_card(self) -> bool:
        return self._call.a2a_request is not None and self._call.a2a_request.method in op.CARDS

    @property
    def _asks_for_a_stream(self) -> bool:
        return self._call.a2a_request is not None and self._call.a2a_request.method in op.STREAMS

    @property
    def _has_swapped_webhooks(self) -> bool:
        return self._run.webhooks is not None and self._run.webhooks.are_in_use

    def _with_webhooks_restored(self, head: ResponseHead | RecordedResponse, body: bytes) -> bytes | None:
        webhooks, a2a_request = self._run.webhooks, self._call.a2a_request
        if webhooks and webhooks.are_in_use and a2a_request:
            return webhooks.swapped_back(a2a_request, head.headers, body)
        return None

    def _record_original(self, writer: CallWriter) -> None:
        if (original := self.original) is None:
            return
        self.original, frames, headers = None, list(original.frames), original.headers
        if self._has_swapped_webhooks and not self._asks_for_a_stream:
            body = b"".join(frame.data for frame in frames if frame.form is FrameKind.BODY)
            if restored := self._with_webhooks_restored(original, body):
                frames = [Frame(original.at, restored), *(each for each in frames if each.form is not FrameKind.BODY)]
                headers = for_new_body(headers, restored)
        writer.original(replace(original, headers=headers, frames=frames))


def _ends_with_its_connection(head: ResponseHead) -> bool:
    """Whether only a closed connection ends the response. If the tap were killed, a cut one would look complete."""
    is_framed = has_header(head.headers, "transfer-encoding") or has_header(head.headers, "content-length")
    return not (is_framed or head.http_version == HTTP2)


def _http_versions(request: RawRequest, head: ResponseHead | None) -> tuple[str, str | None]:
    """Returns the HTTP versions of the request and the response as the client sees them, after any conversion."""
    if request.is_http2:
        return "HTTP/2", "HTTP/2" if head else None
    if head is None:
        return request.http_version, None
    return request.http_version, "HTTP/1.1" if head.http_version in (None, HTTP2) else head.http_version
