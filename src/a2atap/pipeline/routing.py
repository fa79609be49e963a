"""Decides from a request's head where it goes, and whether the tap has to read its body."""

import re
from dataclasses import replace

from a2atap.http import hop_by_hop
from a2atap.http.headers import has_header, with_header
from a2atap.http.raw_request import RawRequest, has_length_within_limit, quoted
from a2atap.model.traffic import CallKind, Request, header
from a2atap.pipeline.context import CallContext, Connection
from a2atap.pipeline.listeners import Listener
from a2atap.pipeline.options import PipelineOptions
from a2atap.pipeline.record.call_recorder import CallRecorder
from a2atap.protocol.call_kinds import kind_of
from a2atap.protocol.decode.requests import requested_version
from a2atap.protocol.grpc.methods import method_at, names_the_service, says_grpc
from a2atap.protocol.mcp.recognize import may_open_mcp_stream
from a2atap.protocol.routes import find_route
from a2atap.protocol.routing.card_endpoints import Location
from a2atap.protocol.routing.peer_resolver import PeerResolver
from a2atap.util.urls import Origin, host_port

# Content types that may carry JSON-RPC. The last is the default of `curl -d`.
_MAYBE_JSON = re.compile(r"$|[^;]*[/+]json(-rpc)?\s*(;|$)|text/plain|application/x-www-form-urlencoded", re.IGNORECASE)
_HELD_UPLOAD_BYTES = 2**16


class Router:
    def __init__(self, options: PipelineOptions, resolver: PeerResolver) -> None:
        self._options, self._resolver = options, resolver

    def route(
        self,
        head: RawRequest,
        origin: Origin,
        at: float,
        connection: Connection,
        listener: Listener | None,
        recorder: CallRecorder,
    ) -> CallContext:
        """Returns the context of a new call, whose request is addressed to the peer and has no hop-by-hop headers."""
        if listener:
            peer, endpoints, tap = listener.peer.name, listener.peer.endpoints, _reached_at(head, connection)
            head = _with_host(head, listener.origin.authority)
        else:
            origin = self._known_origin(origin, head, connection)
            peer, endpoints, tap = host_port(origin.host, origin.port), self._resolver.endpoints_at(origin), None
        request = Request(head.method, f"{origin}{quoted(head.target)}", head.headers)
        call = CallContext(peer, origin, endpoints, at, head, request, recorder, connection, listener, tap)
        if hop_by_hop.has_any(head.headers):
            return call.forwarding(hop_by_hop.strip_request(head.headers, allow_upgrade=self._allows_upgrade(call)))
        return call

    def _known_origin(self, origin: Origin, head: RawRequest, connection: Connection) -> Origin:
        """Returns a loopback origin with its host spelled as the run knows it."""
        isolation, replayer = self._options.isolation, self._options.replayer
        if isolation and (host := isolation.host_dialled(connection.local, head.host)):
            origin = origin._replace(host=host)
        return replayer.loopback_aliases.recorded_origin(origin, head.target) if replayer else origin

    def owner_of(self, call: CallContext) -> str | None:
        """The peer under whose URLs a request is. Any host that is asked for the A2A service counts as one."""
        if (call.a2a_request and call.recorder.is_recording) or call.listener or names_the_service(call.raw.target):
            return call.peer
        return self._resolver.owner_of(call.request.url)

    def needs_body(self, call: CallContext) -> bool:
        """Whether the request has to be read before it is passed on. Any other is streamed to its server."""
        return self._is_read_anyway(call) or self._must_not_leave(call)

    def is_refused_unread(self, call: CallContext) -> bool:
        """Whether a replay refuses the request whatever its body is."""
        return self._must_not_leave(call) and not self._is_read_anyway(call)

    def _is_read_anyway(self, call: CallContext) -> bool:
        if _might_be_a2a(call) or self._might_avoid_policy(call):
            return True
        # A recording can copy an upload as it passes. Only a tap that may answer has to wait for its end.
        return self.might_be_captured(call) and (self._options.may_answer or not _is_upload(call.raw))

    def might_be_captured(self, call: CallContext) -> bool:
        """Whether the call may be recorded, replayed or rewritten by its kind."""
        options, request = self._options, call.request
        kinds = options.capture | options.live
        if options.rewriter and options.rewriter.names_a_kind:
            kinds = frozenset(CallKind)
        if not (kinds and can_be_captured(call.raw)):
            return False
        return (
            CallKind.HTTP in kinds
            or kind_of(request) in kinds
            or (CallKind.MCP in kinds and may_open_mcp_stream(request))
        )

    def _must_not_leave(self, call: CallContext) -> bool:
        """Whether a replay or a mock has to answer the request, be it A2A or not."""
        options = self._options
        if options.forwards_misses or not options.answers_for(call.peer):
            return False
        return options.refuses_others_at(call.origin) or self.owner_of(call) is not None

    def _might_avoid_policy(self, call: CallContext) -> bool:
        """An enforced policy reads likely messages whatever their content type."""
        if not (self._options.enforces and call.raw.method == "POST"):
            return False
        is_likely = _names_a_version(call) or call.endpoints.takes_messages_at(call.raw.target)
        return has_length_within_limit(call.raw.headers) or (is_likely and not says_grpc(call.raw.headers))

    def _allows_upgrade(self, call: CallContext) -> bool:
        """A policy can't read an upgraded connection, so none is opened to where the peer takes messages."""
        if not self._options.enforces:
            return True
        return not (call.endpoints.takes_messages_at(call.raw.target) or _location(call) is Location.ENDPOINT)


