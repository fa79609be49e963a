"""The mitmproxy addon that passes each flow through the pipeline.

If the pipeline leaves a response untouched, mitmproxy relays it, and the hooks here show it to the call's recorder.
Otherwise the pipeline has recorded the response itself, and mitmproxy only delivers it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from weakref import WeakKeyDictionary

from mitmproxy import connection, http
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

from a2atap.http import hop_by_hop, responses, trailers
from a2atap.model.response_stream import ResponseHead
from a2atap.model.traffic import EndReason
from a2atap.pipeline.chain import Pipeline
from a2atap.pipeline.context import CallContext, Connection
from a2atap.pipeline.handler import UpstreamResponse
from a2atap.pipeline.record.call_recorder import CallRecorder
from a2atap.pipeline.record.other_traffic import BodyWatcher
from a2atap.pipeline.record.upload import UploadCopy
from a2atap.pipeline.webhooks import UNKNOWN_PUSH_URL
from a2atap.server.listeners import Listeners
from a2atap.server.mitm import flows
from a2atap.server.mitm.flows import FlowFlag
from a2atap.server.mitm.patches import error_text, http1
from a2atap.server.mitm.streaming_server import StreamingServer
from a2atap.util.urls import Origin


@dataclass(slots=True)
class _OpenCall:
    context: CallContext
    is_relayed: bool = True


class PipelineAddon:
    def __init__(self, pipeline: Pipeline, listeners: Listeners, warn_once: Callable[[str], None]) -> None:
        self._pipeline, self._listeners, self._warn_once = pipeline, listeners, warn_once
        self._calls: dict[str, _OpenCall] = {}
        self._connections: WeakKeyDictionary[connection.Client, Connection] = WeakKeyDictionary()
        self._streaming_server: StreamingServer | None = None

    def close(self) -> None:
        if self._streaming_server:
            self._streaming_server.close()

    def http_connect(self, flow: http.HTTPFlow) -> None:
        if self._pipeline.is_for_pushes(flow.client_conn.sockname[1]):
            flows.reject(flow, responses.refusal(404, UNKNOWN_PUSH_URL))

    def server_connect(self, data: ServerConnectionHookData) -> None:
        """Blocks connections that a replay must not make, whatever the other hooks did."""
        if self._streaming_server and data.server.address == self._streaming_server.address:
            data.server.alpn = b"http/1.1"
        elif not self._pipeline.may_connect(data.client.sockname[1], data.server.address):
            data.server.error = "a replay never reaches the network"

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if flows.is_marked(flow, FlowFlag.OURS):
            return
        try:
            self._open(flow)
        except Exception as error:
            if refusal := self._pipeline.refusal_after(error, flow.client_conn.sockname[1]):
                flows.reject(flow, refusal)

    def _open(self, flow: http.HTTPFlow) -> None:
        pipeline, request = self._pipeline, flow.request
        head = flows.request_head_of(request)
        if listener := self._listeners.at_port(flow.client_conn.sockname[1]):
            origin = listener.origin._replace(scheme=request.scheme)
        else:
            origin = Origin(request.scheme, request.host.lower(), request.port)
        call = pipeline.open(head, origin, request.timestamp_start, self._connection_of(flow.client_conn))
        if isinstance(call, list):
            flows.reject(flow, call)
            return
        self._calls[flow.id] = _OpenCall(call)
        flows.update_request(request, head, call.raw)
        if call.listener and not listener:  # the proxy was asked for a listener's URL, and calls its peer instead
            request.scheme, request.data.host, request.data.port = call.origin
        if pipeline.options.breakpoints:
            flows.on_departure(flow, call.departure.notify)
        if pipeline.options.may_answer or pipeline.is_push(head.target):
            flows.mark(flow, FlowFlag.NEEDED_WHOLE)
        if not pipeline.needs_body(call):
            watcher = pipeline.pass_through(call)
            request.stream = partial(_watch, watcher) if watcher else True
        elif head.is_http2 and pipeline.router.is_refused_unread(call):
            flows.mark(flow, FlowFlag.ANSWER_AT_ONCE)

    async def request(self, flow: http.HTTPFlow) -> None:
        call = self._calls.get(flow.id)
        if call is None or flow.request.stream or flows.is_marked(flow, FlowFlag.OURS):
            return
        try:
            await self._handle(flow, call)
        except Exception as error:  # mitmproxy would only log it, and send the request to its server
            if refusal := self._pipeline.refusal_after(error, flow.client_conn.sockname[1]):
                call.is_relayed = False
                call.context.recorder.close(EndReason.INTERRUPTED, "a fault in a2atap")
                flows.respond(flow, refusal)

    async def _handle(self, flow: http.HTTPFlow, call: _OpenCall) -> None:
        request = flow.request
        # Since `requestheaders`, mitmproxy has removed any Expect header, and other addons may have made changes.
        head, body = flows.request_head_of(request), request.raw_content or b""
        response = await self._pipeline.handle(replace(call.context, raw=head), body, flows.trailers_of(request))
        if isinstance(response, UpstreamResponse):
            flows.update_request(request, replace(head, body=body), response.call.raw)
            return
        call.is_relayed = False
        if isinstance(response, list):
            flows.respond(flow, response)
        else:
            self._streaming_server = self._streaming_server or StreamingServer(self._listeners.bind_private())
            self._streaming_server.register(flow, response)

    async def responseheaders(self, flow: http.HTTPFlow) -> None:
        call, response = self._calls.get(flow.id), flow.response
        if call is None or response is None:
            return
        if not call.is_relayed:
            response.stream = response.raw_content is None and response.headers.get("content-length") != "0"
            return
        head, recorder = flows.response_head_of(response), call.context.recorder
        if head.status == 101 and self._has_switched_unasked(flow, call.context, head):
            flow.kill()
            return
        for_client = await recorder.on_head(head)
        if recorder.is_buffering:
            flows.on_overflow(flow, partial(_stream, recorder, response, for_client))
        else:
            _stream(recorder, response, None if for_client is head else for_client)

    async def response(self, flow: http.HTTPFlow) -> None:
        call, response = self._calls.pop(flow.id, None), flow.response
        if call is None or response is None:
            return
        recorder = call.context.recorder
        if not call.is_relayed:
            if "grpc-status" in response.headers and flows.is_marked(flow, FlowFlag.DIRECT):
                response.headers.pop("content-length", None)  # only the streaming server's HTTP/1 needed it
            recorder.close(EndReason.OK)
            return
        try:
            if recorder.is_buffering:
                head, response.raw_content = await recorder.on_body(response.raw_content or b"")
                response.headers = flows.fields_of(head.headers)
            elif response.raw_content:  # another addon of stock mitmproxy made or buffered it
                recorder.on_chunk(response.raw_content)
            if response.trailers:
                recorder.on_trailers(trailers.as_frame(flows.trailers_of(response), 0))
        finally:
            await recorder.finish()

    def error(self, flow: http.HTTPFlow) -> None:
        if (call := self._calls.pop(flow.id, None)) is None:
            return
        (ended, reason), origin, recorder = flows.failure_of(flow), call.context.origin, call.context.recorder
        if ended is EndReason.UNREACHABLE and not recorder.is_recording and error_text.is_bad_certificate(reason):
            fix = "Trust its authority with --upstream-ca FILE, or leave it unopened with --ignore-host."
            self._warn_once(f"refused the certificate of {origin}: {reason.rstrip('.')}. {fix}")
        if http1.PAST_THE_LIMIT in reason:
            self._warn_once(f"closed a connection for {origin}: {reason}.")
        recorder.close(ended, reason)
        if self._streaming_server and not call.is_relayed:
            self._streaming_server.forget(flow)
        if ended is EndReason.PEER_CLOSED and flow.killable:
            flow.kill()  # or mitmproxy answers 502 in the name of a peer that hung up

    def _has_switched_unasked(self, flow: http.HTTPFlow, call: CallContext, head: ResponseHead) -> bool:
        if not hop_by_hop.has_any(call.request.headers):
            return False
        if has_switched := hop_by_hop.is_declined_upgrade(flows.headers_of(flow.request), head.status, head.headers):
            self._warn_once(f"{call.origin} switched to a protocol that the tap did not offer, and was cut off.")
        return has_switched

    def _connection_of(self, client: connection.Client) -> Connection:
        if client not in self._connections:
            addresses = client.peername[:2], client.sockname[:2]
            self._connections[client] = Connection(client.id, *addresses, client.timestamp_start, client.tls)
        return self._connections[client]


def _stream(recorder: CallRecorder, response: http.Response, changed_head: ResponseHead | None) -> None:
    recorder.stop_buffering()
    if changed_head:
        response.headers = flows.fields_of(changed_head.headers)
    response.stream = recorder.on_chunk if recorder.reads_chunks else True


def _watch(watcher: BodyWatcher | UploadCopy, chunk: bytes) -> bytes:
    """Shows a streamed request body to `watcher`. mitmproxy marks the end with an empty chunk."""
    if chunk:
        watcher.feed(chunk)
    else:
        watcher.close()
    return chunk
