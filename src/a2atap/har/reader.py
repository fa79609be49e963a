"""Turns the entries of a HAR file into exchanges. Nothing here is redacted, and a reply's frames are raw chunks."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from a2atap.har import frames, schema
from a2atap.har.bodies import Body, NotBase64, request_body, response_body
from a2atap.http.framing import says_event_stream
from a2atap.http.raw_request import quoted
from a2atap.model.omissions import Omission, with_omissions
from a2atap.model.response_stream import replayable_headers, without_framing
from a2atap.model.traffic import EndReason, Exchange, Headers, RecordedResponse, Request, header
from a2atap.protocol import operations as op
from a2atap.protocol.decode.requests import path_and_query
from a2atap.protocol.grpc.framing import request_as_json
from a2atap.protocol.grpc.methods import method_at, says_grpc
from a2atap.redaction.blanking import without_fingerprints
from a2atap.util.errors import BadInput
from a2atap.util.limits import BODY_BYTES
from a2atap.util.text import encodable
from a2atap.util.urls import Origin, basic_credentials_in, target_of

_CHROME = "WebInspector"
_CLIENT_LEFT = re.compile(r"abort|cancel|client|blocked|ERR_FAILED|killed", re.IGNORECASE)
_PEER_LEFT = re.compile(r"reset|closed|empty|incomplete|mismatch|protocol|lost", re.IGNORECASE)
_HTTP_VERSIONS = {"H2": "HTTP/2", "HTTP/2.0": "HTTP/2", "H3": "HTTP/3", "HTTP/3.0": "HTTP/3"}


@dataclass(frozen=True)
class HarEntry:
    exchange: Exchange
    """Its peer and kind are still to be found."""
    facts: schema.CallFacts | None
    """What a2atap knew of the call, if it wrote the file."""


@dataclass(frozen=True)
class HarFile:
    entries: list[HarEntry]
    """In the order in which they began."""
    mode: str


def read_har(path: Path, on_entry: Callable[[int], None]) -> HarFile:
    """Calls `on_entry` with the number of entries, once for each. Raises BadInput."""
    log = schema.read_log(path)
    names = {each.name.lower() for entry in log.entries for each in entry.request.headers}
    # Chrome saves a HAR without these headers unless it is told otherwise.
    is_sanitized = log.creator.name == _CHROME and names.isdisjoint(("authorization", "cookie"))
    entries = []
    for number, entry in enumerate(log.entries):
        try:
            exchange = _exchange(entry, log.creator.name, [Omission.CREDENTIALS] if is_sanitized else [])
        except _BadField as field:
            raise BadInput(f"{path}: log.entries[{number}].{field} is not base64, as its encoding says.") from None
        # The fingerprints in an export mean something only in the recording that it came from.
        entries.append(HarEntry(without_fingerprints(exchange), entry.a2a or entry.captured))
        on_entry(len(log.entries))
    return HarFile(sorted(entries, key=lambda entry: entry.exchange.at), log.mode)


class _BadField(Exception):
    """Names a field of an entry."""


def _exchange(entry: schema.Entry, creator: str, omissions: list[Omission]) -> Exchange:
    response, facts = entry.response, entry.a2a or entry.captured or schema.CallFacts()
    ended_at = entry.at + max(entry.time, 0) / 1000
    replied_at = max(ended_at - max(entry.timings.receive, 0) / 1000, entry.at)
    request = _request(entry, creator)
    exchange = Exchange("", entry.at, request, ended_at=ended_at, rewritten=facts.rewritten, replayed=facts.replayed)
    exchange.request_http_version = _http_version(entry.request)
    exchange.reply_http_version = _http_version(response)
    exchange.ended, reason = _ending(response, facts)
    if request.truncated:
        omissions.append(Omission.REQUEST)
    if response.status >= 100:
        reply = exchange.reply = RecordedResponse(replied_at, response.status, _response_headers(response))
        if entry.events and not response.content.text:
            reply.frames = list(frames.of_events(entry.events, replied_at))
            exchange.ended_at = max(ended_at, reply.frames[-1].at)
            if exchange.ended is EndReason.OK:  # Chrome doesn't say whether the stream had ended
                exchange.ended = EndReason.CLIENT_CLOSED
        elif not _add_frames(reply, response, exchange, creator):
            omissions.append(Omission.REPLY)
        if says_event_stream(reply.headers) or says_grpc(reply.headers):
            omissions.append(Omission.TIMES)
        reply.headers = replayable_headers(reply.headers, request.verb)
    elif not facts.ended and exchange.ended in (EndReason.INTERRUPTED, EndReason.CLIENT_CLOSED):
        omissions.append(Omission.REPLY)  # a browser also hides a reply that its own rules have blocked
    if entry.original:
        exchange.original = RecordedResponse(replied_at, entry.original.status, _response_headers(entry.original))
        _add_frames(exchange.original, entry.original, exchange, creator, "_original")
        exchange.original.headers = without_framing(exchange.original.headers)
    exchange.reason = with_omissions(reason, omissions)
    return exchange


def _ending(response: schema.Response, facts: schema.CallFacts) -> tuple[EndReason, str]:
    """Returns how a call ended, and the reason that the file gives."""
    error, has_head = response.error or response.failure, response.status >= 100
    if facts.ended and (has_head or facts.ended is not EndReason.OK):
        return EndReason.INTERRUPTED if facts.ended is EndReason.OPEN else facts.ended, error.partition(": ")[2]
    if not error:
        return EndReason.OK if has_head else EndReason.INTERRUPTED, ""
    if _CLIENT_LEFT.search(error) and "CONNECTION_ABORTED" not in error:
        return EndReason.CLIENT_CLOSED, error
    return EndReason.PEER_CLOSED if has_head or _PEER_LEFT.search(error) else EndReason.UNREACHABLE, error


def _request(entry: schema.Entry, creator: str) -> Request:
    sent = entry.request
    url, headers = encodable(sent.url).partition("#")[0], _headers(sent)
    if origin := Origin.of(url):
        headers = _with_default(headers, "Authorization", basic_credentials_in(url))
        url = f"{origin}{quoted('/' + target_of(url).removeprefix('/'))}"
    headers = _with_default(headers, "Cookie", "; ".join(_cookies(sent)))
    if not headers:  # otherwise a missing Content-Type is the client's own doing
        headers = _with_default(headers, "Content-Type", sent.post_data.mime_type)
    try:
        data, is_whole = request_body(sent, headers, creator)
    except NotBase64:
        raise _BadField("request.postData.text") from None
    if not entry.a2a and (method := method_at(path_and_query(url)[0], headers)):
        document = request_as_json(method, headers, data)
        data, is_whole = document or b"", document is not None
    is_push = entry.a2a is not None and entry.a2a.method == op.PUSH
    is_truncated = not is_whole or len(data) > BODY_BYTES
    return Request(sent.method, url, without_framing(headers), data[:BODY_BYTES], is_truncated, is_push)


def _response_headers(response: schema.Response) -> Headers:
    headers = _headers(response) or _with_default((), "Content-Type", response.content.mime_type)
    if not header(headers, "set-cookie"):
        headers += tuple(("Set-Cookie", cookie) for cookie in _cookies(response))
    return headers


def _add_frames(
    reply: RecordedResponse, response: schema.Response, exchange: Exchange, creator: str, field: str = "response"
) -> bool:
    """Gives a reply the body that the file has. Returns False if the file has less than the client got."""
    status, ended_at = reply.status, exchange.ended_at or reply.at
    if exchange.request.verb == "HEAD" or status in (204, 304) or status < 200:
        return True
    try:
        body = response_body(response, reply.headers, creator)
    except NotBase64:
        raise _BadField(f"{field}.content.text") from None
    is_redirect = 300 <= status < 400
    was_broken_off = exchange.ended is EndReason.PEER_CLOSED and body.data
    if is_redirect or was_broken_off or (creator == "a2atap" and exchange.ended is not EndReason.OK):
        body = Body(body.data, is_whole=True)
    if says_grpc(reply.headers) and creator == "a2atap":
        reply.frames = frames.of_grpc_as_json(body, reply.at, ended_at)
    elif says_grpc(reply.headers):  # HAR has no place for the trailers, which have the call's status
        reply.frames = [*frames.of_body(Body(body.data, True), ended_at), *frames.of_body(Body(b"", False), ended_at)]
        return False
    elif says_event_stream(reply.headers):
        reply.frames = frames.of_stream(body, reply.at, ended_at)
    else:
        reply.frames = frames.of_body(body, ended_at)
    return body.is_whole


def _headers(message: schema.Message) -> Headers:
    """Leaves out HTTP/2's pseudo-headers. Browsers join the values of a repeated header with line breaks."""
    return tuple(
        (encodable(each.name), value)
        for each in message.headers
        if not each.name.startswith(":")
        for value in re.split(r"[\r\n]+", encodable(each.value).strip("\r\n"))
    )


def _cookies(message: schema.Message) -> Iterable[str]:
    return (_on_one_line(f"{each.name}={each.value}") for each in message.cookies)


def _with_default(headers: Headers, name: str, value: str | None) -> Headers:
    return (*headers, (name, _on_one_line(value))) if value and not header(headers, name.lower()) else headers


def _on_one_line(text: str) -> str:
    return re.sub(r"[\r\n]+", " ", encodable(text))


def _http_version(message: schema.Message) -> str | None:
    version = _HTTP_VERSIONS.get(message.http_version.upper(), message.http_version.upper())
    return version if re.fullmatch(r"HTTP/[0-9](\.[0-9])?", version) else None
