"""One call's HTTP messages as they crossed the wire. Their bytes are sent once, and the page derives each view."""

import base64
from dataclasses import dataclass
from typing import Literal, NamedTuple

from a2atap.model.traffic import Exchange, Frame, FrameKind, Headers, RecordedResponse, Request
from a2atap.util.errors import BadInput
from a2atap.util.text import escape_controls
from a2atap.viewmodel.blocks import HeaderList
from a2atap.viewmodel.detail.messages import frame_label

type Side = Literal["request", "reply", "original_request", "original_reply"]

_BYTES_FOR_A_MESSAGE = 300_000


class Piece(NamedTuple):
    """A body, or one frame of a stream."""

    form: str
    """The name of its `FrameKind`, in lower case."""
    after: float | None
    """The seconds since the call began. None for a whole body."""
    note: str
    data: str
    """The exact text, which is not escaped, or else base64."""
    is_binary: bool
    omitted: int
    """How many bytes were cut from the end."""


@dataclass(frozen=True)
class HttpMessage:
    start_line: str
    headers: Headers
    pieces: list[Piece]


@dataclass(frozen=True)
class Traffic:
    total: int
    """The number of frames in the longer of the replies."""
    messages: dict[Side, HttpMessage]
    rewritten: str | None


def traffic_page(exchange: Exchange, first: int, count: int, *, whole: bool = False) -> Traffic:
    """Return the requests, and the replies with some of their frames. Long ones are cut unless `whole` is true."""
    messages, total = {}, 1
    for side, message in _sides(exchange).items():
        frames = _frames(message)
        total = max(total, len(frames))
        shown = frames if isinstance(message, Request) else frames[first : first + count]
        most_bytes = None if whole or not shown else _BYTES_FOR_A_MESSAGE // len(shown)
        messages[side] = HttpMessage(
            escape_controls(
                f"{message.verb} {message.url}" if isinstance(message, Request) else f"HTTP {message.status}"
            ),
            HeaderList.of(message.headers).pairs,
            [_piece(exchange, message, frame, most_bytes) for frame in shown],
        )
    return Traffic(total, messages, exchange.rewritten and escape_controls(exchange.rewritten))


def whole_piece(exchange: Exchange, side: Side, index: int) -> Piece:
    message = _side(exchange, side)
    if index >= len(frames := _frames(message)):
        raise BadInput(f"the {side.replace('_', ' ')} has no frame {index}.")
    return _piece(exchange, message, frames[index], None)


def body_of(exchange: Exchange, side: Side) -> str:
    """Return the whole of a body, as base64."""
    frames = (frame for frame in _frames(_side(exchange, side)) if frame.form is not FrameKind.TRAILERS)
    return base64.b64encode(b"".join(frame.data for frame in frames)).decode()


def _sides(exchange: Exchange) -> dict[Side, Request | RecordedResponse]:
    sides: dict[Side, Request | RecordedResponse | None] = {
        "request": exchange.request,
        "original_request": exchange.original_request,
        "reply": exchange.reply,
        "original_reply": exchange.original,
    }
    return {side: message for side, message in sides.items() if message}


def _side(exchange: Exchange, side: Side) -> Request | RecordedResponse:
    if (message := _sides(exchange).get(side)) is None:
        raise BadInput(f"the call has no {side.replace('_', ' ')}.")
    return message


def _frames(message: Request | RecordedResponse) -> list[Frame]:
    if isinstance(message, RecordedResponse):
        return message.frames
    return [Frame(0, message.body, FrameKind.TRUNCATED if message.truncated else FrameKind.BODY)]


def _piece(exchange: Exchange, message: Request | RecordedResponse, frame: Frame, most_bytes: int | None) -> Piece:
    after, note = None, ""
    if isinstance(message, Request):
        note = "(the rest was not kept)" if message.truncated else ""
    elif frame.form is not FrameKind.BODY:
        after, note = round(frame.at - exchange.at, 4), frame_label(message, frame.form).strip()
    kept = frame.data[:most_bytes]
    is_binary = not _is_text(frame.data)
    data = base64.b64encode(kept).decode() if is_binary else kept.decode("utf-8", "ignore")
    return Piece(frame.form.name.lower(), after, note, data, is_binary, len(frame.data) - len(kept))


def _is_text(data: bytes) -> bool:
    try:
        return "\0" not in data.decode()
    except UnicodeDecodeError:
        return False
