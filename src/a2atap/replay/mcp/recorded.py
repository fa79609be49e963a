"""Reads recorded MCP exchanges as calls, each with the messages that the server sent because of it."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from a2atap.http.framing import payload_of
from a2atap.model.traffic import Exchange, Frame, FrameKind, header
from a2atap.protocol.mcp.calls import McpCall
from a2atap.protocol.mcp.messages import INITIALIZE, SESSION_HEADER, McpMessage, messages_in, messages_in_frame
from a2atap.protocol.mcp.sse_transport import endpoint_in, field_of
from a2atap.protocol.mcp.tracker import McpTracker, SessionKey

_BEGIN, _FRAME, _END = range(3)


@dataclass(eq=False)
class ServerEvent:
    frame: Frame
    message: McpMessage | None
    """None for a comment, or a body that is not MCP. Such a frame is replayed as it is."""
    is_on_get_stream: bool = False
    client_answer: McpMessage | None = None
    """What the client answered, if the message is a request."""
    answered_at: float = 0
    follows: "RecordedMcpCall | None" = None
    """For a notification to a subscription: the tool call that may have caused it."""


@dataclass(eq=False)
class RecordedSession:
    calls: list["RecordedMcpCall"] = field(default_factory=list)
    stream: Exchange | None = None
    """In the SSE transport, the GET that opened the session."""
    stream_number: int | None = None


@dataclass(eq=False)
class RecordedMcpCall:
    call: McpCall[int]
    exchange: Exchange
    session: RecordedSession
    last_tool_call: "RecordedMcpCall | None"
    """The last tool call that began before this call, on the same server."""
    events: list[ServerEvent] = field(default_factory=list)
    later_events: list[ServerEvent] = field(default_factory=list)
    """What came on the GET stream after the answer, and before the session's next call."""
    played: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def opened_by(self) -> int:
        """The number of the exchange that has the server's own URL, which the SSE transport doesn't POST to."""
        return self.call.key if self.session.stream_number is None else self.session.stream_number

    @property
    def issued_session_id(self) -> str:
        return header(self.exchange.reply.headers, SESSION_HEADER) if self.exchange.reply else ""

    @property
    def is_answered_on_stream(self) -> bool:
        """In the SSE transport: whether the server accepted the POST, and didn't answer in the reply to it."""
        if self.call.answer:
            return self.events[-1].is_on_get_stream
        return self.exchange.reply is not None and self.exchange.reply.status < 300

    @property
    def is_whole(self) -> bool:
        return not any(each.is_on_get_stream and each.frame.form is FrameKind.TRUNCATED for each in self.events)


