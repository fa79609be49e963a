"""Removes the headers that apply to one connection only (RFC 9110, 7.6.1), and declines protocol upgrades."""

import re

from mitmproxy import http

# After one of these, later HTTP requests would cross the connection unread.
_CARRIES_HTTP = re.compile(r"(h2c?|h3|http|tls)([-/].*)?", re.IGNORECASE)
# Each client connection has its own connection to the peer, so these options hold for both.
_PERSISTENCE = frozenset(("close", "keep-alive"))
# A message can't be routed or read without these, so `Connection` may not remove them.
_ESSENTIAL = frozenset(("host", "content-length", "transfer-encoding", "content-encoding"))
_STATUSES_WITH_UPGRADE = (101, 426)


def strip_request(headers: http.Headers, *, allow_upgrade: bool = True) -> None:
    """Removes hop-by-hop headers. `allow_upgrade` keeps an upgrade such as WebSocket, but never one to HTTP or TLS."""
    kept = set()
    offered = _tokens(headers, "upgrade")
    allowed = [protocol for protocol in offered if allow_upgrade and not _CARRIES_HTTP.fullmatch(protocol)]
    if allowed:
        kept.add("upgrade")
    if allowed != offered:
        _set_tokens(headers, "upgrade", allowed)
        _set_tokens(headers, "http2-settings", [])
    options = _options(headers)
    if "te" in options and "trailers" in map(str.lower, _tokens(headers, "te")):  # gRPC servers require it
        headers["te"] = "trailers"
        kept.add("te")
    _remove(headers, options - kept)


def strip_response(response: http.Response) -> None:
    options = _options(response.headers)
    if response.status_code in _STATUSES_WITH_UPGRADE:
        options.discard("upgrade")
    _remove(response.headers, options)


def has_any(headers: http.Headers) -> bool:
    """False if stripping would change nothing, as for most requests."""
    return "upgrade" in headers or not _options(headers) <= _PERSISTENCE


def is_declined_upgrade(request: http.Request, response: http.Response) -> bool:
    """Whether the peer switches to a protocol that `strip_request` did not leave on offer."""
    if response.status_code != 101:
        return False
    return "upgrade" not in request.headers or any(map(_CARRIES_HTTP.fullmatch, _tokens(response.headers, "upgrade")))


def _remove(headers: http.Headers, options: set[str]) -> None:
    if options <= _PERSISTENCE:
        return
    remaining = [each for each in _tokens(headers, "connection") if each.lower() not in options - _PERSISTENCE]
    for name in options - _ESSENTIAL - {"connection"}:
        headers.pop(name, None)
    _set_tokens(headers, "connection", remaining)


def _options(headers: http.Headers) -> set[str]:
    return {token.lower() for token in _tokens(headers, "connection")}


def _tokens(headers: http.Headers, name: str) -> list[str]:
    return [token for value in headers.get_all(name) for part in value.split(",") if (token := part.strip())]


def _set_tokens(headers: http.Headers, name: str, tokens: list[str]) -> None:
    headers.set_all(name, [", ".join(tokens)] if tokens else [])
