"""Pairs each MCP request with its answer, which may come in another HTTP exchange."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from a2atap.model.traffic import EndReason, Frame, FrameKind, Request, header
from a2atap.protocol.mcp.calls import McpCall
from a2atap.protocol.mcp.messages import CANCELLED, SESSION_HEADER, McpMessage, messages_in, messages_in_frame
from a2atap.protocol.mcp.sse_transport import endpoint_in, endpoint_target, field_of
from a2atap.util.urls import target_of

_ACCEPTED = range(200, 300)


class SessionKey(NamedTuple):
    """What the exchanges of one session have in common. All calls to a stateless server share one key."""

    server: str
    target: str
    """The path and query, which name the session in the SSE transport."""
    session_id: str

    @classmethod
    def of(cls, server: str, request: Request) -> "SessionKey":
        return cls(server, target_of(request.url), header(request.headers, SESSION_HEADER))


@dataclass(slots=True)
class _OpenExchange[Key]:
    session: SessionKey
    url: str
    is_get: bool
    calls: list[McpCall[Key]] = field(default_factory=list)
    is_resumable: bool = False


class McpTracker[Key: Hashable]:
    """Follows MCP exchanges as they happen. The caller picks a key for each, and passes its parts in order of time.

    `begin` returns the calls that a request begins. The other methods return the calls that they end, which may have
    begun in another exchange.
    """

    def __init__(self) -> None:
        self._exchanges: dict[Key, _OpenExchange[Key]] = {}
        self._waiting: defaultdict[SessionKey, list[McpCall[Key]]] = defaultdict(list)
        self._sse_streams: dict[Key, SessionKey] = {}
        self._cancelled: dict[Key, list[McpCall[Key]]] = {}

    def begin(self, key: Key, server: str, at: float, request: Request) -> list[McpCall[Key]]:
        session, messages = SessionKey.of(server, request), messages_in(request.body)
        calls = [McpCall(key, server, message, at) for message in messages if message.is_request]
        self._exchanges[key] = _OpenExchange(session, request.url, request.verb == "GET", calls)
        if calls:
            self._waiting[session] += calls
        if ids := [message.params.get("requestId") for message in messages if message.method == CANCELLED]:
            # A call whose own exchange is open ends with that exchange.
            self._cancelled[key] = [call for call in self.waiting_in(session) if call.request.id in ids]
        return calls

    def frame(self, key: Key, frame: Frame) -> list[McpCall[Key]]:
        exchange = self._exchanges[key]
        if exchange.is_get and (endpoint := endpoint_in(frame)):
            exchange.session = SessionKey(exchange.session.server, endpoint_target(exchange.url, endpoint), "")
            self._sse_streams[key] = exchange.session
        if frame.form is FrameKind.SSE and not exchange.is_resumable:
            exchange.is_resumable = bool(field_of(frame, b"id"))
        answers = [message for message in messages_in_frame(frame) if message.is_answer]
        return [call for answer in answers for call in self._answer(exchange, answer, frame.at)]

    def end(self, key: Key, at: float, status: int | None, reason: EndReason) -> list[McpCall[Key]]:
        """Ends an exchange. `status` is None if no reply came."""
        exchange = self._exchanges.pop(key)
        if self._sse_streams.pop(key, None) and exchange.session not in self._sse_streams.values():
            return self._finish(exchange.session, self.waiting_in(exchange.session), at, "the session's stream ended")
        if cancelled := [call for call in self._cancelled.pop(key, ()) if call.key not in self._exchanges]:
            return self._finish(exchange.session, cancelled, at, "the client cancelled the call")
        if status is not None and status not in _ACCEPTED:
            return self._finish(exchange.session, exchange.calls, at, f"HTTP {status}")
        is_resumed = exchange.is_resumable and reason is not EndReason.CLIENT_CLOSED
        if status and (is_resumed or exchange.session in self._sse_streams.values()):
            return []  # the answer may come on a GET stream
        return self._finish(
            exchange.session, exchange.calls, at, "no answer" if reason is EndReason.OK else reason.value
        )

    def close(self, at: float) -> list[McpCall[Key]]:
        """Ends the calls that still wait for an answer."""
        waiting = list(self._waiting.items())
        return [call for session, calls in waiting for call in self._finish(session, calls, at, "no answer")]

    def session_of(self, key: Key) -> SessionKey:
        return self._exchanges[key].session

    def waiting_in(self, session: SessionKey) -> list[McpCall[Key]]:
        return self._waiting.get(session, [])

    def _answer(self, exchange: _OpenExchange[Key], answer: McpMessage, at: float) -> list[McpCall[Key]]:
        # The clients of a stateless server use the same ids, so the reply to a POST answers only that POST.
        waiting = self.waiting_in(exchange.session) if exchange.is_get else exchange.calls
        is_refusal = answer.id in (None, "", "server-error") and not exchange.is_get  # sent before the id was read
        calls = [call for call in waiting if call.ended_at is None and (is_refusal or call.request.id == answer.id)]
        if len(calls) > 1 and not is_refusal:
            return self._finish(exchange.session, calls, at, "several calls were waiting with the same id")
        for call in calls:
            call.answer = answer
        return self._finish(exchange.session, calls, at, None)

    def _finish(
        self, session: SessionKey, calls: Iterable[McpCall[Key]], at: float, failure: str | None
    ) -> list[McpCall[Key]]:
        ended = [call for call in calls if call.ended_at is None]
        for call in ended:
            call.ended_at, call.failure = at, failure
        if waiting := [call for call in self._waiting.pop(session, ()) if call.ended_at is None]:
            self._waiting[session] = waiting
        return ended
