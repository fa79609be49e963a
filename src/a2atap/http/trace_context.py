"""Reads a request's distributed trace ids, from W3C traceparent or from a2a.trace metadata."""

import re
from typing import NamedTuple

from a2atap.model.traffic import Headers, header
from a2atap.util.values import Json, object_at, string_at

_TRACEPARENT = re.compile(
    r"""
    (?!ff) (?P<version>[0-9a-f]{2})
    - (?!0{32}) (?P<trace>[0-9a-f]{32})
    - (?!0{16}) (?P<span>[0-9a-f]{16})
    - [0-9a-f]{2}
    (?P<more>-.*)?
    """,
    re.VERBOSE,
)


class TraceContext(NamedTuple):
    carrier: str
    """Where the ids came from: traceparent or a2a.trace."""
    trace: str
    span: str | None
    parent_span: str | None = None


def trace_context(headers: Headers, params: Json) -> TraceContext | None:
    places = object_at(params, "metadata"), object_at(params, "message", "metadata")
    for value in (header(headers, "traceparent"), *(string_at(place, "traceparent") for place in places)):
        if value and (context := _read_traceparent(value)):
            return context
    for place in places:
        ids = object_at(place, "a2a.trace") or object_at(place, "a2a", "trace")
        if trace := _either_case(ids, "traceId", "trace_id"):
            spans = _either_case(ids, "spanId", "span_id"), _either_case(ids, "parentSpanId", "parent_span_id")
            return TraceContext("a2a.trace", trace, *spans)
    return None


def _read_traceparent(value: str) -> TraceContext | None:
    """Parses a W3C traceparent, in which only versions after 00 may have more fields. None if it is invalid."""
    match = _TRACEPARENT.fullmatch(value.strip())
    if match is None or (match["more"] and match["version"] == "00"):
        return None
    return TraceContext("traceparent", match["trace"], match["span"])


def _either_case(holder: Json, camel: str, snake: str) -> str | None:
    return string_at(holder, camel) or string_at(holder, snake)
