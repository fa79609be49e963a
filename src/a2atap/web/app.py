"""Puts the page's files and endpoints together as an ASGI app."""

import secrets

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from a2atap.web.access import AccessControl
from a2atap.web.api import breakpoints, chat, check, detail, diagrams, resend, runs, scenarios, status, watch
from a2atap.web.bundle import STATIC, join_modules, join_styles
from a2atap.web.context import WebContext

ROUTES = [
    *status.router.routes,
    *breakpoints.router.routes,
    *watch.router.routes,
    *detail.router.routes,
    *diagrams.router.routes,
    *runs.router.routes,
    *chat.router.routes,
    *resend.router.routes,
    *scenarios.router.routes,
    *check.router.routes,
]
_FILES = [
    Route("/", lambda _: FileResponse(STATIC / "index.html")),
    Route("/live.js", lambda _: Response(join_modules(STATIC / "live.js"), media_type="text/javascript")),
    Route("/live.css", lambda _: Response(join_styles(STATIC / "live.css"), media_type="text/css")),
]


class WebApp:
    def __init__(self, context: WebContext) -> None:
        token = secrets.token_urlsafe(24)
        self.path = f"/?token={token}"
        self._unused_codes: set[str] = set()
        app = Starlette(routes=[*ROUTES, *_FILES, Route("/open/{code}", self._redirect_once)])
        app.state.context = context
        config = context.config
        self.asgi: ASGIApp = AccessControl(app, token, {*config.browser_hosts, config.address.host})

    def single_use_path(self) -> str:
        """Returns a path that leads to the page once, for a browser's command line, which other users can read."""
        self._unused_codes.add(code := secrets.token_urlsafe(24))
        return f"/open/{code}"

    async def _redirect_once(self, request: Request) -> Response:
        if (code := request.path_params["code"]) not in self._unused_codes:
            return PlainTextResponse("This link has been used. Open the one that a2atap printed.", 404)
        self._unused_codes.remove(code)
        return RedirectResponse(self.path, 303)
