"""One run of the tap, from binding its ports to closing its recording."""

import asyncio
import gc
import os
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Protocol

from a2atap.model.runs import RunConfig
from a2atap.model.traffic import Peer
from a2atap.protocol.routing.peer_resolver import PeerResolver
from a2atap.server.addresses import BoundAddresses, clear_ready_file
from a2atap.server.calls.policy_addon import PolicyAddon
from a2atap.server.calls.push_receiver import PushReceiver
from a2atap.server.calls.push_sender import PushSender
from a2atap.server.calls.record_addon import RecordAddon
from a2atap.server.calls.replay_addon import ReplayAddon
from a2atap.server.calls.streaming_server import StreamingServer
from a2atap.server.calls.webhooks import WebhookSwapper
from a2atap.server.config import TapConfig
from a2atap.server.control_server import ControlCommands, serve_control
from a2atap.server.handle import ProxyHandle
from a2atap.server.mitm.browser_check import BrowserHostCheck
from a2atap.server.mitm.engine import engine
from a2atap.server.mitm.grpc_schemes import GrpcSchemes
from a2atap.server.mitm.listeners import Listeners
from a2atap.server.mitm.patches.layers import LayerChooser
from a2atap.server.mitm.proxy_auth import ProxyAuthAddon
from a2atap.server.plan import Plan
from a2atap.server.upstream_proxy import UpstreamProxies
from a2atap.server.wrapped_command import ShutdownWaiter, check_command, woken_by_signals
from a2atap.store.write.recorder import CommitListener, Recorder
from a2atap.util.errors import BadInput
from a2atap.util.hosts import HostList
from a2atap.util.text import escape_controls

_LINGER_SECONDS = 0.3


class Reporter(CommitListener, Protocol):
    """Shows the tap's status to the user."""

    def listening(self, run: int, routes: list[tuple[Peer, str]]) -> None:
        """Announces each peer, redacted, with the URL of its listener."""

    def proxying(self, run: int, url: str, authority: Path, *, is_wrapping: bool) -> None: ...

    def say(self, message: str) -> None: ...


@dataclass(frozen=True)
class SessionResult:
    run: int
    command_code: int
    lost: int
    is_whole: bool
    other_requests: int
    was_signalled: bool
    called_peers: set[str]

    @property
    def failure(self) -> str | None:
        return f"the command exited with code {self.command_code}" if self.command_code else None


