"""Turns a recorded request into a draft to edit, and the edited draft into a request to send."""

import itertools
import re
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import quote, quote_plus

from a2atap.client.a2a_client import parse_headers
from a2atap.model.fingerprints import BLANK_MARK, MARK, MIN_SECRET_LENGTH, encodings, placeholder
from a2atap.model.response_stream import without_framing
from a2atap.model.traffic import Headers, Request, header
from a2atap.protocol.decode.requests import decode_request
from a2atap.protocol.grpc.protos import Codec
from a2atap.util import jsontext
from a2atap.util.base64 import from_base64
from a2atap.util.errors import BadInput
from a2atap.util.urls import Origin
from a2atap.util.values import string_at

EDITABLE_BYTES = 2**20

type Fillings = Mapping[str, str | None]
"""The value for each placeholder, or None to drop it."""

_SET_BY_THE_CLIENT = ("host", "accept-encoding", "grpc-encoding", "grpc-accept-encoding", "proxy-connection")
_BASE64 = re.compile(r"[\w+/-]{14,}={0,2}", re.ASCII)
_ENCODED_MARKS = encodings(BLANK_MARK)
_LOGIN = re.compile(r"(?<=://)[^/?#]*@")


@dataclass(frozen=True)
class Draft:
    verb: str
    url: str
    headers: str
    """One on each line."""
    body: str | None
    """None if it is binary or too large to edit, so that it can only be sent as it is."""
    body_placeholders: list[str]
    has_message_id: bool


def resendable(recorded: Request) -> Request:
    """Return the request with a different placeholder for each secret. Raises BadInput if it can't be sent again."""
    if recorded.truncated:
        raise BadInput("this call cannot be sent again: its body was too large or unreadable, and was not kept whole.")
    numbers = itertools.count(1)

    def numbered(text: str) -> str:  # a cassette's placeholders are all alike
        return re.sub(re.escape(BLANK_MARK), lambda _: placeholder(f"{next(numbers):012x}"), text)

    headers = (pair for pair in without_framing(recorded.headers) if pair[0].lower() not in _SET_BY_THE_CLIENT)
    return replace(
        recorded,
        url=numbered(recorded.url),
        headers=tuple((name, numbered(value)) for name, value in headers),
        body=_encoded(numbered(_decoded(recorded.body))),
    )


def draft_of(request: Request) -> Draft:
    body = None
    if len(request.body) <= EDITABLE_BYTES:
        with suppress(ValueError):
            body = request.body.decode()
            body = jsontext.dump(jsontext.parse(body), indent=2)
    return Draft(
        request.verb,
        request.url,
        "\n".join(f"{name}: {value}" for name, value in request.headers),
        body,
        _placeholders(_decoded(request.body)),
        _message_id(request) is not None,
    )


def edited(recorded: Request, verb: str, url: str, headers: str, body: str | None) -> Request:
    """Return the request as the user wrote it. With no `body`, the recorded one stays, byte for byte."""
    if not re.fullmatch(r"[A-Za-z-]+", verb := verb.strip()):
        raise BadInput("the method must be one word, such as POST.")
    pairs = without_framing(parse_headers(filter(str.strip, headers.splitlines()), "header"))
    return replace(
        recorded, verb=verb, url=url.strip(), headers=pairs, body=recorded.body if body is None else _encoded(body)
    )


def filled(request: Request, fillings: Fillings) -> Request:
    """Return the request with no placeholder left in it. Raises BadInput."""
    if missing := [each for each in _placeholders(_whole_text(request)) if fillings.get(each, "") == ""]:
        raise BadInput(f"{missing[0]} stands for a secret that was not stored. Fill it in, or drop it.")
    if any(value and not value.isprintable() for mark, value in fillings.items() if mark in str(request.headers)):
        raise BadInput("a header's value must be on one line, with no control characters.")
    ready = replace(
        request,
        url=_filled_url(request.url, fillings),
        headers=_filled_headers(request.headers, fillings),
        body=_encoded(_fill(_decoded(request.body), fillings, _escape_for_body(request))),
    )
    if has_placeholder(_whole_text(ready)):
        raise BadInput("a placeholder is left, in a value that you gave or inside base64. Replace or remove that.")
    if Origin.of(ready.url) is None:
        raise BadInput("the URL is not an http or https URL.")
    if method := decode_request(ready).grpc:
        try:
            Codec(method, is_request=True).from_json(jsontext.parse(ready.body))
        except ValueError:
            raise BadInput(f"the body is not the JSON of a gRPC {method.rpc} request.") from None
    return ready


def has_placeholder(text: str) -> bool:
    """Return whether `text` has a placeholder: as it is, percent-encoded, or inside base64."""
    decoded = (_decoded(from_base64(each) or b"") for each in _BASE64.findall(text))
    return any(MARK.search(each) or any(map(each.__contains__, _ENCODED_MARKS)) for each in (text, *decoded))


def require_hidden(written: Request, redacted: Request, fillings: Fillings) -> None:
    """Raise BadInput if a value would be stored. One that is too short to search for is hidden only by its place."""
    before, after = (MARK.sub("\0", _whole_text(each)) for each in (written, redacted))
    for mark, value in fillings.items():
        spellings = {value, quote(value, safe=""), quote_plus(value), _in_json(value)} if value else set()
        if any(after.count(each) > before.count(each) for each in spellings):
            raise BadInput(
                f"the value for {mark} would be stored, because a2atap finds a secret in this place only if it has "
                f"{MIN_SECRET_LENGTH} characters or more. If it is no secret, write it in place of the placeholder."
            )


def with_new_message_id(request: Request) -> Request:
    if (old := _message_id(request)) is None:
        return request
    member = rf'("message_?[iI]d"\s*:\s*"){re.escape(_in_json(old))}"'
    return replace(request, body=_encoded(re.sub(member, rf'\g<1>{uuid.uuid4()}"', _decoded(request.body))))


def _message_id(request: Request) -> str | None:
    return None if request.is_push else string_at(decode_request(request).params, "message", "messageId")


def _filled_url(url: str, fillings: Fillings) -> str:
    """A dropped placeholder takes its parameter with it, or the user name."""
    base, _, query = _LOGIN.sub(lambda login: "" if _is_dropped(login[0], fillings) else login[0], url).partition("?")
    query = "&".join(pair for pair in query.split("&") if not _is_dropped(pair, fillings))
    return _fill(f"{base}?{query}" if query else base, fillings, lambda value: quote(value, safe=""))


def _filled_headers(headers: Headers, fillings: Fillings) -> Headers:
    return tuple((name, _fill(value, fillings, str)) for name, value in headers if not _is_dropped(value, fillings))


def _escape_for_body(request: Request) -> Callable[[str], str]:
    if "x-www-form-urlencoded" in header(request.headers, "content-type").lower():
        return quote_plus
    return _in_json if request.body.lstrip()[:1] in (b"{", b"[") else str


def _fill(text: str, fillings: Fillings, escape: Callable[[str], str]) -> str:
    return MARK.sub(lambda mark: escape(fillings[mark[0]] or ""), text)


def _is_dropped(text: str, fillings: Fillings) -> bool:
    return {fillings[mark] for mark in _placeholders(text)} == {None}


def _placeholders(text: str) -> list[str]:
    return list(dict.fromkeys(mark[0] for mark in MARK.finditer(text)))


def _whole_text(request: Request) -> str:
    return "\n".join((request.url, *itertools.chain(*request.headers), _decoded(request.body)))


def _in_json(value: str) -> str:
    return jsontext.dump(value)[1:-1]


def _decoded(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
