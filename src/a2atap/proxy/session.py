"""One run of the tap, from binding its ports to closing its recording."""

import asyncio
import gc
import json
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Protocol

from a2atap.model.errors import BadInput
from a2atap.model.files import check_target, write_atomically
from a2atap.model.runs import Setup
from a2atap.model.text import inert
from a2atap.model.traffic import Peer
from a2atap.model.urls import Origin, is_loopback, target_of
from a2atap.proxy.addon import Tap
from a2atap.proxy.command import Lifetime, check_command
from a2atap.proxy.config import TapConfig, url_variable
from a2atap.proxy.control import Orders, obey
from a2atap.proxy.director import Director
from a2atap.proxy.engine import engine
from a2atap.proxy.listeners import Listener, Listeners, Remote
from a2atap.proxy.plan import Plan
from a2atap.proxy.stage import Stage
from a2atap.store.recorder import Recorder, Watcher
from a2atap.wire.endpoints import Endpoints

_LINGER_SECONDS = 0.3


class Audience(Watcher, Protocol):
    def listening(self, run: int, routes: list[tuple[Peer, str]]) -> None:
        """Each peer, and the URL at which the tap stands for it. Both are redacted."""


@dataclass(frozen=True)
class Outcome:
    run: int
    command_code: int
    lost: int
    other_requests: int


class Session:
    def __init__(self, config: TapConfig, db: Path, setup: Setup, audience: Audience, plan: Plan | None = None) -> None:
        self._plan = plan or Plan()
        self._config = config
        self._db = db
        self._setup = setup
        self._audience = audience
        self._say_once = cache(audience.warn)
        self._lifetime = Lifetime()
        self.on_start: Callable[[int], None] = lambda run: None
        self._recorder: Recorder | None = None

    def undisturbed(self) -> AbstractContextManager[None]:
        """Around `run` and whatever is saved after it, so that an impatient second Ctrl-C loses nothing."""
        return self._lifetime.catching_signals()

    def run(self) -> Outcome:
        check_command(self._config.command)
        self._clear_ready_file()
        if self._config.tls.insecure:
            self._say_once("--insecure: peers' certificates are not checked.")
        try:
            code, tap = asyncio.run(self._serve())
        finally:
            lost = self._recorder.close() if self._recorder else 0
        assert self._recorder
        return Outcome(self._recorder.run, code, lost, tap.other_requests)

    async def _serve(self) -> tuple[int, Tap]:
        config = self._config
        with engine(config.tls, self._say_once) as master, closing(Listeners()) as listeners, closing(Stage()) as stage:
            bound = self._bind(listeners)
            # Only now, so that a tap that can't start adds no run.
            self._recorder = Recorder(self._db, self._setup, self._audience)
            tap = Tap(self._recorder, listeners, self._say_once, keep_card=config.keep_card)
            master.addons.add(tap)
            if self._plan.replayer or self._plan.rewriter:
                await stage.open()
                master.addons.add(Director(self._plan, tap, stage, self._say_once))
                for name, card in (
                    self._plan.replayer.cards if self._plan.replayer else ()
                ):  # the client may have them cached
                    next(each for each in bound if each.remote.name == name).remote.endpoints.learn_card(card)
            await listeners.serve()
            gc.freeze()  # what start-up made lives for ever, and need not be searched again and again
            self.on_start(self._recorder.run)
            urls = self._announce(self._recorder, bound)
            if config.is_controlled:
                greeting = {"run": self._recorder.run, "peers": urls}
                self._obeying = asyncio.create_task(obey(greeting, self._orders(tap), self._lifetime.stop))
            try:
                code = await self._lifetime.wait(
                    config.command, {url_variable(name): urls[name] for name in urls}, aside=config.is_controlled
                )
                await _linger(tap)
            finally:
                tap.let_go()
            return code, tap

    def _orders(self, tap: Tap) -> Orders:
        rewriter = self._plan.rewriter
        assert rewriter

        async def save(_: object) -> None:
            await _linger(tap)
            await tap.until_saved()

        async def complain(at_end: bool) -> None:
            if complaints := [*dict.fromkeys(map(str, self._plan.misses))] or (
                self._plan.complaints() if at_end else []
            ):
                raise BadInput(inert("\n".join(complaints)))

        async def rewrite(rule: str) -> None:
            rewriter.add(rewriter.reader.parse(rule))

        async def rules(peer: str) -> dict[str, bool]:
            return {rule.name: rule.is_on_for(peer) for rule in rewriter.rules}

        async def switch(setting: tuple[str, str, bool]) -> None:
            rewriter.switch(*setting)

        return {"save": save, "complain": complain, "rewrite": rewrite, "rules": rules, "switch": switch}

    def _bind(self, listeners: Listeners) -> list[Listener]:
        bound = []
        for peer, address in self._config.peers.items():
            origin = Origin.of(peer.url)
            assert origin
            bound.append(listeners.bind(Remote(peer.name, origin, Endpoints(peer.url)), origin, address))
            if not is_loopback(address.host):
                self._say_once(f"listening on {address.host}: whoever can reach it can call your peers through it.")
        for listener in bound:
            if listeners.is_ours(listener.origin):
                raise BadInput(
                    f"--forward {listener.origin} points at a2atap itself.\n"
                    "Give the peer's own address, or move the tap with --listen."
                )
        return bound

    def _announce(self, recorder: Recorder, bound: list[Listener]) -> dict[str, str]:
        def at_the_tap(peers: tuple[Peer, ...]) -> list[tuple[Peer, str]]:
            return [(peer, f"{at.local_origin}{target_of(peer.url)}") for peer, at in zip(peers, bound, strict=True)]

        self._audience.listening(recorder.run, at_the_tap(recorder.setup.peers))
        urls = {peer.name: url for peer, url in at_the_tap(tuple(self._config.peers))}
        if self._config.ready_file:
            may_hold_a_key = any("?" in url for url in urls.values())
            ready = json.dumps({"peers": urls, "proxy": None, "ca": None})
            write_atomically(
                self._config.ready_file, [ready, "\n"], 0o600 if may_hold_a_key else 0o666, make_folder=True
            )
        return urls

    def _clear_ready_file(self) -> None:
        """One from an earlier run would send a waiting script to the wrong ports."""
        if path := self._config.ready_file:
            check_target(path, unless=self._db)
        if path and path.is_file():
            with suppress(OSError):
                path.unlink()


async def _linger(tap: Tap) -> None:
    """Gives calls that are about to end, or whose client has just left, a moment to say so."""
    deadline = asyncio.get_running_loop().time() + _LINGER_SECONDS
    while tap.is_busy and asyncio.get_running_loop().time() < deadline:
        await asyncio.sleep(0.01)