class Session:
    def __init__(
        self, config: TapConfig, db: Path, setup: RunConfig, reporter: Reporter, plan: Plan | None = None
    ) -> None:
        self._plan = plan or Plan()
        self._config = config
        self._db = db
        self._run_config = setup
        self._reporter = reporter
        self._warn_once = cache(reporter.warn)
        self._shutdown = ShutdownWaiter()
        self.driver: Callable[[ProxyHandle], Awaitable[None]] | None = None
        """An in-process alternative to a wrapped command. If it is set, the tap stops when it returns."""
        self._policy_addon: PolicyAddon | None = None
        self.on_start: Callable[[int], None] = lambda run: None
        self._recorder: Recorder | None = None
        self._record_addon: RecordAddon
        self._push_sender: PushSender

    def catch_signals(self) -> AbstractContextManager[None]:
        """Wrap this around `run` and any saving after it, so that a second Ctrl-C loses nothing."""
        return self._shutdown.catching_signals()

    def run(self) -> SessionResult:
        check_command(self._config.command)
        clear_ready_file(self._config.ready_file, self._db)
        if self._config.tls.insecure:
            self._warn_once("--insecure: peers' certificates are not checked.")
        try:
            code, record_addon = asyncio.run(self._serve())
        finally:
            lost = self._recorder.close() if self._recorder else 0
        assert self._recorder
        run, is_whole = self._recorder.run, self._recorder.is_whole
        return SessionResult(
            run,
            code,
            lost,
            is_whole,
            record_addon.other_requests,
            self._shutdown.was_signalled,
            record_addon.called_peers,
        )

    async def _serve(self) -> tuple[int, RecordAddon]:
        config = self._config
        proxies = UpstreamProxies() if self._plan.is_offline else UpstreamProxies.from_environment(os.environ)
        layers = LayerChooser(proxies, config.proxy.unopened if config.proxy else HostList())
        with (
            woken_by_signals(asyncio.get_running_loop()),
            engine(layers, config.tls, self._warn_once) as master,
            closing(Listeners()) as listeners,
            closing(StreamingServer()) as streaming_server,
        ):
            bound = BoundAddresses(config, listeners, proxies, self._warn_once)
            # The recording is opened after the ports, so that a tap that can't start adds no run.
            self._recorder = recorder = Recorder(self._db, self._run_config, self._reporter)
            master.addons.add(*await self._build_addons(recorder, bound, listeners, streaming_server, proxies))
            await listeners.serve()
            gc.freeze()  # start-up's objects are never freed, so the collector needn't scan them
            gc.enable()
            self.on_start(recorder.run)
            self._announce(recorder, bound)
            if config.is_controlled:
                greeting = {"run": recorder.run, **bound.as_json()}
                self._control_task = asyncio.create_task(
                    serve_control(greeting, self._control_commands(), self._shutdown.stop)
                )
            try:
                variables = bound.variables() if config.command else {}
                if self.driver:
                    handle = ProxyHandle(recorder.run, self._run_config.peers, listeners, self._plan, self._settle)
                    code = await self._shutdown.wait_for(self.driver(handle))
                else:
                    code = await self._shutdown.wait(config.command, variables, detach_stdio=config.is_controlled)
                await self._linger()
            finally:
                self._record_addon.abandon_flows()
            return code, self._record_addon

    async def _build_addons(
        self,
        recorder: Recorder,
        bound: BoundAddresses,
        listeners: Listeners,
        streaming_server: StreamingServer,
        proxies: UpstreamProxies,
    ) -> list[object]:
        """Returns the addons, in the order in which they see a request."""
        config, plan, warn_once = self._config, self._plan, self._warn_once
        resolver = PeerResolver(self._run_config.peers)
        webhooks = None
        if config.push and bound.push_origin:
            webhooks = WebhookSwapper(bound.push_origin, config.push.public_url, warn_once, recorder.learn_secrets)
        self._record_addon = record_addon = RecordAddon(
            recorder,
            listeners,
            resolver,
            warn_once,
            keep_card=config.keep_card,
            webhooks=webhooks,
            enforces_policy=plan.enforces,
            secret_learners=[plan.replayer.other_secrets] if plan.replayer else [],
        )
        self._push_sender = push_sender = PushSender(recorder, plan.rewriter, record_addon.until_saved)
        addons: list[object] = []
        if webhooks and bound.push_origin:
            addons.append(PushReceiver(bound.push_origin.port, webhooks, push_sender))
        if config.proxy:
            addons.append(ProxyAuthAddon(config.proxy.credentials))
        else:
            addons.append(BrowserHostCheck(listeners, config.browser_hosts, warn_once, "--browser-host "))
            if not plan.is_offline:
                addons.append(GrpcSchemes(listeners, proxies, plan.peer_replayers))
        addons.append(record_addon)
        for replayer in filter(None, (plan.replayer, *plan.peer_replayers.values())):
            replayer.pushes.connect(push_sender.deliver, warn_once)
        if plan.replayer:
            plan.replayer.introduce_peers(resolver)
            for name, card in plan.replayer.cards:  # the client may have them cached
                if listener := bound.listeners.get(name):
                    listener.peer.endpoints.learn_card(card)
        replay_addon = ReplayAddon(plan, record_addon, listeners, resolver, streaming_server, warn_once)
        if plan.policy:
            self._policy_addon = PolicyAddon(plan, plan.policy, record_addon, replay_addon)
            addons.append(self._policy_addon)
        if plan.replayer or plan.rewriter or plan.enforces:
            await streaming_server.open()
            addons.append(replay_addon)
        return addons

    def _announce(self, recorder: Recorder, bound: BoundAddresses) -> None:
        if bound.proxy and bound.ca_path:
            is_wrapping = bool(self._config.command)
            self._reporter.proxying(recorder.run, str(bound.proxy), bound.ca_path, is_wrapping=is_wrapping)
        elif not self.driver:
            self._reporter.listening(recorder.run, [(peer, bound.url_for(peer)) for peer in recorder.setup.peers])
        if bound.push_origin and self._config.push and self._config.push.public_url:
            self._reporter.say(
                f"Pushes are taken at {bound.push_origin}. Make {self._config.push.public_url} lead there."
            )
        bound.write_ready_file()

    async def _linger(self) -> None:
        """Waits briefly for calls that are about to end, or whose client has just left, to record how they ended."""
        deadline = asyncio.get_running_loop().time() + _LINGER_SECONDS
        while (
            self._record_addon.is_busy or self._push_sender.in_flight
        ) and asyncio.get_running_loop().time() < deadline:
            await asyncio.sleep(0.01)
        if self._policy_addon:
            await self._policy_addon.until_idle()

    async def _settle(self, _: object = None) -> None:
        """Waits until everything that has happened so far is in the recording."""
        await self._linger()
        await self._record_addon.until_saved()

    def _control_commands(self) -> ControlCommands:
        rewriter = self._plan.rewriter
        assert rewriter

        async def check(at_end: bool) -> None:
            errors = list(dict.fromkeys(map(str, self._plan.misses)))
            if at_end and not errors:
                errors = self._plan.complaints()
            if errors:
                raise BadInput(escape_controls("\n".join(errors)))

        async def warnings(_: None) -> list[str]:
            return self._plan.replay_warnings()

        async def rewrite(rule: str) -> None:
            rewriter.add(rewriter.reader.parse(rule))

        async def rules(peer: str) -> dict[str, bool]:
            return {rule.name: rule.is_on_for(peer) for rule in rewriter.rules}

        async def switch(setting: tuple[str, str, bool]) -> None:
            rewriter.switch(*setting)

        return {
            "save": self._settle,
            "check": check,
            "warnings": warnings,
            "rewrite": rewrite,
            "rules": rules,
            "switch": switch,
        }
