"""Gives a reply to the live client: with its ids, in its dialect, at the chosen pace."""

import asyncio
import time
from dataclasses import replace

from a2atap.http import sse
from a2atap.http.framing import payload_of
from a2atap.http.headers import DIGESTS, VALIDATORS, conditions_in, without, without_wrong_digests
from a2atap.model.response_stream import Response, ResponseHead, ResponsePart, ResponseStream, without_framing
from a2atap.model.states import Phase, phase
from a2atap.model.traffic import EndReason, Frame, FrameKind, Headers, RecordedResponse
from a2atap.protocol import operations as op
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.encode import builders
from a2atap.protocol.encode.replies import ReplyEncoder
from a2atap.protocol.errors import HTTP_ERROR, INTERNAL_ERROR, ErrorKind, error_named
from a2atap.protocol.grpc.status import without_status
from a2atap.replay.id_map import IdMap
from a2atap.replay.matching.misses import Miss
from a2atap.replay.tasks.playback import TaskPlayback
from a2atap.replay.tasks.recorded_tasks import RecordedCall
from a2atap.util import jsontext
from a2atap.util.limits import BODY_BYTES


class Pacer:
    """Keeps to a schedule rather than to each gap, so that small delays don't add up."""

    def __init__(self, speed: float, recorded_now: float) -> None:
        self._speed, self._recorded, self._began = speed, recorded_now, time.monotonic()

    async def until(self, recorded: float) -> None:
        if self._speed:
            await asyncio.sleep((recorded - self._recorded) / self._speed - (time.monotonic() - self._began))


