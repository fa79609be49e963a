"""Answers live MCP requests from a cassette."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from a2atap.http.framing import says_event_stream
from a2atap.model.response_stream import Response, ResponseHead, ResponsePart
from a2atap.model.traffic import EndReason, Exchange, Request, header
from a2atap.protocol.decode.requests import path_and_query
from a2atap.protocol.errors import REPLAY_MISS
from a2atap.protocol.mcp.errors import METHOD_NOT_FOUND, error_answer, json_response
from a2atap.protocol.mcp.messages import DISCOVER, INITIALIZE, PING, McpMessage, is_batch, messages_in
from a2atap.protocol.mcp.recognize import has_mcp_headers
from a2atap.protocol.mcp.sse_transport import endpoint_in, endpoint_target, message_event, with_endpoint
from a2atap.protocol.mcp.tracker import SessionKey
from a2atap.replay.captured.calls import CassetteCall
from a2atap.replay.captured.content import address_of, content_of
from a2atap.replay.captured.matcher import CapturedContext, RequestMatcher
from a2atap.replay.captured.responses import response_to
from a2atap.replay.matching.misses import Miss
from a2atap.replay.mcp.matching import McpCallMatcher
from a2atap.replay.mcp.playback import CallPlayback, batch_response, replayed_head
from a2atap.replay.mcp.recorded import RecordedMcpTraffic
from a2atap.replay.mcp.sessions import LiveSession, LiveSessions
from a2atap.util.values import Object


@dataclass(frozen=True)
class McpSessionMiss(Miss):
    """A miss in a session that the replay opened. The real server doesn't know that session."""

    session: LiveSession | None = None
    """None if the request can't be sent in a real session either."""

    @classmethod
    def of(cls, miss: Miss, session: LiveSession | None = None) -> Self:
        return cls(miss.peer, miss.method, miss.reason, miss.details, session=session)


class McpReplayer:
    def __init__(self, calls: Sequence[CassetteCall], context: CapturedContext) -> None:
        self._context, self._sessions = context, LiveSessions()
        self._exchanges = {call.number: call for call in calls}
        self._calls = RecordedMcpTraffic({call.number: _with_redacted_body(call) for call in calls}).calls
        self._call_matcher = McpCallMatcher(self._calls, self._exchanges, context)
        self._methods: dict[str, set[str | None]] = {}
        """The methods that were called at each server's address."""
        for each in self._calls:
            address = address_of(self._exchanges[each.opened_by].request)
            self._methods.setdefault(address, set()).add(each.call.request.method)
        self._other_matcher = RequestMatcher(context)
        """For the requests without a message: GET, DELETE, and bodies that can't be read."""
        for call in calls:
            is_resumption = header(call.request.headers, "last-event-id")
            if call.exchange.reply and not (is_resumption or messages_in(call.request.body)):
                self._other_matcher.add(call, call.content)

    def answer(self, peer: str, variants: Sequence[Request], sent: Request) -> Response | Miss:
        """`variants` are the request under each set of known secrets, and `sent` is the request before redaction."""
        key = SessionKey.of(peer, sent)
        session, messages = self._sessions[key], messages_in(sent.body)
        if not messages:
            return self._answer_other(key, variants, sent)
        answer = self._answer_messages(key, variants, sent, messages)
        if isinstance(answer, McpSessionMiss) or not (isinstance(answer, Miss) and session.is_replayed):
            return answer
        if not session.stream_urls:
            return McpSessionMiss.of(answer, session)
        for message in messages:
            if message.is_request:  # in the SSE transport, a client doesn't read the reply to a POST
                session.send(message_event(error_answer(message.id, _error_text(answer))))
        return McpSessionMiss.of(answer)

    def never_made(self) -> list[CassetteCall]:
        unplayed = (each for each in self._calls if each.call.is_tool_call and not each.played.is_set())
        return [call for each in unplayed if not (call := self._exchanges[each.call.key]).is_onward]

    def _answer_messages(
        self, key: SessionKey, variants: Sequence[Request], sent: Request, messages: list[McpMessage]
    ) -> Response | Miss:
        session, peer = self._sessions[key], key.server
        urls = session.stream_urls or [each.url for each in variants]
        methods = self._methods.get(address_of(Request("POST", urls[0])), set())
        redacted = [found for each in variants if len(found := messages_in(each.body)) == len(messages)] or [messages]
        playbacks, own_answers = [], []
        for message, *forms in zip(messages, *redacted, strict=True):
            if message.is_answer and (miss := self._check_answer(peer, session, message, forms)):
                return miss
            if not message.is_request and _is_ours(session, methods):
                continue
            if own_answer := _answer_without_recording(message, methods):
                own_answers.append(own_answer)
                continue
            recorded = self._call_matcher.match(peer, [(url, form) for url in urls for form in forms], session.history)
            if isinstance(recorded, Miss):
                return recorded
            if message.method == INITIALIZE and recorded.issued_session_id and not session.stream_urls:
                session = self._sessions.open(key._replace(session_id=recorded.issued_session_id), sent.body)
            playbacks.append(CallPlayback(recorded, message, session, self._context))
        return _respond(session, playbacks, own_answers, is_batch=is_batch(sent.body))

    def _check_answer(
        self, peer: str, session: LiveSession, answer: McpMessage, forms: Sequence[McpMessage]
    ) -> Miss | None:
        """Takes the client's answer to a server's request. What followed holds only for the recorded answer."""
        question = session.questions.pop(answer.id, None) if isinstance(answer.id, int) else None
        if question is None:
            return Miss(peer, "an answer", "is to a request from the real server.") if session.real_id else None
        asked, recorded = question.event.message, question.event.client_answer
        if not (asked and recorded) or asked.method == PING:
            return None
        label = f"the answer to {asked.method}"
        miss = self._call_matcher.compare_answers(peer, label, question.call, recorded, forms)
        question.error = _error_text(miss) if miss else None
        question.answered.set()
        return McpSessionMiss.of(miss) if miss else None

    def _answer_other(self, key: SessionKey, variants: Sequence[Request], sent: Request) -> Response | Miss:
        session, label = self._sessions[key], f"{sent.verb} {path_and_query(variants[0].url)[0]}"
        is_ours = _is_ours(session, self._methods.get(address_of(variants[0]), set()))
        if sent.verb == "DELETE" and is_ours:
            session.close()
        if sent.verb == "GET" and is_ours and header(sent.headers, "last-event-id"):
            return _empty(405)  # a replayed call can't be resumed
        call = self._other_matcher.match(key.server, label, [content_of(each) for each in variants], may_repeat=True)
        if isinstance(call, Miss):
            # A server may refuse both of these, and clients then carry on.
            return _empty(405) if is_ours and sent.verb in ("GET", "DELETE") and has_mcp_headers(sent) else call
        exchange = call.exchange
        assert exchange.reply
        head = replayed_head(exchange.reply, session)
        if sent.verb != "GET" or not says_event_stream(head.headers):
            return response_to(exchange, head.headers, exchange.reply.frames, self._context.speed)
        if opening := next((frame for frame in exchange.reply.frames if endpoint_in(frame)), None):
            recorded = endpoint_target(exchange.request.url, endpoint_in(opening) or "")
            session, endpoint = self._sessions.open_sse(key.server, recorded, [each.url for each in variants])
            session.send(with_endpoint(opening, endpoint))
        return session.stream(head)


