"""Reduces a captured request to what counts in matching."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email.message import Message
from email.parser import BytesParser
from functools import cached_property, lru_cache
from urllib.parse import parse_qsl, unquote

from a2atap.model.traffic import Request, header
from a2atap.protocol.decode.requests import path_and_query
from a2atap.redaction.rules import is_credential_name
from a2atap.replay.captured import housekeeping
from a2atap.replay.matching.normalize import RequestNormalizer, is_volatile
from a2atap.util import jsontext
from a2atap.util.urls import Origin, target_of
from a2atap.util.values import Json, Object, object_at

QUERY = "url_query"
"""The name under which a JSONPath finds the query's parameters."""

# These headers choose the operation or the part of the answer. No other header counts.
_HEADERS = ("range", "soapaction", "x-amz-target", "x-http-method-override")
# What goes with the signature of a URL: AWS and Google, OAuth 1, CloudFront and Azure.
_SIGNING = re.compile(
    r"x-(amz|goog)-(algorithm|credential|date|expires|signedheaders|security-token)|oauth_\w+"
    r"|expires|policy|timestamp|nonce|s[et]|sk[et]",
    re.IGNORECASE,
)
_SIGNATURE = re.compile(r"(?:(?:^|&)sig|signature)=", re.IGNORECASE)
_JSON_STYLES: tuple[Object, ...] = ({}, {"separators": (",", ":")}, {"indent": 2})


@dataclass(frozen=True)
class RequestContent:
    method: str
    address: str
    body: Json
    query: Object = field(default_factory=dict)
    headers: Object = field(default_factory=dict)

    @cached_property
    def text(self) -> str:
        """One line of JSON, which is the same for equal contents."""
        parts = [self.method, self.address, self.body, self.query, self.headers]
        return json.dumps(parts, sort_keys=True, ensure_ascii=False)

    def without_ignored(self, normalizer: RequestNormalizer) -> "RequestContent":
        query = object_at(normalizer.without_ignored({QUERY: self.query}), QUERY)
        return replace(self, body=normalizer.without_ignored(self.body), query=query)

    def relaxed(self, normalizer: RequestNormalizer) -> "RequestContent":
        """Returns the content without what --ignore and --mask leave out."""
        kept = self.without_ignored(normalizer)
        address, body, query = normalizer.masked([kept.address, kept.body, kept.query], is_free=True)
        return replace(self, address=address, body=body, query=query)


def content_of(request: Request) -> RequestContent:
    """Returns the content of a redacted request."""
    headers = {name: value for name in _HEADERS if (value := header(request.headers, name))}
    body = housekeeping.significant_body(request, body_of(header(request.headers, "content-type"), request.body))
    return RequestContent(request.verb, address_of(request), body, _query(request.url), headers)


def address_of(request: Request) -> str:
    return f"{Origin.of(request.url)}{unquote(path_and_query(request.url)[0], errors='surrogateescape') or '/'}"


def as_values(value: Json) -> Json:
    """Returns JSON in a form in which equal values have equal text, without credentials and trace context."""
    if isinstance(value, str):
        return _with_sorted_keys(value) if value.startswith(("{", "[")) else value
    if isinstance(value, dict):
        return {key: as_values(member) for key, member in value.items() if not is_volatile(key, member)}
    if isinstance(value, list):
        return [as_values(member) for member in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


@lru_cache(maxsize=1024)
def _with_sorted_keys(text: str) -> str:
    """Sorts the keys of JSON inside a string, since protobuf orders a map anew in each process. Spacing is kept."""
    with suppress(ValueError):
        value = jsontext.parse(text)
        for style in _JSON_STYLES:
            if json.dumps(value, ensure_ascii=text.isascii(), **style) == text:
                return json.dumps(value, ensure_ascii=text.isascii(), sort_keys=True, **style)
    return text


def _query(url: str) -> Object:
    query = target_of(url).partition("?")[2]
    fields, is_signed = _form(query), _SIGNATURE.search(query)
    return {
        name: value
        for name, value in fields.items()
        if not (is_signed and (_SIGNING.fullmatch(name) or is_credential_name(name.lower())))
    }


def body_of(content_type: str, data: bytes) -> Json:
    """Returns a body as values: JSON, the fields of a form, text, or the digest of anything else."""
    if not data:
        return None
    if content_type.lower().startswith("multipart/") and (parts := _multipart(content_type, data)):
        return parts
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
    with suppress(ValueError):  # urllib labels JSON as a form unless it is told otherwise
        return as_values(jsontext.parse(text))
    return _form(text) if "x-www-form-urlencoded" in content_type.lower() else text


def _form(text: str) -> Object:
    return _by_name(parse_qsl(text, keep_blank_values=True, errors="surrogateescape"))


def _multipart(content_type: str, data: bytes) -> Object | None:
    """Returns the parts by name, or None if the body is not well-formed."""
    head = f"Content-Type: {content_type}\r\n\r\n".encode(errors="surrogateescape")
    try:
        message = BytesParser().parsebytes(head + data)
        parts = [part for part in message.walk() if not part.is_multipart()]
    except RecursionError:
        return None
    return _by_name(map(_field, parts)) if message.is_multipart() and not message.defects else None


def _field(part: Message) -> tuple[str, Json]:
    data = part.get_payload(decode=True)
    content = body_of("", data if isinstance(data, bytes) else b"")
    if filename := part.get_filename():
        content = {"filename": filename, "type": part.get_content_type(), "content": content}
    return str(part.get_param("name", "", "content-disposition")), content


def _by_name(fields: Iterable[tuple[str, Json]]) -> Object:
    """The order of different fields doesn't count. That of one field's values does."""
    grouped = defaultdict(list)
    for name, value in fields:
        if not is_volatile(name, value):
            grouped[name].append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in grouped.items()}