class RecordedMcpTraffic:
    def __init__(self, exchanges: Mapping[int, Exchange]) -> None:
        """Takes the exchanges by their numbers in the cassette."""
        self.calls: list[RecordedMcpCall] = []
        self._tracker: McpTracker[int] = McpTracker()
        self._recorded: dict[McpCall[int], RecordedMcpCall] = {}
        self._by_exchange: dict[int, list[RecordedMcpCall]] = {}
        self._sessions: defaultdict[SessionKey, RecordedSession] = defaultdict(RecordedSession)
        self._by_event_id: dict[tuple[SessionKey, str], list[RecordedMcpCall]] = {}
        self._questions: defaultdict[tuple[SessionKey, str], deque[ServerEvent]] = defaultdict(deque)
        self._last_tool_calls: dict[str, RecordedMcpCall] = {}
        for at, step, number, index in sorted(_steps(exchanges)):
            exchange = exchanges[number]
            if step == _BEGIN:
                self._begin(number, exchange)
            elif step == _FRAME and exchange.reply:
                self._frame(number, exchange, exchange.reply.frames[index])
            else:
                self._tracker.end(number, at, exchange.reply.status if exchange.reply else None, exchange.ended)
        for exchange in exchanges.values():
            self._note_client_answers(exchange)

    def _begin(self, number: int, exchange: Exchange) -> None:
        key = SessionKey.of(exchange.peer, exchange.request)
        # A GET that resumes a call's stream is read as the rest of that call's reply.
        own = list(self._by_event_id.get((key, header(exchange.request.headers, "last-event-id")), ()))
        for call in self._tracker.begin(number, exchange.peer, exchange.at, exchange.request):
            if call.request.method == INITIALIZE and exchange.reply:
                key = key._replace(session_id=header(exchange.reply.headers, SESSION_HEADER))
            recorded = RecordedMcpCall(call, exchange, self._sessions[key], self._last_tool_calls.get(exchange.peer))
            self._recorded[call] = recorded
            for calls in (self.calls, recorded.session.calls, own):
                calls.append(recorded)
            if call.is_tool_call:
                self._last_tool_calls[exchange.peer] = recorded
        self._by_exchange[number] = own

    def _frame(self, number: int, exchange: Exchange, frame: Frame) -> None:
        key, own = self._tracker.session_of(number), self._by_exchange[number]
        if not own and exchange.request.verb != "GET":
            return
        possible = own or [self._recorded[call] for call in self._tracker.waiting_in(key)]
        waiting = [each for each in possible if each.call.answer is None]
        answered = [self._recorded[call] for call in self._tracker.frame(number, frame)]
        if exchange.request.verb == "GET" and endpoint_in(frame):
            session = self._sessions[self._tracker.session_of(number)]
            session.stream, session.stream_number = exchange, number
            return
        if own and frame.form is FrameKind.SSE and (event_id := field_of(frame, b"id")):
            self._by_event_id[key, event_id.decode("latin-1")] = own
        messages = messages_in_frame(frame)
        if not messages and _is_worth_keeping(frame, is_own=bool(own)):
            for recorded in waiting:
                recorded.events.append(ServerEvent(frame, None, is_on_get_stream=not own))
        for message in sorted(messages, key=lambda each: each.is_answer):  # an answer is its call's last event
            event = ServerEvent(frame, message, is_on_get_stream=not own)
            if message.is_answer:
                for recorded in answered:
                    if recorded.call.answer == message:
                        recorded.events.append(event)
            else:
                self._attribute(event, message, waiting, key)

    def _attribute(
        self, event: ServerEvent, message: McpMessage, waiting: list[RecordedMcpCall], key: SessionKey
    ) -> None:
        """Gives a request or a notification to a call. Only progress says which, so the rest goes to the latest."""
        if message.is_request:
            self._questions[key, repr(message.id)].append(event)
        if (token := message.params.get("progressToken")) is not None:
            waiting = [each for each in waiting if each.call.request.progress_token == token] or waiting
        if waiting:
            waiting[-1].events.append(event)
            last = self._last_tool_calls.get(key.server)
            if message.is_for_subscription and last is not waiting[-1].last_tool_call:
                event.follows = last
        elif calls := self._sessions[key].calls:
            calls[-1].later_events.append(event)

    def _note_client_answers(self, exchange: Exchange) -> None:
        key = SessionKey.of(exchange.peer, exchange.request)
        for message in messages_in(exchange.request.body):
            if message.is_answer and (asked := self._questions.get((key, repr(message.id)))):
                event = asked.popleft()
                event.client_answer, event.answered_at = message, exchange.at


def _is_worth_keeping(frame: Frame, *, is_own: bool) -> bool:
    """Whether a frame without a message is replayed. An empty event only gives an id, and no replay is resumed."""
    return frame.form is FrameKind.TRUNCATED or (is_own and (bool(payload_of(frame)) or frame.data.startswith(b":")))


def _steps(exchanges: Mapping[int, Exchange]) -> Iterator[tuple[float, int, int, int]]:
    """Yields the time, the step, the exchange's number and the frame's index. An exchange's own steps stay in order."""
    for number, exchange in exchanges.items():
        yield (at := exchange.at), _BEGIN, number, 0
        for index, frame in enumerate(exchange.reply.frames if exchange.reply else ()):
            yield (at := max(at, frame.at)), _FRAME, number, index
        if exchange.ended_at is not None:
            yield max(at, exchange.ended_at), _END, number, 0
