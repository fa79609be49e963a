"""Writes a cassette, with the lines of each call together and one line for each event."""

import base64
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from heapq import merge
from pathlib import Path

from a2atap.cassette import A2A_ONLY_FORMAT, FORMAT
from a2atap.http import sse
from a2atap.model.cassettes import Cassette
from a2atap.model.response_stream import replayable_headers, without_framing
from a2atap.model.traffic import CallKind, Exchange, Frame, FrameKind, Headers
from a2atap.protocol.decode.requests import decode_request
from a2atap.util import jsontext
from a2atap.util.files import write_atomically
from a2atap.util.text import escape_controls, iso_time
from a2atap.util.values import Object

# Left out to keep diffs quiet: these change with every recording, or contain the tap's own port.
_VOLATILE_HEADERS = ("date", "host", "referer", "origin", "x-a2atap-call")


def write_cassette(cassette: Cassette, path: Path) -> None:
    write_atomically(path, cassette_lines(cassette), make_folder=True)


def cassette_lines(cassette: Cassette) -> Iterator[str]:
    return (escape_controls(jsontext.dump(line)) + "\n" for line in _lines(cassette))


def _lines(cassette: Cassette) -> Iterator[Object]:
    setup = cassette.setup
    capture = list(dict.fromkeys([*setup.capture, *(exchange.kind for exchange in cassette.captured)]))
    yield {
        "a2atap": "cassette",
        "format": FORMAT if capture else A2A_ONLY_FORMAT,
        "recorded": iso_time(cassette.at),
        "mode": setup.mode,
        "peers": {peer.name: peer.url for peer in setup.peers},
        "redact": setup.redact,
        "secret_env": setup.secret_env,
        **({} if cassette.is_whole else {"incomplete": True}),
        # Earlier releases refuse a field that they don't know, so these are written only where they matter.
        **({"redaction_version": setup.redaction_version} if cassette.has_redactions else {}),
        **({"capture": capture} if capture else {}),
        **({"masks": setup.masks} if setup.masks else {}),
    }
    # Each kind is numbered on its own, so that one more model call doesn't change the lines of every other call.
    numbers: Counter[CallKind] = Counter()
    for exchange in merge(cassette.exchanges, cassette.captured, key=lambda exchange: exchange.at):
        numbers[exchange.kind] += 1
        yield from _call(numbers[exchange.kind], exchange, cassette.at)
    yield {"a2atap": "end", "calls": numbers.total()}


def _call(number: int, exchange: Exchange, run_began: float) -> Iterator[Object]:
    def after(at: float | None) -> float:
        return round(max((at or 0) - exchange.at, 0), 6)

    request, reply = exchange.request, exchange.reply
    # A file that was downloaded may have a checksum or a signature, so its spacing counts.
    is_a2a, is_exact = exchange.kind is CallKind.A2A, exchange.kind is CallKind.HTTP
    yield {
        "call": number,
        **({} if is_a2a else {"kind": exchange.kind}),
        "peer": exchange.peer,
        **({"method": decode_request(request).method} if is_a2a else {}),
        "at": round(max(exchange.at - run_began, 0), 6),
        **(_content(request.body) if request.body else {}),
        **({"truncated": True} if request.truncated else {}),
        **({"push": True} if request.is_push else {}),
        **({"reaction": True} if exchange.is_reaction else {}),
        **({"cause": asdict(exchange.cause)} if exchange.cause else {}),
        "verb": request.verb,
        "url": request.url,
        "headers": _headers(without_framing(request.headers)),
    }
    if reply:
        headers = _headers(replayable_headers(reply.headers, request.verb))
        yield {"reply": number, "after": after(reply.at), "status": reply.status, "headers": headers}
    frames = reply.frames if reply else []
    for frame in frames:
        yield {"event": number, "after": after(frame.at), **_frame(frame, is_exact=is_exact)}
    reason = {"reason": exchange.reason} if exchange.reason else {}
    yield {"end": number, "after": after(exchange.ended_at), "ended": exchange.ended, "events": len(frames), **reason}


def _headers(headers: Headers) -> Object:
    values: dict[str, list[str]] = {}
    for name, value in headers:
        if name.lower() not in _VOLATILE_HEADERS:
            values.setdefault(name, []).append(value)
    return {name: each[0] if len(each) == 1 else each for name, each in values.items()}


def _frame(frame: Frame, *, is_exact: bool) -> Object:
    """With `is_exact`, JSON is kept as text unless writing it out again gives the same bytes."""
    if frame.form is FrameKind.BODY:
        content = _content(frame.data)
        is_changed = is_exact and "json" in content and jsontext.dump(content["json"]).encode() != frame.data
        return _content(frame.data, as_json=False) if is_changed else content
    if frame.form is FrameKind.SSE and not is_exact and "json" in (content := _content(sse.data_of(frame.data) or b"")):
        newline = b"\r\n" if b"\r\n" in frame.data.lstrip() else b"\n"
        block = newline.join([*sse.other_lines(frame.data), b"data: {}", b"", b""])
        return {**content, "sse": block.decode("utf-8", "replace")}
    return {**_content(frame.data, as_json=frame.form is FrameKind.MESSAGE), "form": frame.form.name.lower()}


def _content(data: bytes, *, as_json: bool = True) -> Object:
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}
    try:
        return {"json": jsontext.parse(text)} if as_json and not text.startswith("\ufeff") else {"text": text}
    except ValueError:
        return {"text": text}
