"""Runs the page's server."""

import asyncio
import signal
import threading
import webbrowser
from collections.abc import Callable

import uvicorn

from a2atap.server.listeners import bind_socket
from a2atap.web.app import WebApp
from a2atap.web.context import WebContext

_SHUTDOWN_SECONDS = 1


class WebServer:
    def __init__(self, context: WebContext, listen_flag: str) -> None:
        """Binds the port. Raises Unavailable, which names `listen_flag`, if it can't."""
        self._context, self._app = context, WebApp(context)
        address = context.config.address
        self._socket = bind_socket(address, "for the web page", listen_flag)
        self._origin = address._replace(port=self._socket.getsockname()[1]).local_origin
        self.link = f"{self._origin}{self._app.path}"
        self._server = uvicorn.Server(
            uvicorn.Config(
                self._app.asgi,
                log_config=None,
                log_level="critical",  # an access log would hold the token, and a traceback might hold traffic
                lifespan="off",
                ws="none",
                proxy_headers=False,
                server_header=False,
                timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
            )
        )

    def run(self, on_ready: Callable[[str], None]) -> None:
        """Serves until a signal or `stop`. `on_ready` is given the link."""
        for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises a signal again once it has stopped
            signal.signal(number, lambda *_: self.stop())
        on_ready(self.link)
        if self._context.config.opens_browser:  # on a thread, since a text browser would block
            url = f"{self._origin}{self._app.single_use_path()}"
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        asyncio.run(self._serve())

    def stop(self) -> None:
        self._server.should_exit = True

    async def _serve(self) -> None:
        async with self._context.on_shutdown:
            await self._server.serve([self._socket])
