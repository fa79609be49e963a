"""HAR 1.2, with an entry for each call."""

import base64
from collections.abc import Iterator
from http import HTTPStatus
from importlib.metadata import version
from urllib.parse import parse_qsl

from a2atap.model.beats import without_framing
from a2atap.model.text import inert, iso_time
from a2atap.model.traffic import Exchange, Headers, Reply, header
from a2atap.model.values import Object
from a2atap.query.sources import CALLS
from a2atap.store.recording import Recording
from a2atap.wire import jsontext
from a2atap.wire.requests import path_and_query


def har(recording: Recording) -> Iterator[str]:
    creator = jsontext.dump({"name": "a2atap", "version": version("a2atap")})
    yield f'{{"log":{{"version":"1.2","creator":{creator},"entries":['
    for number, call in enumerate(recording.rows(CALLS)):
        entry = _entry(recording.exchange(call)) | {"comment": f"{call['id']} {call['peer']} {call['method']}"}
        yield f"{',' * bool(number)}\n{inert(jsontext.dump(entry))}"
    yield "\n]}}\n"


def _pairs(pairs: Headers) -> list[Object]:
    return [{"name": name, "value": value} for name, value in pairs]


def _message(headers: Headers, body: bytes) -> Object:
    common = {"httpVersion": "HTTP/1.1", "cookies": [], "headersSize": -1}
    return common | {"headers": _pairs(without_framing(headers)), "bodySize": len(body)}


def _content(headers: Headers, body: bytes) -> Object:
    try:
        text = {"text": body.decode()}
    except UnicodeDecodeError:
        text = {"text": base64.b64encode(body).decode(), "encoding": "base64"}
    return {"size": len(body), "mimeType": header(headers, "content-type"), **text}


def _entry(exchange: Exchange) -> Object:
    request = exchange.request
    reply = exchange.reply or Reply(exchange.ended_at or exchange.at, 0)  # status 0 is how browsers say "no reply"
    body = b"".join(frame.data for frame in reply.frames)
    wait, receive = (
        round(max(seconds, 0) * 1000, 3) for seconds in (reply.at - exchange.at, (exchange.ended_at or 0) - reply.at)
    )
    sent = {"mimeType": header(request.headers, "content-type"), "text": request.body.decode("utf-8", "replace")}
    return {
        "startedDateTime": iso_time(exchange.at),
        "time": round(wait + receive, 3),
        "request": {
            "method": request.verb,
            "url": request.url,
            "queryString": _pairs(tuple(parse_qsl(path_and_query(request.url)[1]))),
            **_message(request.headers, request.body),
            **({"postData": sent} if request.body else {}),
        },
        "response": {
            "status": reply.status,
            "statusText": HTTPStatus(reply.status).phrase if reply.status in HTTPStatus else "",
            "redirectURL": header(reply.headers, "location"),
            "content": _content(reply.headers, body),
            **_message(reply.headers, body),
        },
        "cache": {},
        "timings": {"send": 0, "wait": wait, "receive": receive},
    }
