"""Builds replayed responses, with the live client's ids, in its dialect, and at the chosen speed."""

import asyncio
import time
from dataclasses import replace

from a2atap.http import sse
from a2atap.http.framing import payload_of
from a2atap.http.headers import DIGESTS, VALIDATORS, conditions_in, without, without_wrong_digests
from a2atap.model.omissions import Omission, omits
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

REPLAYED_END = {EndReason.CLIENT_CLOSED: EndReason.OK, EndReason.INTERRUPTED: EndReason.PEER_CLOSED}


class Pacer:
    """Reproduces recorded timing. It sleeps until deadlines rather than for gaps, so that delays don't add up."""

    def __init__(self, speed: float, recorded_now: float) -> None:
        self._speed, self._recorded, self._began = speed, recorded_now, time.monotonic()

    async def until(self, recorded: float) -> None:
        if self._speed:
            await asyncio.sleep((recorded - self._recorded) / self._speed - (time.monotonic() - self._began))


class ResponseBuilder:
    """Turns one recorded call into the response to a live request. If given a playback, it advances it too."""

    def __init__(
        self, call: RecordedCall, live: A2ARequest, ids: IdMap, speed: float, playback: TaskPlayback | None = None
    ) -> None:
        self._call, self._live, self._ids, self._speed, self._playback = call, live, ids, speed, playback
        self._is_translated = live.dialect != call.a2a_request.dialect and live.method != op.GET_CARD

    def response(self) -> Response | Miss:
        """Returns a list of parts if there is nothing to wait for, and otherwise a stream.

        Returns a `Miss` if the cassette holds only part of the reply.
        """
        exchange = self._call.exchange
        reply = exchange.reply
        if omits(exchange, Omission.REPLY):
            why = f"is call {self._call.number}, which can't be replayed: {Omission.REPLY}."
            return Miss(exchange.peer, self._live.method, why)
        if reply and any(map(self._was_truncated_by_tap, reply.frames)):
            why = f"is call {self._call.number}, whose reply was past a limit, and is not whole in the cassette."
            return Miss(exchange.peer, self._live.method, why)
        if self._is_translated and reply and (refusal := self._translated_error()):
            return refusal
        is_unary = reply and exchange.ended is EndReason.OK and all(map(self._is_unary_frame, reply.frames))
        is_ready = reply and is_unary and not self._has_to_wait(reply)
        # Whether a 304 suits the live request has to be decided before any of the reply is sent.
        if reply and (is_ready or self._not_modified_if()):
            head = self._head(reply)
            frames = [self._play_frame(index, frame) for index, frame in enumerate(reply.frames)]
            return [head, *frames, EndReason.OK]
        return self._play()

    async def _play(self) -> ResponseStream:
        exchange, playback = self._call.exchange, self._playback
        pacer = Pacer(self._speed, exchange.at)
        if reply := exchange.reply:
            await pacer.until(reply.at)
            yield self._head(reply)
            for index, frame in enumerate(reply.frames):
                if playback and (turn := self._turn_to_wait_for(index)):
                    await playback.wait_for_turn(turn)
                    pacer = Pacer(self._speed, playback.recorded.turns[turn].began)
                await pacer.until(frame.at)
                if playback and playback.canceled and self._live.method in (*op.SENDS, op.SUBSCRIBE):
                    encoder = ReplyEncoder(self._live)
                    yield encoder.event(
                        builders.status_update(playback.canceled) if encoder.streams else {"task": playback.canceled}
                    )
                    yield EndReason.OK
                    return
                yield self._play_frame(index, frame)
        if exchange.ended is EndReason.CLIENT_CLOSED and not self._has_final_event():
            await asyncio.Event().wait()  # the recorded client left first, so stay open until this one leaves
        await pacer.until(exchange.ended_at or 0)
        yield self._end

    @property
    def _end(self) -> EndReason:
        return REPLAYED_END.get(self._call.exchange.ended, self._call.exchange.ended)

    def _was_truncated_by_tap(self, frame: Frame) -> bool:
        """Whether the tap truncated this frame at a size limit. A frame that the peer cut off is replayed as it is."""
        return frame.form is FrameKind.TRUNCATED and (
            self._call.exchange.ended is EndReason.OK or len(frame.data) >= BODY_BYTES
        )

    def _is_unary_frame(self, frame: Frame) -> bool:
        return frame.form is FrameKind.BODY or (
            frame.form in (FrameKind.MESSAGE, FrameKind.TRAILERS) and self._live.method not in op.STREAMS
        )

    def _has_final_event(self) -> bool:
        """Whether the last recorded event is a message, an error, or a state in which the task stops."""
        last = next((event for event in reversed(self._call.events) if event), None)
        return last is not None and (last.kind in ("message", "error") or phase(last.state) is not Phase.ACTIVE)

    def _has_to_wait(self, reply: RecordedResponse) -> bool:
        return bool(self._speed) or any(map(self._turn_to_wait_for, range(len(reply.frames))))

    def _turn_to_wait_for(self, index: int) -> int | None:
        """Returns the turn that a frame belongs to, if the live client has yet to begin that turn."""
        reply = self._call.exchange.reply
        if self._playback and reply and self._call.events[index] and self._live.method in (*op.SENDS, op.SUBSCRIBE):
            turn = self._playback.recorded.turn_at(reply.frames[index].at)
            return turn if turn > self._playback.turn else None
        return None

    def _head(self, reply: RecordedResponse) -> ResponseHead:
        if self._is_translated and reply.status < 300:
            return self._with_recorded_headers(ReplyEncoder(self._live).head())
        headers = without_status(without_framing(reply.headers))  # gRPC's status is sent in a frame
        if any(name.lower() in DIGESTS for name, _ in headers):  # redaction, live ids and spacing change the bytes
            headers = without_wrong_digests(headers, self._body(reply))
        only_event = self._call.events[0] if len(self._call.events) == 1 else None
        is_trailers_only = bool(self._live.grpc and only_event and only_event.error)
        return ResponseHead(reply.status, headers, is_trailers_only, self._not_modified_if())

    def _not_modified_if(self) -> Headers:
        exchange = self._call.exchange
        reply = exchange.original or exchange.reply
        return conditions_in(exchange.request.headers) if reply and reply.status == 304 else ()

    def _body(self, reply: RecordedResponse) -> bytes:
        return b"".join(self._adapt_frame(index, frame).data for index, frame in enumerate(reply.frames))

    def _with_recorded_headers(self, head: ResponseHead) -> ResponseHead:
        """Adds to a translated head the headers that don't depend on the dialect, such as Retry-After."""
        reply = self._call.exchange.reply
        if reply is None or bool(self._live.grpc) != bool(self._call.a2a_request.grpc):
            return head
        replaced = {*(name.lower() for name, _ in head.headers), *DIGESTS, *VALIDATORS, "a2a-version"}
        return replace(head, headers=head.headers + without(without_status(without_framing(reply.headers)), replaced))

    def _translated_error(self) -> list[ResponsePart] | None:
        first = next((event for event in self._call.events if event), None)
        kind = self._error_kind(first.error) if first and first.error else None
        if not (first and kind):
            return None
        return self._with_recorded_head(ReplyEncoder(self._live).error(kind, first.text or kind.name))

    def _with_recorded_head(self, parts: list[ResponsePart]) -> list[ResponsePart]:
        return [self._with_recorded_headers(part) if isinstance(part, ResponseHead) else part for part in parts]

    def _error_kind(self, error: str) -> ErrorKind | None:
        """Returns the error to encode in the live dialect, or None if the recorded one can be sent unchanged."""
        is_http = error == HTTP_ERROR or not (self._live.grpc or self._call.a2a_request.grpc)
        return error_named(error) or (None if is_http else INTERNAL_ERROR)

    def _play_frame(self, index: int, frame: Frame) -> Frame:
        if self._playback and index in self._call.update_by_frame:
            self._playback.advance_to(self._call.update_by_frame[index])
        return self._adapt_frame(index, frame)

    def _adapt_frame(self, index: int, frame: Frame) -> Frame:
        event = self._call.events[index]
        if event is None and bool(self._live.grpc) != bool(self._call.a2a_request.grpc):
            return Frame(frame.at, b"")  # a comment or a trailer, for which the other binding has no place
        if event is None or self._live.method == op.GET_CARD:
            return frame
        if self._is_translated and not event.problem:
            if not event.error:
                return ReplyEncoder(self._live).event(self._ids.apply(event.body))
            if kind := self._error_kind(event.error):
                return ReplyEncoder(self._live).error_event(kind, event.text or kind.name)
        try:
            document = jsontext.parse(payload_of(frame) or b"")
        except ValueError:
            return frame
        if (with_live_ids := self._ids.in_document(document, self._call.a2a_request, self._live)) == document:
            return frame
        data = jsontext.dump(with_live_ids).encode()
        return Frame(frame.at, sse.with_data(frame.data, data) if frame.form is FrameKind.SSE else data, frame.form)


async def subscription(playback: TaskPlayback, live: A2ARequest, speed: float) -> ResponseStream:
    """Builds a subscription that was never recorded from the task's recorded updates."""
    encoder, snapshot = ReplyEncoder(live), playback.snapshot()
    yield encoder.head()
    yield encoder.event({"task": snapshot})
    pacer = Pacer(speed, playback.last_update.at if playback.last_update else 0)
    while phase(playback.state) is Phase.ACTIVE:
        if (step := playback.next_step()) is not None:
            await pacer.until(playback.recorded.updates[step].at)
            playback.advance_to(step)
        elif playback.next_trigger:
            await playback.wait_for_turn(playback.turn + 1)
        else:
            break
        previous, snapshot = snapshot, playback.snapshot()
        for update in builders.updates_between(previous, snapshot):
            yield encoder.event(update)
    yield EndReason.OK
