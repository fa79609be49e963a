"""Decides who gets into the page, and sets the headers that restrict what the page can do."""

import secrets
from collections.abc import Collection

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from a2atap.pipeline.browser_check import may_be_rebound
from a2atap.util.urls import Origin

_CONTENT_SECURITY_POLICY = "; ".join(
    (
        "default-src 'none'",
        "script-src 'self'",
        "style-src 'self'",
        "connect-src 'self'",
        "img-src data:",
        "base-uri 'none'",
        "form-action 'none'",
        "frame-ancestors 'none'",
        "require-trusted-types-for 'script'",
        "trusted-types 'none'",
    )
)
_HEADERS = {
    "Content-Security-Policy": _CONTENT_SECURITY_POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class AccessControl:
    """ASGI middleware that checks `Host` and `Origin` on every request, and the token on those for data."""

    def __init__(self, app: ASGIApp, token: str, hosts: Collection[str]) -> None:
        """`hosts` are the names that a browser may use, besides localhost and IP addresses."""
        self._app, self._authorization, self._hosts = app, f"Bearer {token}".encode(), hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._refusal(scope["path"], Headers(scope=scope)) or self._app
        await app(scope, receive, send_with_headers)

    def _refusal(self, path: str, headers: Headers) -> ASGIApp | None:
        host = headers.get("host", "")
        address = Origin.of(f"http://{host}")
        if address is None or may_be_rebound(address.host, self._hosts):
            return _error(403, "this host name is not allowed. If it is yours, allow it with --browser-host NAME.")
        if headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}"):
            return _error(403, "requests from other sites are not allowed.")
        given = headers.get("authorization", "").encode()
        if path.startswith("/api/") and not secrets.compare_digest(given, self._authorization):
            return _error(401, "the token is missing or out of date. Open the link that a2atap printed.")
        return None


def _error(status: int, message: str) -> JSONResponse:
    return JSONResponse({"error": message}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)
