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
from a2atap.server.mitm.patches.layers import Layers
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
    def listening(self, run: int, routes: list[tuple[Peer, str]]) -> None:
        """Each peer, and the URL at which the tap stands for it. Both are redacted."""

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
        self._setup = setup
        self._reporter = reporter
        self._warn_once = cache(reporter.warn)
        self._shutdown = ShutdownWaiter()
        self.driver: Callable[[ProxyHandle], Awaitable[None]] | None = None
        """If set, it takes the place of a command: the tap ends when it returns."""
        self._policy_addon: PolicyAddon | None = None
        self.on_start: Callable[[int], None] = lambda run: None
        self._recorder: Recorder | None = None
        self._tap: RecordAddon
        self._push_sender: PushSender

    def catch_signals(self) -> AbstractContextManager[None]:
        """Around `run` and whatever is saved after it, so that an impatient second Ctrl-C loses nothing."""
        return self._shutdown.catching_signals()

    def run(self) -> SessionResult:
        check_command(self._config.command)
        clear_ready_file(self._config.ready_file, self._db)
        if self._config.tls.insecure:
            self._warn_once("--insecure: peers' certificates are not checked.")
        try:
            code, tap = asyncio.run(self._serve())
        finally:
            lost = self._recorder.close() if self._recorder else 0
        assert self._recorder
        run, is_whole = self._recorder.run, self._recorder.is_whole
        return SessionResult(
            run, code, lost, is_whole, tap.other_requests, self._shutdown.was_signalled, tap.called_peers
        )

    async def _serve(self) -> tuple[int, RecordAddon]:
        config = self._config
        chain = UpstreamProxies() if self._plan.is_offline else UpstreamProxies.named_in(os.environ)
        layers = Layers(chain, config.proxy.unopened if config.proxy else HostList())
        with (
            woken_by_signals(asyncio.get_running_loop()),
            engine(layers, config.tls, self._warn_once) as master,
            closing(Listeners()) as listeners,
            closing(StreamingServer()) as stage,
        ):
            bound = BoundAddresses(config, listeners, chain, self._warn_once)
            # Only now, so that a tap that can't start adds no run.
            self._recorder = recorder = Recorder(self._db, self._setup, self._reporter)
            master.addons.add(*await self._assemble(recorder, bound, listeners, stage, chain))
            await listeners.serve()
            gc.freeze()  # what start-up made lives for ever, and need not be searched again and again
            gc.enable()
            self.on_start(recorder.run)
            self._announce(recorder, bound)
            if config.is_controlled:
                greeting = {"run": recorder.run, **bound.as_json()}
                self._obeying = asyncio.create_task(serve_control(greeting, self._orders(), self._shutdown.stop))
            try:
                variables = bound.variables() if config.command else {}
                if self.driver:
                    proxy_handle = ProxyHandle(recorder.run, self._setup.peers, listeners, self._plan, self._settle)
                    code = await self._shutdown.wait_for(self.driver(proxy_handle))
                else:
                    code = await self._shutdown.wait(config.command, variables, aside=config.is_controlled)
                await self._linger()
            finally:
                self._tap.abandon_flows()
            return code, self._tap

    async def _assemble(
        self,
        recorder: Recorder,
        bound: BoundAddresses,
        listeners: Listeners,
        stage: StreamingServer,
        chain: UpstreamProxies,
    ) -> list[object]:
        """The addons, in the order in which they see a request."""
        config, plan, warn_once = self._config, self._plan, self._warn_once
        resolver = PeerResolver(self._setup.peers)
        webhooks = None
        if config.push and bound.relay:
            webhooks = WebhookSwapper(bound.relay, config.push.public_url, warn_once, recorder.learn_secrets)
        self._tap = tap = RecordAddon(
            recorder,
            listeners,
            resolver,
            warn_once,
            keep_card=config.keep_card,
            webhooks=webhooks,
            enforces_policy=plan.enforces,
            secret_learners=[plan.replayer.other_secrets] if plan.replayer else [],
        )
        self._push_sender = push_sender = PushSender(recorder, plan.rewriter, tap.until_saved)
        addons: list[object] = (
            [PushReceiver(bound.relay.port, webhooks, push_sender)] if webhooks and bound.relay else []
        )
        if config.proxy:
            addons.append(ProxyAuthAddon(config.proxy.credentials))
        else:
            addons.append(BrowserHostCheck(listeners, config.browser_hosts, warn_once, "--browser-host "))
            if not plan.is_offline:
                addons.append(GrpcSchemes(listeners, chain, plan.peer_replayers))
        addons.append(tap)
        for replayer in filter(None, (plan.replayer, *plan.peer_replayers.values())):
            replayer.pushes.connect(push_sender.deliver, warn_once)
        if plan.replayer:
            plan.replayer.introduce_peers(resolver)
            for name, card in plan.replayer.cards:  # the client may have them cached
                if listener := bound.listeners.get(name):
                    listener.remote.endpoints.learn_card(card)
        replay_addon = ReplayAddon(plan, tap, listeners, resolver, stage, warn_once)
        if plan.policy:
            self._policy_addon = PolicyAddon(plan, plan.policy, tap, replay_addon)
            addons.append(self._policy_addon)
        if plan.replayer or plan.rewriter or plan.enforces:
            await stage.open()
            addons.append(replay_addon)
        return addons

    def _announce(self, recorder: Recorder, bound: BoundAddresses) -> None:
        if bound.proxy and bound.authority:
            is_wrapping = bool(self._config.command)
            self._reporter.proxying(recorder.run, str(bound.proxy), bound.authority, is_wrapping=is_wrapping)
        elif not self.driver:
            self._reporter.listening(recorder.run, [(peer, bound.url_for(peer)) for peer in recorder.setup.peers])
        if bound.relay and self._config.push and self._config.push.public_url:
            self._reporter.say(f"Pushes are taken at {bound.relay}. Make {self._config.push.public_url} lead there.")
        bound.write_ready_file()

    async def _linger(self) -> None:
        """Gives calls that are about to end, or whose client has just left, a moment to say so."""
        deadline = asyncio.get_running_loop().time() + _LINGER_SECONDS
        while (self._tap.is_busy or self._push_sender.under_way) and asyncio.get_running_loop().time() < deadline:
            await asyncio.sleep(0.01)
        if self._policy_addon:
            await self._policy_addon.until_idle()

    async def _settle(self, _: object = None) -> None:
        """After this, the recording has all that has happened."""
        await self._linger()
        await self._tap.until_saved()

    def _orders(self) -> ControlCommands:
        rewriter = self._plan.rewriter
        assert rewriter

        async def complain(at_end: bool) -> None:
            if complaints := [*dict.fromkeys(map(str, self._plan.misses))] or (
                self._plan.complaints() if at_end else []
            ):
                raise BadInput(escape_controls("\n".join(complaints)))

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
            "complain": complain,
            "warnings": warnings,
            "rewrite": rewrite,
            "rules": rules,
            "switch": switch,
        }
