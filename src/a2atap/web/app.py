"""Puts the page's files and endpoints together as an ASGI app."""

import secrets
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from a2atap.web.access import AccessControl
from a2atap.web.api import breakpoints, chat, check, detail, diagrams, resend, runs, scenarios, status, watch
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


class WebApp:
    def __init__(self, context: WebContext) -> None:
        token = secrets.token_urlsafe(24)
        self.path = f"/?token={token}"
        self._unused_codes: set[str] = set()
        routes = [
            *ROUTES,
            Route("/open/{code}", self._redirect_once),
            Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
        ]
        app = Starlette(routes=routes)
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
