"""Records one call. It is shown each step of the response, by the record middleware or by a relaying server."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from a2atap.http.framing import says_event_stream
from a2atap.http.headers import for_new_body, has_header
from a2atap.http.raw_request import HTTP2, RawRequest, has_length_within_limit
from a2atap.model.response_stream import ResponseHead
from a2atap.model.traffic import CallKind, ClientConnection, EndReason, Frame, FrameKind, RecordedResponse, Request
from a2atap.pipeline.context import CallContext
from a2atap.pipeline.record.deferred_capture import DeferredCapture
from a2atap.pipeline.record.flush_barrier import FlushBarrier
from a2atap.pipeline.record.other_traffic import BodyWatcher, OtherTraffic
from a2atap.pipeline.record.upload import UploadCopy
from a2atap.pipeline.response_editor import ResponseEditor
from a2atap.pipeline.results import RunResults
from a2atap.protocol import operations as op
from a2atap.store.write.recorder import CallWriter, Recorder

_BUFFERED_MODEL_OR_MCP_BYTES = 2**20


@dataclass(frozen=True)
class RunRecorder:
    """What the recorders of all of a run's calls share."""

    store: Recorder
    barrier: FlushBarrier
    other_traffic: OtherTraffic
    editor: ResponseEditor
    results: RunResults
    open_calls: set["CallRecorder"] = field(default_factory=set)

    async def until_saved(self) -> None:
        """Waits for a commit of everything so far, unless the disk is stuck."""
        if not self.store.is_stalled:
            await self.barrier.until_saved()


