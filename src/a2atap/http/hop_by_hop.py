"""Removes the headers that apply to one connection only (RFC 9110, 7.6.1), and declines protocol upgrades."""

import re

from a2atap.http.headers import has_header, with_header, without
from a2atap.model.traffic import Headers, header

# After one of these, later HTTP requests would cross the connection unread.
_CARRIES_HTTP = re.compile(r"(h2c?|h3|http|tls)([-/].*)?", re.IGNORECASE)
# Each client connection has its own connection to the peer, so these options hold for both.
_PERSISTENCE = frozenset(("close", "keep-alive"))
# A message can't be routed or read without these, so `Connection` may not remove them.
_ESSENTIAL = frozenset(("host", "content-length", "transfer-encoding", "content-encoding"))
_STATUSES_WITH_UPGRADE = (101, 426)


def strip_request(headers: Headers, *, allow_upgrade: bool = True) -> Headers:
    """Removes hop-by-hop headers. `allow_upgrade` keeps an upgrade such as WebSocket, but never one to HTTP or TLS."""
    kept = set()
    offered = _tokens(headers, "upgrade")
    allowed = [protocol for protocol in offered if allow_upgrade and not _CARRIES_HTTP.fullmatch(protocol)]
    if allowed:
        kept.add("upgrade")
    if allowed != offered:
        headers = without(_with_tokens(headers, "upgrade", allowed), ("http2-settings",))
    options = connection_options(headers)
    if "te" in options and "trailers" in map(str.lower, _tokens(headers, "te")):  # gRPC servers require it
        headers = with_header(headers, "te", "trailers")
        kept.add("te")
    return _without_options(headers, options - kept)


def strip_response(status: int, headers: Headers) -> Headers:
    options = connection_options(headers)
    if status in _STATUSES_WITH_UPGRADE:
        options.discard("upgrade")
    return _without_options(headers, options)


def has_any(headers: Headers) -> bool:
    """False if stripping would change nothing, as for most requests."""
    return has_header(headers, "upgrade") or not connection_options(headers) <= _PERSISTENCE


def is_declined_upgrade(request_headers: Headers, status: int, headers: Headers) -> bool:
    """Whether the peer switches to a protocol that `strip_request` did not leave on offer."""
    if status != 101:
        return False
    return not has_header(request_headers, "upgrade") or any(map(_CARRIES_HTTP.fullmatch, _tokens(headers, "upgrade")))


def connection_options(headers: Headers) -> set[str]:
    return {token.lower() for token in _tokens(headers, "connection")}


def _without_options(headers: Headers, options: set[str]) -> Headers:
    if options <= _PERSISTENCE:
        return headers
    remaining = [each for each in _tokens(headers, "connection") if each.lower() not in options - _PERSISTENCE]
    return _with_tokens(without(headers, options - _ESSENTIAL - {"connection"}), "connection", remaining)


def _tokens(headers: Headers, name: str) -> list[str]:
    return [token for part in header(headers, name).split(",") if (token := part.strip())]


def _with_tokens(headers: Headers, name: str, tokens: list[str]) -> Headers:
    return with_header(headers, name, ", ".join(tokens)) if tokens else without(headers, (name,))
