"""Turns the recorded reply to a captured call into a live one."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from a2atap.http.headers import DIGESTS, without_wrong_digests
from a2atap.model.omissions import Omission, omits
from a2atap.model.response_stream import Response, ResponseHead, ResponseStream, replayable_headers
from a2atap.model.traffic import CallKind, EndReason, Exchange, Frame, FrameKind, Headers
from a2atap.replay.captured.deltas import StreamedTexts
from a2atap.replay.response import REPLAYED_END, Pacer
from a2atap.util.limits import BODY_BYTES


def is_whole(exchange: Exchange) -> bool:
    """Whether the cassette has all that the server sent. A reply that the server itself broke off is whole."""
    return not omits(exchange, Omission.REPLY) and not any(
        frame.form is FrameKind.TRUNCATED and (exchange.ended is EndReason.OK or len(frame.data) >= BODY_BYTES)
        for frame in (exchange.reply.frames if exchange.reply else ())
    )


def renamed(data: bytes, rename: Callable[[str], str]) -> bytes:
    """Applies `rename` to a body or a frame, unless it is binary."""
    try:
        return rename(data.decode()).encode()
    except UnicodeDecodeError:
        return data


def renamed_headers(headers: Headers, rename: Callable[[str], str]) -> Headers:
    return tuple([(name, rename(value)) for name, value in headers])


def renamed_frames(exchange: Exchange, rename: Callable[[str], str]) -> list[Frame]:
    """Returns the frames of a reply with `rename` applied to their text."""
    frames = exchange.reply.frames if exchange.reply else []
    if exchange.kind is CallKind.MODEL:
        frames = StreamedTexts(exchange.request, frames).renamed(rename)
    return [replace(frame, data=renamed(frame.data, rename)) for frame in frames]


def renamed_exchange(exchange: Exchange, rename: Callable[[str], str]) -> Exchange:
    request, reply = exchange.request, exchange.reply
    headers, body = renamed_headers(request.headers, rename), renamed(request.body, rename)
    if reply:
        reply = replace(reply, headers=renamed_headers(reply.headers, rename), frames=renamed_frames(exchange, rename))
    return replace(exchange, request=replace(request, url=rename(request.url), headers=headers, body=body), reply=reply)


def response_to(exchange: Exchange, headers: Headers, frames: Sequence[Frame], speed: float) -> Response:
    """Returns a response with the status, the timing and the end that `exchange` had."""
    headers = replayable_headers(headers, exchange.request.verb)
    if any(name.lower() in DIGESTS for name, _ in headers):  # redaction, live ids and spacing change the bytes
        headers = without_wrong_digests(headers, b"".join(frame.data for frame in frames))
    head = ResponseHead(exchange.reply.status, headers) if exchange.reply else None
    if head and not speed and exchange.ended is EndReason.OK and all(each.form is FrameKind.BODY for each in frames):
        return [head, *frames, EndReason.OK]
    return _play(exchange, head, frames, speed)


async def _play(exchange: Exchange, head: ResponseHead | None, frames: Sequence[Frame], speed: float) -> ResponseStream:
    pacer = Pacer(speed, exchange.at)
    if head and exchange.reply:
        await pacer.until(exchange.reply.at)
        yield head
        for frame in frames:
            await pacer.until(frame.at)
            yield frame
    if exchange.ended is EndReason.CLIENT_CLOSED:
        await asyncio.Event().wait()  # the recorded client left first, so stay open until this one leaves
    await pacer.until(exchange.ended_at or 0)
    yield REPLAYED_END.get(exchange.ended, exchange.ended)
