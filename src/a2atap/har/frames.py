"""Cuts the body of a HAR entry into the chunks that the recorder takes, and gives each a time."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from a2atap.har.bodies import Body
from a2atap.har.schema import EventSourceMessage
from a2atap.model.traffic import Frame, FrameKind

_EVENT_END = re.compile(rb"\r?\n\r?\n|\r\r")
_DATA_LINE = re.compile(rb"^data:", re.MULTILINE)


def of_body(body: Body, at: float) -> list[Frame]:
    return [Frame(at, body.data, FrameKind.BODY if body.is_whole else FrameKind.TRUNCATED)]


def of_stream(body: Body, began: float, ended: float) -> list[Frame]:
    """Puts the first event at the stream's start, and the rest at its end.

    So a task is known before other calls name it, and no poll that was made meanwhile seems to show an older state.
    """
    data = body.data
    ends = [match.end() for match in _EVENT_END.finditer(data)]
    first_data = _DATA_LINE.search(data)
    first = next((end for end in ends if first_data and end > first_data.start()), 0)
    last = len(data) if body.is_whole else max(ends, default=0)
    frames = [Frame(began, data[:first]), Frame(ended, data[first:last])]
    return frames if body.is_whole else [*frames, Frame(ended, data[last:], FrameKind.TRUNCATED)]


def of_events(events: Sequence[EventSourceMessage], began: float) -> Iterator[Frame]:
    """Writes Chrome's parsed events as a stream again."""
    for event in events:
        fields = [("event", "" if event.name == "message" else event.name), ("id", event.id)]
        lines = [f"{name}: {value}" for name, value in fields if value]
        lines += [f"data: {line}" for line in event.data.split("\n")]
        began = event.time if began < event.time < began + 86400 else began
        yield Frame(began, "\n".join([*lines, "", ""]).encode("utf-8", "replace"))


def of_grpc_as_json(body: Body, began: float, ended: float) -> list[Frame]:
    """Splits a gRPC reply as a2atap exports it: one JSON object for each message, and then the trailers."""
    text, position, decoder = body.data.decode("utf-8", "surrogateescape"), 0, json.JSONDecoder()
    frames: list[Frame] = []
    with suppress(ValueError, RecursionError):
        while text.startswith("{", position):
            start, position = position, decoder.raw_decode(text, position)[1]
            message = text[start:position].encode("utf-8", "surrogateescape")
            frames.append(Frame(ended if frames else began, message, FrameKind.MESSAGE))
    if not body.is_whole or text.startswith("{", position):
        frames.append(Frame(ended, b"", FrameKind.TRUNCATED))
    elif trailers := text[position:]:
        frames.append(Frame(ended, trailers.encode("utf-8", "surrogateescape"), FrameKind.TRAILERS))
    return frames
