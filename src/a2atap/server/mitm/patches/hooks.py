"""Faster dispatch of addon hooks. These patches exist only for speed."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import override

from mitmproxy import connection, ctx
from mitmproxy.addonmanager import AddonManager
from mitmproxy.hooks import Hook
from mitmproxy.master import Master
from mitmproxy.proxy import commands, events, layer
from mitmproxy.proxy.layers.http import _hooks
from mitmproxy.proxy.mode_servers import ProxyConnectionHandler

_PER_CALL_HOOKS = frozenset(
    (_hooks.HttpRequestHeadersHook, _hooks.HttpRequestHook, _hooks.HttpResponseHeadersHook, _hooks.HttpResponseHook)
)


class CachingAddonManager(AddonManager):
    """Looks up each hook's handlers once. mitmproxy searches every addon twice per hook, a tenth of a call's cost."""

    def __init__(self, master: Master) -> None:
        super().__init__(master)  # type: ignore[no-untyped-call]
        self._hooks: dict[str, list[Callable[..., Awaitable[None] | None]]] = {}

    @override
    def add(self, *addons: object) -> None:
        super().add(*addons)  # type: ignore[no-untyped-call]
        self._hooks.clear()

    @override
    async def handle_lifecycle(self, event: Hook) -> None:
        name, arguments = event.name, [vars(event)["flow"]] if type(event) in _PER_CALL_HOOKS else event.args()
        if name not in self._hooks:
            self._hooks[name] = [getattr(addon, name) for addon in self.chain if hasattr(addon, name)]
        for hook in self._hooks[name]:
            try:
                if pending := hook(*arguments):
                    await pending
            except Exception:
                logging.getLogger(__name__).exception(name)


class InlineHooksAddon:
    """Wraps each new connection's root layer in an `_InlineHooksLayer`."""

    def client_connected(self, client: connection.Client) -> None:
        handler = ctx.master.addons.get("proxyserver").connections[client.id]
        handler.layer = _InlineHooksLayer(handler)


class _InlineHooksLayer:
    """Continues at once after a hook that didn't wait. mitmproxy would take a turn of the event loop for each."""

    def __init__(self, handler: ProxyConnectionHandler) -> None:
        self._handler, self._child = handler, handler.layer
        self._queued: list[events.Event] = []
        """Empty unless `handle_event` is running."""
        self._waiting: set[asyncio.Task[None]] = set()

    def handle_event(self, event: events.Event) -> layer.CommandGenerator[None]:
        self._queued.append(event)
        try:
            for each in self._queued:
                for command in self._child.handle_event(each):
                    if type(command) not in _PER_CALL_HOOKS:
                        yield command
                    elif not (task := asyncio.create_task(self._call(command))).done():  # tasks start eagerly
                        self._waiting.add(task)
                        task.add_done_callback(self._waiting.discard)
        finally:
            self._queued.clear()

    async def _call(self, hook: commands.Command) -> None:
        assert isinstance(hook, commands.StartHook)
        await self._handler.master.addons.handle_lifecycle(hook)
        if self._queued:
            self._queued.append(events.HookCompleted(hook))
        else:
            await self._handler.server_event(events.HookCompleted(hook))