class CallRecorder:
    """Takes a request (`begin`, `defer` or `skip`), a response (`on_...`), and the call's end (`finish` or `close`).

    The `on_...` methods return what the client is to get. Where the `ResponseEditor` has changed that, the peer's
    original is recorded too.
    """

    def __init__(self, run: RunRecorder) -> None:
        self._run = run
        self._call: CallContext
        self.writer: CallWriter | None = None
        """Set from when the call is known to be recorded until it ends."""
        self.original: RecordedResponse | None = None
        """What the peer has sent so far, where the client is getting something else. Not redacted."""
        self.original_request: Request | None = None
        """What the client sent, if it was edited before the recording began. Not redacted."""
        self.rewritten: str | None = None
        self.network_error: str | None = None
        self.upload: UploadCopy | None = None
        """Set if the request streams to its server, and is to be recorded once it has passed."""
        self._deferred: DeferredCapture | None = None
        self._on_recording: list[Callable[[CallWriter], None]] = []
        self._caller_lookup: asyncio.Event | None = None
        self._buffered: tuple[ResponseHead, ResponseHead] | None = None
        """The peer's head and the client's, while the body is being buffered."""
        self._watcher: BodyWatcher | None = None
        self._edit_chunk: Callable[[bytes], bytes] | None = None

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
        return bool(self.writer or self._deferred or self._watcher)

    def open(self, call: CallContext) -> None:
        self._call = call
        self._run.open_calls.add(self)

    def skip(self, call: CallContext) -> None:
        """Leaves a call out of the recording, but learns its secrets."""
        self._run.other_traffic.request_head(call.request.headers, call.request.url)
        self._run.other_traffic.body(call.request.headers, call.raw.body)

    def defer(self, call: CallContext, deferred: DeferredCapture) -> None:
        """Records a call only if its response, or `confirm`, shows it to be of a kind that is stored."""
        self._call, self._deferred = call, deferred
        self._run.other_traffic.request_head(call.request.headers, call.request.url)

    def confirm(self) -> None:
        """Starts recording a deferred call as what its request suggested."""
        if self._deferred:
            self._resolve(self._call.kind)

    def when_kind_is_known(self, callback: Callable[[CallKind], None]) -> None:
        """If the call is deferred, calls `callback` with the kind that it turns out to have."""
        if self._deferred:
            self._deferred.on_kind = callback

    def begin(self, call: CallContext) -> None:
        self._call, store, connection = call, self._run.store, call.connection
        client = None
        if connection:
            client = ClientConnection(connection.id, *connection.client, call.identity, connection.opened_at)
        kind = call.kind or CallKind.A2A
        self.writer = writer = store.begin(
            call.peer, call.at, call.request, call.endpoints.tenants, client, kind, self.original_request
        )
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
        self.rewritten = rewritten or self.rewritten
        if self.writer:
            self.writer.mark(replayed=replayed, rewritten=rewritten)

    def mark_held(self) -> None:
        """Notes that a breakpoint has held the call until now, so that its timing says nothing about the peer."""
        now = time.time()
        self.when_recording(lambda writer: writer.held(now))

    async def on_head(self, head: ResponseHead) -> ResponseHead:
        """Takes the response's head, and returns the one for the client. Afterwards, see `is_buffering`."""
        if self.upload:
            self.upload.give_up()
        editor, call = self._run.editor, self._call
        for_client = await editor.edit_head(call, head, is_recorded=self.is_recording)
        if self.writer or self._deferred:
            self._edit_chunk = editor.stream_editor(call, head, is_deferred=self.is_deferred)
        if self.writer:
            self.writer.http_versions(*_http_versions(call.raw, head))
        elif self._deferred:
            self._deferred.head = head
            self._resolve_if_known()
        if not (self.writer or self._deferred):
            self._watcher = self._run.other_traffic.watch(head.headers)
        elif self._must_buffer(head):
            self._buffered = head, for_client
        elif self.writer:
            self.writer.head(head.status, head.headers)
        if self._caller_lookup:  # a client may close at the first event, and a closed socket has no process
            await self._caller_lookup.wait()
        return for_client

    def stop_buffering(self) -> None:
        """Switches to `on_chunk`, for a body that has outgrown the limit."""
        if self._buffered and self.writer:
            self.writer.head(self._buffered[0].status, self._buffered[0].headers)
        self._buffered = None

    def on_chunk(self, chunk: bytes) -> bytes:
        """Takes a chunk of a body that is not being buffered, and returns the one for the client."""
        if self._edit_chunk:
            chunk = self._edit_chunk(chunk)
        if self.writer and chunk:
            self.writer.data(chunk)
        elif deferred := self._deferred:
            deferred.feed(chunk)
            self._resolve_if_known()
            self._catch_up(deferred)
        elif self._watcher:
            self._watcher.feed(chunk)
        return chunk

    async def on_body(self, body: bytes) -> tuple[ResponseHead, bytes]:
        """Takes the whole of a buffered body, and returns the head and the body for the client."""
        assert self._buffered
        (head, for_client), self._buffered = self._buffered, None
        if self._deferred:
            self._deferred.feed(body)
            self._resolve(self._deferred.kind(is_complete=True))
        editor, call, delivered = self._run.editor, self._call, body
        if not (writer := self.writer):
            return for_client, body
        try:
            # The recording is as if the peer had been given the client's own webhook.
            if restored := editor.restore_webhooks(call, head, body):
                body = delivered = restored
                head, for_client = (
                    replace(each, headers=for_new_body(each.headers, body)) for each in (head, for_client)
                )
            for_client, delivered = await editor.edit_body(call, for_client, body)
        finally:
            if not self.original and (for_client, delivered) != (head, body):
                self.original = RecordedResponse(now := time.time(), head.status, head.headers, [Frame(now, body)])
            self._record_original(writer)
            writer.head(for_client.status, for_client.headers)
            writer.data(delivered)
        return for_client, delivered

    def on_trailers(self, trailers: Frame) -> None:
        self._stop_deferring(is_complete=True)
        if self.writer:
            self.writer.data(trailers.data, FrameKind.TRAILERS)

    async def finish(self, ended: EndReason = EndReason.OK, reason: str | None = None) -> None:
        """Ends a call that gets its whole answer, and waits for the commit: an answered call must survive kill -9."""
        if self._watcher:
            self._watcher.close()
        self._stop_deferring(is_complete=True)
        if not (writer := self.writer):
            self._run.results.other_requests += 1
        self._end(ended, reason)
        if writer and not writer.is_incomplete:
            await self._run.until_saved()
        self._run.open_calls.discard(self)

    def close(self, ended: EndReason, reason: str | None = None) -> None:
        """Ends a call that broke off. It does nothing if the call has ended already."""
        self._record_what_has_passed()
        self._end(ended, reason)
        self._run.open_calls.discard(self)

    def abandon(self) -> None:
        """Stops recording without ending the call, so that a shutdown is blamed on neither the client nor the peer."""
        self._record_what_has_passed()
        self.writer = None

    def _record_what_has_passed(self) -> None:
        """Stops waiting for the rest of the request, for the call's kind, and for the rest of a buffered response."""
        if self.upload:
            self.upload.give_up()
        self.stop_buffering()
        self._stop_deferring(is_complete=False)

    def _stop_deferring(self, *, is_complete: bool) -> None:
        if deferred := self._deferred:
            self._resolve(deferred.kind(is_complete=is_complete))
            self._catch_up(deferred)

    def _resolve_if_known(self) -> None:
        if self._deferred and (kind := self._deferred.kind(is_complete=False)):
            self._resolve(kind)

    def _resolve(self, kind: CallKind | None) -> None:
        """Gives a deferred call its kind, and begins it if that kind is stored. None means that nothing showed one."""
        assert self._deferred
        deferred, self._deferred = self._deferred, None
        if kind is CallKind.A2A:
            self.begin(self._call)
        elif deferred.as_other.kind is None:
            return
        elif (kind := kind or deferred.as_other.kind) in self._run.results.options.capture:
            self.begin(replace(deferred.as_other, kind=kind))
        if self.writer and deferred.head:
            self.writer.http_versions(*_http_versions(self._call.raw, deferred.head))
        deferred.on_kind(kind)

    def _catch_up(self, deferred: DeferredCapture) -> None:
        """Records the part of the response that passed while the call was deferred."""
        if self.writer and deferred.head:
            self.writer.head(deferred.head.status, deferred.head.headers)
            self.writer.data(bytes(deferred.body))

    def _end(self, ended: EndReason, reason: str | None) -> None:
        if self.writer:
            self._record_original(self.writer)
            self.writer.end(ended, reason)
        self.writer = None

    def _must_buffer(self, head: ResponseHead) -> bool:
        """Whether the response may be edited, or is held until it is committed, since its last byte completes it."""
        call = self._call
        if says_event_stream(head.headers):
            return False
        if self._run.editor.needs_whole_body(call, head):
            return True
        if call.kind is CallKind.HTTP:  # it may be a download or a long poll, which the client reads as it comes
            return False
        if call.kind is not CallKind.A2A:
            return has_length_within_limit(head.headers, _BUFFERED_MODEL_OR_MCP_BYTES)
        if has_length_within_limit(head.headers):
            return True
        return self.is_recording and not call.asks_for(op.STREAMS) and _ends_with_its_connection(head)

    def _record_original(self, writer: CallWriter) -> None:
        if original := self.original:
            self.original = None
            writer.original(self._run.editor.restore_webhooks_in_original(self._call, original))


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