def can_be_captured(raw: RawRequest) -> bool:
    """False where client and server may talk at once, so that the request can't be read before it is passed on."""
    if has_header(raw.headers, "upgrade") or says_grpc(raw.headers):
        return False
    is_open_ended = raw.is_http2 and raw.method in ("POST", "PUT") and not has_header(raw.headers, "content-length")
    return not is_open_ended or bool(_MAYBE_JSON.match(header(raw.headers, "content-type")))


def _is_upload(raw: RawRequest) -> bool:
    """Whether a request's body may take long to arrive."""
    if has_header(raw.headers, "content-length"):
        return not has_length_within_limit(raw.headers, _HELD_UPLOAD_BYTES)
    return has_header(raw.headers, "transfer-encoding")


def _might_be_a2a(call: CallContext) -> bool:
    raw, headers = call.raw, call.request.headers
    if raw.method == "POST" and _MAYBE_JSON.match(header(headers, "content-type")):
        return True
    if _names_a_version(call) and has_length_within_limit(headers):
        return True
    if (raw.is_http2 and method_at(raw.target, headers)) or find_route(raw.method, raw.target.partition("?")[0]):
        return True
    location = _location(call)
    if location is Location.ELSEWHERE or says_grpc(headers):  # another service's stream must not be held
        return False
    return location is Location.ENDPOINT or has_length_within_limit(headers) or raw.method == "DELETE"


def _names_a_version(call: CallContext) -> bool:
    return has_header(call.request.headers, "a2a-version") or bool(requested_version(call.request))


def _location(call: CallContext) -> Location:
    return call.endpoints.on_cards.locate(call.raw.target, has_version=_names_a_version(call))


def _reached_at(head: RawRequest, connection: Connection) -> Origin:
    """The tap's address as the client knows it, which in a container or behind a gateway is not the one we bound."""
    scheme = header(head.headers, "x-forwarded-proto").partition(",")[0].strip().lower()
    if scheme not in ("http", "https"):
        scheme = "https" if connection.is_tls else "http"
    return Origin.of(f"{scheme}://{head.host}") or Origin(scheme, *connection.local)


def _with_host(head: RawRequest, host: str) -> RawRequest:
    needs_header = not head.is_http2 or has_header(head.headers, "host")
    headers = with_header(head.headers, "Host", host) if needs_header else head.headers
    return replace(head, headers=headers, authority=host if head.is_http2 else head.authority)
