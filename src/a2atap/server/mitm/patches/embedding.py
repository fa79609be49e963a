"""Runs mitmproxy's core inside a2atap's own process, on sockets that a2atap has bound."""

import asyncio

from mitmproxy import ctx, http, tcp
from mitmproxy.addons.proxyserver import Proxyserver
from mitmproxy.master import Master
from mitmproxy.proxy.layers.modes import TransparentProxy
from mitmproxy.proxy.mode_servers import ProxyConnectionHandler, RegularInstance, ReverseInstance
from mitmproxy.proxy.mode_specs import RegularMode, ReverseMode, TransparentMode

from a2atap.server.listeners import ProtocolFactory
from a2atap.server.mitm.patches import http1, http2, lookups
from a2atap.server.mitm.patches.hooks import CachingAddonManager, InlineHooksAddon
from a2atap.util.urls import GRPC, Origin, host_port


def patched_master() -> Master:
    """Installs the HTTP patches for the whole process, and returns a master with no addons. Needs a running loop."""
    http1.install()
    http2.install()
    lookups.install()
    http.MessageData.__post_init__ = lambda _: None  # type: ignore[method-assign] # skips mitmproxy's type checks
    asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)  # `hooks` relies on it
    master = Master(lookups.CachingOptions())
    master.addons = CachingAddonManager(master)
    return master


def add_core_addons(master: Master, *addons: object) -> None:
    """Adds `addons` along with mitmproxy's connection manager and our faster hook dispatch."""
    master.addons.add(Proxyserver(), *addons, _DiscardTcpMessages(), InlineHooksAddon())


def protocol_factory(origin: Origin | None) -> ProtocolFactory:
    """Returns a protocol that hands each connection to mitmproxy: as a reverse proxy for `origin`, or a forward one."""
    manager = ctx.master.addons.get("proxyserver")
    instance: RegularInstance | ReverseInstance
    if origin is None:
        instance = RegularInstance(RegularMode.parse("regular"), manager)
    else:
        scheme = "http" if origin.scheme == GRPC else origin.scheme
        instance = ReverseInstance(ReverseMode.parse(f"reverse:{scheme}://{host_port(*origin[1:])}"), manager)
    return lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader(), instance.handle_stream)


def transparent_protocol(destination: tuple[str, int]) -> asyncio.Protocol:
    """Returns a protocol for a client that takes the tap for `destination`. It is served as a CONNECT tunnel is."""

    async def handle(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        handler = ProxyConnectionHandler(ctx.master, reader, writer, ctx.options, TransparentMode.parse("transparent"))
        context = handler.layer.context
        context.server.address, handler.layer = destination, TransparentProxy(context)
        with ctx.master.addons.get("proxyserver").register_connection(context.client.id, handler):
            await handler.handle_client()

    return asyncio.StreamReaderProtocol(asyncio.StreamReader(), handle)


class _DiscardTcpMessages:
    def tcp_message(self, flow: tcp.TCPFlow) -> None:
        """Discards the raw bytes of WebSockets and other upgraded connections, which mitmproxy would accumulate."""
        flow.messages.clear()