def _respond(session: LiveSession, playbacks: list[CallPlayback], answers: list[Object], *, is_batch: bool) -> Response:
    if session.stream_urls and all(each.recorded.is_answered_on_stream for each in playbacks):
        for answer in answers:
            session.send(message_event(answer))
        for playback in playbacks:
            session.in_background(playback.send_on_stream())
        return _empty(202)
    if not playbacks:
        return json_response(answers if is_batch else answers[0]) if answers else _empty(202)
    return batch_response(playbacks, answers) if is_batch else playbacks[0].response()


def _is_ours(session: LiveSession, recorded_methods: set[str | None]) -> bool:
    """Whether the replay stands in for the session's server. A forwarded miss may have opened a real one."""
    return session.is_replayed or INITIALIZE in recorded_methods or bool(recorded_methods and not session.id)


def _answer_without_recording(request: McpMessage, recorded_methods: set[str | None]) -> Object | None:
    """Answers what a client may ask by its own clock, or after an upgrade, though it didn't in the recording."""
    if not request.is_request or request.method in recorded_methods:
        return None
    if request.method == PING and recorded_methods:
        return {"jsonrpc": "2.0", "id": request.id, "result": {}}
    if request.method == DISCOVER and INITIALIZE in recorded_methods:  # the client then falls back to `initialize`
        return error_answer(request.id, "Method not found", METHOD_NOT_FOUND)
    return None


def _with_redacted_body(call: CassetteCall) -> Exchange:
    """The URL and the headers stay as recorded, since they must agree with the session that a reply names."""
    return replace(call.exchange, request=replace(call.exchange.request, body=call.request.body))


def _error_text(miss: Miss) -> str:
    return f"{REPLAY_MISS} {miss.method} {miss.reason}"


def _empty(status: int) -> list[ResponsePart]:
    return [ResponseHead(status, ()), EndReason.OK]
