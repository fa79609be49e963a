"""Sends what the server said because of one recorded call, with the live client's ids."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import aclosing
from itertools import count

from a2atap.http.framing import says_event_stream
from a2atap.http.headers import DIGESTS, with_header, without
from a2atap.model.response_stream import ResponseHead, ResponseStream, without_framing
from a2atap.model.traffic import EndReason, Frame, FrameKind, RecordedResponse, header
from a2atap.protocol.mcp.errors import error_answer
from a2atap.protocol.mcp.messages import CANCELLED, PING, SESSION_HEADER, SUBSCRIPTION_ID, McpMessage, messages_in_frame
from a2atap.protocol.mcp.sse_transport import message_event
from a2atap.replay.captured.matcher import CapturedContext
from a2atap.replay.mcp.recorded import RecordedMcpCall, ServerEvent
from a2atap.replay.mcp.sessions import LiveSession, PendingQuestion
from a2atap.replay.response import Pacer
from a2atap.util import jsontext
from a2atap.util.values import Json, get_in

_question_ids = count(1_000_000)  # apart from those of a real server that gets the session's misses


def replayed_head(reply: RecordedResponse, session: LiveSession) -> ResponseHead:
    headers = without(without_framing(reply.headers), DIGESTS)
    if header(headers, SESSION_HEADER):
        headers = with_header(headers, SESSION_HEADER, session.id) if session.id else without(headers, [SESSION_HEADER])
    return ResponseHead(reply.status, headers)


class CallPlayback:
    def __init__(
        self, recorded: RecordedMcpCall, live: McpMessage, session: LiveSession, context: CapturedContext
    ) -> None:
        self.recorded, self._live, self.session = recorded, live, session
        self._ids, self._pacer = context.ids, Pacer(context.speed, recorded.exchange.at)
        self._questions: dict[ServerEvent, PendingQuestion] = {}
        self._live_question_ids: dict[str, int] = {}
        self._error: str | None = None

    async def response(self) -> ResponseStream:
        """The reply to the POST, in streamable HTTP."""
        exchange = self.recorded.exchange
        if reply := exchange.reply:
            await self._pacer.until(reply.at)
            yield replayed_head(reply, self.session)
            async with aclosing(self.frames()) as frames:
                async for frame in frames:
                    yield frame
        if self.recorded.call.answer or self._error:
            yield EndReason.OK
            return
        if exchange.ended is EndReason.CLIENT_CLOSED:
            await asyncio.Event().wait()  # the recorded client left first, so stay open until this one leaves
        await self._pacer.until(exchange.ended_at or 0)
        yield EndReason.PEER_CLOSED if exchange.ended is EndReason.INTERRUPTED else exchange.ended

    async def send_on_stream(self) -> None:
        """Plays the call in the SSE transport, where a call without an answer may have lost its stream."""
        async for frame in self.frames():
            if frame.form is FrameKind.SSE:  # which leaves out the body of the 202
                self.session.send(frame)
        stream, call = self.recorded.session.stream, self.recorded.call
        is_lost = stream and stream.ended in (EndReason.OK, EndReason.PEER_CLOSED) and call.ended_at == stream.ended_at
        if stream and is_lost and not call.answer:
            await self._pacer.until(stream.ended_at or 0)
            self.session.send(stream.ended)

    async def frames(self) -> AsyncGenerator[Frame]:
        """Yields the frames of the call's own reply, and sends the others on the session's GET stream."""
        for event in self.recorded.events:
            await self._pacer.until(event.frame.at)
            if event.follows:
                await event.follows.played.wait()
            self._error = await self._wrong_answer_before(event.frame.at)
            if self._error:
                yield _framed(error_answer(self._live.id, self._error), self.recorded.events[-1])
                return
            is_answer = event.message is not None and event.message.is_answer
            frame = self._live_frame(event)
            if is_answer and self.recorded.later_events and self.recorded not in self.session.seen:
                # Only once, or a client that lists the tools whenever they change might never stop.
                self.session.seen.add(self.recorded)
                self.session.in_background(self._send_later(self.recorded.later_events))
            if event.is_on_get_stream and not is_answer:
                self.session.send(frame)
            else:
                yield frame

    async def _send_later(self, events: Iterable[ServerEvent]) -> None:
        for event in events:
            await self._pacer.until(event.frame.at)
            self.session.send(self._live_frame(event))

    async def _wrong_answer_before(self, at: float) -> str | None:
        """Waits for the answers that the server had by then. Returns an error if one is not as recorded."""
        for event, question in list(self._questions.items()):
            if event.answered_at <= at:
                await self._questions.pop(event).answered.wait()
                if question.error:
                    return question.error
        return None

    def _live_frame(self, event: ServerEvent) -> Frame:
        if (message := event.message) is None:
            return event.frame
        document = jsontext.parse(self._ids.to_live(jsontext.dump(message.document)))
        request = self.recorded.call.request
        if message.is_request:
            document["id"] = self._ask(event, message)
        elif message.is_answer and message.id == request.id:
            document["id"] = self._live.id
        params = McpMessage(document).params
        if request.progress_token is not None and message.params.get("progressToken") == request.progress_token:
            if self._live.progress_token is None:
                return Frame(event.frame.at, b"")
            params["progressToken"] = self._live.progress_token
        if message.method == CANCELLED and (asked := self._live_question_ids.get(repr(params.get("requestId")))):
            params["requestId"] = asked
        for meta in (get_in(params, "_meta"), get_in(document, "result", "_meta")):
            if get_in(meta, SUBSCRIPTION_ID) == request.id:
                meta[SUBSCRIPTION_ID] = self._live.id
        return _framed(document, event)

    def _ask(self, event: ServerEvent, message: McpMessage) -> int:
        """Returns a new id for a request to the client. The recorded id may be in use by another call."""
        live_id = self._live_question_ids[repr(message.id)] = next(_question_ids)
        question = self.session.questions[live_id] = PendingQuestion(self.recorded, event)
        if event.client_answer and message.method != PING:
            self._questions[event] = question
        return live_id


async def batch_response(playbacks: Sequence[CallPlayback], other_answers: Sequence[Json]) -> ResponseStream:
    """Joins the replies to the requests of a batch, which need not have been one batch in the recording."""
    if failed := next((each for each in playbacks if not each.recorded.call.answer), None):
        async with aclosing(failed.response()) as parts:
            async for part in parts:
                yield part
        return
    reply = playbacks[0].recorded.exchange.reply
    assert reply
    yield replayed_head(reply, playbacks[0].session)
    documents = _documents(playbacks, other_answers)
    if says_event_stream(reply.headers):
        async for document in documents:
            yield message_event(document)
    else:
        yield Frame(0, jsontext.dump([each async for each in documents if "method" not in each]).encode())
    yield EndReason.OK


async def _documents(playbacks: Sequence[CallPlayback], others: Sequence[Json]) -> AsyncGenerator[Json]:
    for document in others:
        yield document
    for playback in playbacks:
        async for frame in playback.frames():
            for message in messages_in_frame(frame):
                yield message.document


def _framed(document: Json, like: ServerEvent) -> Frame:
    if like.frame.form is FrameKind.SSE:
        return message_event(document)
    return Frame(like.frame.at, jsontext.dump(document).encode())
