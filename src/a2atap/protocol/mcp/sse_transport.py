"""The `endpoint` event of MCP's older SSE transport, which tells the client where to POST its messages."""

from dataclasses import replace
from posixpath import dirname, join, normpath

from a2atap.http import sse
from a2atap.model.traffic import Frame, FrameKind
from a2atap.util import jsontext
from a2atap.util.urls import target_of
from a2atap.util.values import Json


def endpoint_in(frame: Frame) -> str | None:
    """Returns the URL in an `endpoint` event as it is written, which is often relative. None for any other frame."""
    if frame.form is not FrameKind.SSE or b"endpoint" not in frame.data or field_of(frame, b"event") != b"endpoint":
        return None
    return (sse.data_of(frame.data) or b"").decode("utf-8", "replace").strip() or None


def with_endpoint(frame: Frame, url: str) -> Frame:
    return replace(frame, data=sse.with_data(frame.data, url.encode()))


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
