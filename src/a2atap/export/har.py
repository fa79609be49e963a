"""Exports a run as HAR 1.2, with an entry for each call of any kind."""

import base64
import re
import string
from collections.abc import Iterator
from dataclasses import replace
from http import HTTPStatus
from importlib.metadata import version
from urllib.parse import parse_qsl, quote

from a2atap.model.response_stream import without_framing
from a2atap.model.traffic import CallKind, EndReason, Exchange, FrameKind, Headers, RecordedResponse, Request, header
from a2atap.protocol.decode.requests import path_and_query
from a2atap.protocol.models.framing import to_wire
from a2atap.query.sources import CALLS, CAPTURED_SOURCES, TOOL_CALLS
from a2atap.store.read.recording import Recording
from a2atap.util import jsontext
from a2atap.util.text import escape_controls, iso_time
from a2atap.util.values import Object
from a2atap.viewmodel.captured.phrases import request_line
from a2atap.viewmodel.captured.summaries import callee_of, in_time_order

_CALL_FIELDS = ("id", "run", "peer", "method", "delegation", "error", "ended", "rewritten", "replayed")
_CAPTURED_FIELDS = (
    "id",
    "run",
    "caller",
    "parent",
    "model",
    "input_tokens",
    "output_tokens",
    "tool",
    "error",
    "replayed",
)
_CHARSET = re.compile(r'charset="?([^";\s]*)', re.IGNORECASE)


def har(recording: Recording) -> Iterator[str]:
    creator = jsontext.dump({"name": "a2atap", "version": version("a2atap")})
    mode = jsontext.dump(recording.runs[-1].setup.mode if recording.runs else None)
    yield f'{{"log":{{"version":"1.2","creator":{creator},"_mode":{mode},"entries":['
    for number, entry in enumerate(_entries(recording)):
        separator = "," if number else ""
        yield f"{separator}\n{escape_controls(jsontext.dump(entry))}"
    yield "\n]}}\n"


def _entries(recording: Recording) -> Iterator[Object]:
    for call in in_time_order(recording, (CALLS, *CAPTURED_SOURCES)):
        if call.source is TOOL_CALLS and call.columns["_position"]:  # the calls of a batch share one request
            continue
        exchange = recording.exchange(call)
        if call.source is CALLS:
            facts = {field: call[field] for field in _CALL_FIELDS}
            comment = f"{call['id']} {call['peer']} {call['method']}"
            yield _entry(exchange, is_grpc=call["binding"] == "grpc") | {"comment": comment, "_a2a": facts}
        else:
            facts = {field: call[field] for field in _CAPTURED_FIELDS if field in call.source.fields}
            facts |= {"kind": exchange.kind, "ended": exchange.ended, "rewritten": exchange.rewritten}
            comment = f"{call['id']} {callee_of(call)} {request_line(exchange)}"
            yield _entry(_as_sent(exchange), is_grpc=False) | {"comment": comment, "_captured": facts}


def _as_sent(exchange: Exchange) -> Exchange:
    """Put back the binary framing of a model's stream, whose events are stored as JSON."""
    if exchange.kind is not CallKind.MODEL or (reply := exchange.reply) is None:
        return exchange
    frames = [replace(frame, data=to_wire(exchange.request, reply.headers, frame)) for frame in reply.frames]
    return replace(exchange, reply=replace(reply, frames=frames))


def _entry(exchange: Exchange, *, is_grpc: bool) -> Object:
    # Status 0 is how browsers say "no reply".
    reply = exchange.reply or RecordedResponse(exchange.ended_at or exchange.at, 0)
    last_seen = exchange.ended_at or max((frame.at for frame in reply.frames), default=reply.at)
    wait, receive = (round(max(seconds, 0) * 1000, 3) for seconds in (reply.at - exchange.at, last_seen - reply.at))
    ending = exchange.ended + (f": {exchange.reason}" if exchange.reason else "")
    default_version = "HTTP/2" if is_grpc else ""  # an empty version is how browsers say "unknown"
    reply_version = (exchange.reply_http_version or default_version) if exchange.reply else ""
    return {
        "startedDateTime": iso_time(exchange.at),
        "time": round(wait + receive, 3),
        "request": _request(exchange.request, exchange.request_http_version or default_version),
        "response": _response(reply, reply_version) | ({} if exchange.ended is EndReason.OK else {"_error": ending}),
        "cache": {},
        "timings": {"send": 0, "wait": wait, "receive": receive},
        **({"_original": _response(exchange.original, reply_version)} if exchange.original else {}),
    }


def _request(request: Request, http_version: str) -> Object:
    url = quote(request.url, string.punctuation, errors="surrogateescape")
    mime_type = _decoded(header(request.headers, "content-type"))
    sent = {"mimeType": mime_type, "text": request.body.decode("utf-8", "replace")}
    if not _is_text(mime_type, request.body):  # HAR has no encoding for a request's body
        sent["_base64"] = base64.b64encode(request.body).decode()
    return {
        "method": request.verb,
        "url": url,
        "httpVersion": http_version,
        "queryString": _pairs(tuple(parse_qsl(path_and_query(url)[1], keep_blank_values=True))),
        **_message(request.headers, request.body, is_truncated=request.truncated),
        **({"postData": sent} if request.body else {}),
    }


def _response(reply: RecordedResponse, http_version: str) -> Object:
    body, mime_type = b"".join(frame.data for frame in reply.frames), _decoded(header(reply.headers, "content-type"))
    text = (
        {"text": body.decode()}
        if _is_text(mime_type, body)
        else {"text": base64.b64encode(body).decode(), "encoding": "base64"}
    )
    return {
        "status": reply.status,
        "statusText": HTTPStatus(reply.status).phrase if reply.status in HTTPStatus else "",
        "httpVersion": http_version,
        "redirectURL": _decoded(header(reply.headers, "location")),
        "content": {"size": len(body), "mimeType": mime_type, **text},
        **_message(reply.headers, body, is_truncated=any(frame.form is FrameKind.TRUNCATED for frame in reply.frames)),
    }


def _message(headers: Headers, body: bytes, *, is_truncated: bool) -> Object:
    return {
        "cookies": [],
        "headers": _pairs(without_framing(headers)),
        "headersSize": -1,
        "bodySize": len(body),
        **({"_truncated": True} if is_truncated else {}),
    }


def _pairs(pairs: Headers) -> list[Object]:
    return [{"name": _decoded(name), "value": _decoded(value)} for name, value in pairs]


def _decoded(value: str) -> str:
    """Decode the bytes of a header that are not UTF-8 as Latin-1, as browsers do."""
    return re.sub(r"[\udc80-\udcff]", lambda match: chr(ord(match[0]) - 0xDC00), value)


def _is_text(mime_type: str, body: bytes) -> bool:
    """Return whether `body` survives being stored as text. With no charset, readers assume Latin-1 except for JSON."""
    declared = _CHARSET.search(mime_type)
    if declared and declared[1].lower() not in ("utf-8", "utf8"):
        return False
    try:
        body.decode("utf-8" if declared or "json" in mime_type else "ascii")
    except UnicodeDecodeError:
        return False
    return True
