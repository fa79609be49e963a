"""Runs mitmproxy's core inside a2atap's own process, on sockets that a2atap has bound."""

import asyncio
from collections.abc import Awaitable, Callable

from mitmproxy import ctx, http
from mitmproxy.addons.proxyserver import Proxyserver
from mitmproxy.master import Master
from mitmproxy.options import Options
from mitmproxy.proxy.mode_servers import RegularInstance, ReverseInstance
from mitmproxy.proxy.mode_specs import RegularMode, ReverseMode

from a2atap.server.mitm.patches import http1, http2
from a2atap.server.mitm.patches.hooks import CachingAddonManager, InlineHooksAddon


def patched_master() -> Master:
    """Installs the HTTP patches for the whole process, and returns a master with no addons. Needs a running loop."""
    http1.install()
    http2.install()
    http.MessageData.__post_init__ = lambda _: None  # type: ignore[method-assign] # skips mitmproxy's type checks
    asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)  # `hooks` relies on it
    master = Master(Options())
    master.addons = CachingAddonManager(master)
    return master


def add_core_addons(master: Master, *addons: object) -> None:
    """Adds `addons` along with mitmproxy's connection manager and our faster hook dispatch."""
    master.addons.add(Proxyserver(), *addons, InlineHooksAddon())


def connection_callback(
    mode: ReverseMode | RegularMode,
) -> Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]:
    """Returns a callback for `asyncio.start_server` that hands each new connection to mitmproxy."""
    manager = ctx.master.addons.get("proxyserver")
    instance = ReverseInstance(mode, manager) if isinstance(mode, ReverseMode) else RegularInstance(mode, manager)
    return instance.handle_stream
