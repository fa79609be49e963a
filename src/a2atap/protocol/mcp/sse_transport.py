"""The `endpoint` event of MCP's older SSE transport, which tells the client where to POST its messages."""

import re
from dataclasses import replace
from posixpath import dirname, join, normpath

from a2atap.http import sse
from a2atap.model.traffic import Frame, FrameKind
from a2atap.util import jsontext
from a2atap.util.urls import Origin, target_of
from a2atap.util.values import Json

MOST_BEFORE_ENDPOINT = 4096
_ENDPOINT_EVENT = re.compile(rb"^event: ?endpoint\r?$", re.MULTILINE)
_FIRST_DATA = re.compile(rb"^data: ?(https?://[^/\s]+(?=/))?", re.MULTILINE)


def endpoint_in(frame: Frame) -> str | None:
    """Returns the URL in an `endpoint` event as it is written, which is often relative. None for any other frame."""
    if frame.form is not FrameKind.SSE or b"endpoint" not in frame.data or field_of(frame, b"event") != b"endpoint":
        return None
    return (sse.data_of(frame.data) or b"").decode("utf-8", "replace").strip() or None


def with_endpoint(frame: Frame, url: str) -> Frame:
    return replace(frame, data=sse.with_data(frame.data, url.encode()))


class EndpointRewriter:
    """Makes a stream's `endpoint` relative, so that a client which reached the server through a listener stays on it.

    No chunk is delayed, so an origin that is itself split between two chunks is left as it is.
    """

    def __init__(self, server: Origin) -> None:
        self._server, self._start = server, b""

    def feed(self, chunk: bytes) -> bytes:
        if (seen := len(self._start)) >= MOST_BEFORE_ENDPOINT:
            return chunk
        self._start += chunk[:MOST_BEFORE_ENDPOINT]
        data = _FIRST_DATA.search(self._start)
        if not (data and data[1] and data.start(1) >= seen and _ENDPOINT_EVENT.search(self._start)):
            return chunk
        is_own = Origin.of(data[1].decode("latin-1")) == self._server
        return chunk[: data.start(1) - seen] + chunk[data.end(1) - seen :] if is_own else chunk


def message_event(document: Json) -> Frame:
    """Returns the event that carries a message. Streamable HTTP has the same."""
    return Frame(0, f"event: message\ndata: {jsontext.dump(document)}\n\n".encode(), FrameKind.SSE)


def endpoint_target(stream_url: str, endpoint: str) -> str:
    """Returns the path and query that a client POSTs to. Not by urljoin, which rejects a redaction placeholder."""
    target = target_of(f"http:{endpoint}" if endpoint.startswith("//") else endpoint)
    path, mark, query = target.partition("#")[0].partition("?")
    if not path.startswith("/"):
        base = target_of(stream_url).partition("?")[0] or "/"
        path = normpath(join(dirname(base), path)).rstrip("/") + "/" * path.endswith("/") if path else base
    return path + mark + query


def field_of(frame: Frame, name: bytes) -> bytes | None:
    """Returns the value of an event's field other than data, such as `event` or `id`."""
    fields = (line.partition(b":") for line in reversed(sse.other_lines(frame.data)))
    return next((value.removeprefix(b" ") for key, _, value in fields if key == name), None)
