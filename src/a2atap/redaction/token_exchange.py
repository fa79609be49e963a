"""Finds the secrets in an OAuth token request or reply. It isn't stored, but its tokens may turn up in a message."""

from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import parse_qsl

from a2atap.http.framing import plain_body
from a2atap.model.fingerprints import is_distinctive
from a2atap.model.secret_values import looks_like_credential
from a2atap.model.traffic import Headers, header
from a2atap.util import jsontext
from a2atap.util.values import members

MOST_BYTES = 64 * 2**10
"""A larger body is assumed not to be a token exchange."""

_SECRETS = ("accesstoken", "refreshtoken", "idtoken", "clientsecret", "clientassertion", "subjecttoken", "actortoken")
_SECRETS_OF_A_GRANT = ("code", "codeverifier", "devicecode", "assertion", "password")
_HINTS = (b"token", b"secret", b"grant")


def may_be_token_exchange(headers: Headers) -> bool:
    """Whether the Content-Type of a request or a reply is one that a token exchange uses."""
    kind = (header(headers, "content-type") or "").lower()
    return "json" in kind or "x-www-form-urlencoded" in kind


def secrets_in(headers: Headers, data: bytes) -> Iterator[str]:
    body = plain_body(headers, data)[0]
    if len(body) > MOST_BYTES or not any(map(body.lower().__contains__, _HINTS)):
        return
    fields = [(name.lower().replace("_", ""), value) for name, value in _fields(body)]
    is_grant = any(name == "granttype" for name, _ in fields)
    for name, value in fields:
        if name in _SECRETS or (is_grant and name in _SECRETS_OF_A_GRANT):
            if is_grant or is_distinctive(value):
                yield value
        elif name == "token" and looks_like_credential(value):
            yield value


def _fields(body: bytes) -> list[tuple[str, str]]:
    with suppress(ValueError):
        everything = members(jsontext.parse(body))
        return [(key, value) for _, key, value in everything if isinstance(key, str) and isinstance(value, str)]
    return parse_qsl(body.decode("utf-8", "replace"))