class ResponseBuilder:
    """Of one recorded call."""

    def __init__(
        self, take: RecordedCall, live: A2ARequest, ids: IdMap, speed: float, task: TaskPlayback | None = None
    ) -> None:
        self._take, self._live, self._ids, self._speed, self._task = take, live, ids, speed, task
        self._is_translated = live.dialect != take.a2a_request.dialect and live.method != op.GET_CARD

    def response(self) -> Response | Miss:
        exchange = self._take.exchange
        reply = exchange.reply
        if reply and any(map(self._was_not_kept, reply.frames)):
            why = f"is call {self._take.number}, whose reply was past a limit, and is not whole in the cassette."
            return Miss(exchange.peer, self._live.method, why)
        if self._is_translated and reply and (refusal := self._translated_refusal(reply)):
            return refusal
        is_unary = reply and exchange.ended is EndReason.OK and all(map(self._is_part_of_one, reply.frames))
        is_ready = reply and is_unary and not (self._speed or any(map(self._act_to_wait_for, range(len(reply.frames)))))
        # Whether a 304 suits the live request has to be decided before any of the reply is sent.
        if reply and (is_ready or self._not_modified_if()):
            return [self._head(reply), *(self._frame(n, frame) for n, frame in enumerate(reply.frames)), EndReason.OK]
        return self._play()

    async def _play(self) -> ResponseStream:
        exchange, task = self._take.exchange, self._task
        pace = Pacer(self._speed, exchange.at)
        if reply := exchange.reply:
            await pace.until(reply.at)
            yield self._head(reply)
            for index, frame in enumerate(reply.frames):
                if task and (act := self._act_to_wait_for(index)):
                    await task.until_act(act)
                    pace = Pacer(self._speed, task.story.acts[act].began)
                await pace.until(frame.at)
                if task and task.canceled and self._live.method in (*op.SENDS, op.SUBSCRIBE):
                    encoder = ReplyEncoder(self._live)
                    yield encoder.event(
                        builders.status_update(task.canceled) if encoder.streams else {"task": task.canceled}
                    )
                    yield EndReason.OK
                    return
                yield self._frame(index, frame)
        if exchange.ended is EndReason.CLIENT_CLOSED and not self._has_said_it_all():
            await asyncio.Event().wait()  # the peer had not finished when the client left, and so it doesn't now
        await pace.until(exchange.ended_at or 0)
        yield {EndReason.CLIENT_CLOSED: EndReason.OK, EndReason.INTERRUPTED: EndReason.PEER_CLOSED}.get(
            exchange.ended, exchange.ended
        )

    def _was_not_kept(self, frame: Frame) -> bool:
        """One that the peer itself cut off is played as it was."""
        return frame.form is FrameKind.TRUNCATED and (
            self._take.exchange.ended is EndReason.OK or len(frame.data) >= BODY_BYTES
        )

    def _is_part_of_one(self, frame: Frame) -> bool:
        return frame.form is FrameKind.BODY or (
            frame.form in (FrameKind.MESSAGE, FrameKind.TRAILERS) and self._live.method not in op.STREAMS
        )

    def _has_said_it_all(self) -> bool:
        last = next((event for event in reversed(self._take.events) if event), None)
        return last is not None and (last.kind in ("message", "error") or phase(last.state) is not Phase.ACTIVE)

    def _act_to_wait_for(self, index: int) -> int | None:
        reply = self._take.exchange.reply
        if self._task and reply and self._take.events[index] and self._live.method in (*op.SENDS, op.SUBSCRIBE):
            act = self._task.story.act_at(reply.frames[index].at)
            return act if act > self._task.act else None
        return None

    def _head(self, reply: RecordedResponse) -> ResponseHead:
        if self._is_translated and reply.status < 300:
            return self._with_recorded_headers(ReplyEncoder(self._live).head(), reply)
        headers = without_status(without_framing(reply.headers))  # a frame has gRPC's status
        if any(name.lower() in DIGESTS for name, _ in headers):  # redaction, live ids and spacing change the bytes
            headers = without_wrong_digests(headers, self._body(reply))
        only_event = self._take.events[0] if len(self._take.events) == 1 else None
        is_trailers_only = bool(self._live.grpc and only_event and only_event.error)
        return ResponseHead(reply.status, headers, is_trailers_only, self._not_modified_if())

    def _not_modified_if(self) -> Headers:
        exchange = self._take.exchange
        reply = exchange.original or exchange.reply
        return conditions_in(exchange.request.headers) if reply and reply.status == 304 else ()

    def _body(self, reply: RecordedResponse) -> bytes:
        return b"".join(self._for_the_client(index, frame).data for index, frame in enumerate(reply.frames))

    def _with_recorded_headers(self, head: ResponseHead, reply: RecordedResponse) -> ResponseHead:
        """Adds to a translated head the headers that don't depend on the dialect, such as Retry-After."""
        if bool(self._live.grpc) != bool(self._take.a2a_request.grpc):
            return head
        replaced = {*(name.lower() for name, _ in head.headers), *DIGESTS, *VALIDATORS, "a2a-version"}
        return replace(head, headers=head.headers + without(without_status(without_framing(reply.headers)), replaced))

    def _translated_refusal(self, reply: RecordedResponse) -> list[ResponsePart] | None:
        first = next((event for event in self._take.events if event), None)
        kind = self._kind_of(first.error) if first and first.error else None
        if not (first and kind):
            return None
        response_stream = ReplyEncoder(self._live).error(kind, first.text or kind.name)
        return [
            self._with_recorded_headers(part, reply) if isinstance(part, ResponseHead) else part
            for part in response_stream
        ]

    def _kind_of(self, error: str) -> ErrorKind | None:
        """None for an error that can be given as it was recorded."""
        is_http = error == HTTP_ERROR or not (self._live.grpc or self._take.a2a_request.grpc)
        return error_named(error) or (None if is_http else INTERNAL_ERROR)

    def _frame(self, index: int, frame: Frame) -> Frame:
        if self._task and index in self._take.cues:
            self._task.reach(self._take.cues[index])
        return self._for_the_client(index, frame)

    def _for_the_client(self, index: int, frame: Frame) -> Frame:
        event = self._take.events[index]
        if event is None and bool(self._live.grpc) != bool(self._take.a2a_request.grpc):
            return Frame(frame.at, b"")  # a comment or a trailer, for which the other binding has no place
        if event is None or self._live.method == op.GET_CARD:
            return frame
        if self._is_translated and not event.problem:
            if not event.error:
                return ReplyEncoder(self._live).event(self._ids.apply(event.body))
            if kind := self._kind_of(event.error):
                return ReplyEncoder(self._live).error_event(kind, event.text or kind.name)
        try:
            document = jsontext.parse(payload_of(frame) or b"")
        except ValueError:
            return frame
        if (with_live_ids := self._ids.in_document(document, self._take.a2a_request, self._live)) == document:
            return frame
        data = jsontext.dump(with_live_ids).encode()
        return Frame(frame.at, sse.with_data(frame.data, data) if frame.form is FrameKind.SSE else data, frame.form)


async def subscription(task: TaskPlayback, live: A2ARequest, speed: float) -> ResponseStream:
    """A stream that was never recorded, made of what the recording did see."""
    encoder, told = ReplyEncoder(live), task.snapshot()
    yield encoder.head()
    yield encoder.event({"task": told})
    pace = Pacer(speed, task.moment.at if task.moment else 0)
    while phase(task.state) is Phase.ACTIVE:
        if (step := task.next_step()) is not None:
            await pace.until(task.story.moments[step].at)
            task.reach(step)
        elif task.next_trigger:
            await task.until_act(task.act + 1)
        else:
            break
        for update in builders.updates_between(told, told := task.snapshot()):
            yield encoder.event(update)
    yield EndReason.OK
