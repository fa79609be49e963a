"""The page's server, as a tap with --web starts it."""

from a2atap.util.errors import TapError
from a2atap.web.context import WebContext
from a2atap.web.parent_tap import ParentTap
from a2atap.web.server import WebServer

tap = ParentTap()
try:
    server = WebServer(WebContext(tap.config, tap), "--web-listen")
except TapError as error:
    tap.refuse(str(error))
else:
    server.run(lambda link: tap.connect(link, server.stop))
