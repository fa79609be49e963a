"""HTTP's rules for which replies have a body, and for digests, validators and conditional requests."""

import base64
import hashlib
import re
from collections.abc import Container, Iterable

from a2atap.model.traffic import Headers, header

DIGESTS = ("content-md5", "digest", "content-digest", "repr-digest")
VALIDATORS = ("etag", "last-modified")
CONDITIONS = ("if-none-match", "if-modified-since")

_ENTITY_TAG = re.compile(r'(?:W/)?("[^"]*"|[^\s,]+)')


def allows_body(status: int) -> bool:
    return allows_content_length(status) and status != 205


def allows_content_length(status: int) -> bool:
    """Whether a reply may state its own length. A 304 may only state that of the body which it leaves out."""
    return status >= 200 and status not in (204, 304)


def without(headers: Headers, names: Container[str]) -> Headers:
    """Returns the headers except for `names`, which must be in lower case."""
    return tuple([pair for pair in headers if pair[0].lower() not in names])


def without_wrong_digests(headers: Headers, body: bytes) -> Headers:
    hashes = (hashlib.new(name, body, usedforsecurity=False) for name in ("md5", "sha256", "sha512"))
    digests = [base64.b64encode(each.digest()).decode() for each in hashes]
    return tuple(
        (name, value)
        for name, value in headers
        if name.lower() not in DIGESTS or any(each in value for each in digests)
    )


def conditions_in(request_headers: Headers) -> Headers:
    """The headers that make a request conditional, in a form that can be compared."""
    return tuple([(name, value) for name in CONDITIONS if (value := header(request_headers, name))])


def entity_tags(headers: Headers, name: str) -> set[str]:
    """The tags in an ETag or If-None-Match header. A weak tag equals a strong one."""
    return set(_ENTITY_TAG.findall(header(headers, name)))


def has_current_copy(request_headers: Headers, reply_headers: Headers) -> bool:
    """Whether a conditional request names the version that a reply carries."""
    if cached := entity_tags(request_headers, "if-none-match"):
        return not cached.isdisjoint(entity_tags(reply_headers, "etag"))
    since = header(request_headers, "if-modified-since")
    return bool(since) and since == header(reply_headers, "last-modified")


def bare_media_type(media_type: str) -> str:
    """Returns a media type in lower case, without parameters such as its charset."""
    return media_type.partition(";")[0].strip().lower()


def has_header(headers: Headers, name: str) -> bool:
    return any(key.lower() == name for key, _ in headers)


def with_header(headers: Headers, name: str, value: str) -> Headers:
    """Returns the headers with one value for `name`. An existing header keeps its place and its spelling."""
    for index, (key, _) in enumerate(headers):
        if key.lower() == name.lower():
            return (*headers[:index], (key, value), *without(headers[index + 1 :], (name.lower(),)))
    return (*headers, (name, value))


def for_new_body(headers: Headers, body: bytes) -> Headers:
    """Returns the headers of a message whose body has been replaced by `body`, which is not compressed."""
    headers = without(headers, ("content-encoding",))
    return with_header(headers, "content-length", str(len(body))) if has_header(headers, "content-length") else headers


def decode_fields(fields: Iterable[tuple[bytes, bytes]]) -> Headers:
    return tuple(
        [(name.decode("utf-8", "surrogateescape"), value.decode("utf-8", "surrogateescape")) for name, value in fields]
    )
