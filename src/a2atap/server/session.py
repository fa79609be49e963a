"""One run of the tap, from binding its ports to closing its recording."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, aclosing, closing
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Protocol, override

from a2atap.model.response_stream import ResponseStream
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import Peer
from a2atap.pipeline.chain import Pipeline
from a2atap.pipeline.context import CallContext
from a2atap.pipeline.options import PipelineOptions
from a2atap.pipeline.results import RunResults
from a2atap.pipeline.webhooks import WebhookSwapper
from a2atap.protocol.cards.fields import interfaces
from a2atap.server.addresses import BoundAddresses, clear_ready_file, write_ready_file
from a2atap.server.config import TapConfig, UpstreamTls, url_variable
from a2atap.server.control_server import control_commands, serve_control
from a2atap.server.handle import ProxyHandle
from a2atap.server.listeners import Listeners, allow_many_sockets
from a2atap.server.plain import adapter as plain
from a2atap.server.plain.handover import HandoverProtocol
from a2atap.server.upstream_proxy import UpstreamProxies
from a2atap.server.wrapped_command import ShutdownWaiter, check_command, woken_by_signals
from a2atap.store.write.recorder import CommitListener, Recorder
from a2atap.ui.terminal.progress import StageProgress
from a2atap.util.errors import BadInput, name_fault
from a2atap.util.process.startup import end_startup
from a2atap.util.urls import Origin
from a2atap.util.values import Object

if TYPE_CHECKING:
    from a2atap.server.isolation import Isolation
    from a2atap.server.mitm.adapter import MitmAdapter
    from a2atap.server.web_process import WebProcess


class Reporter(CommitListener, Protocol):
    """Shows the tap's status to the user."""

    def listening(self, run: int, routes: list[tuple[Peer, str]], variables: Mapping[str, str]) -> None:
        """Announces each peer, redacted, with the URL of its listener. A wrapped command gets those in `variables`."""

    def proxying(self, run: int, url: str, authority: Path, *, is_wrapping: bool) -> None: ...

    def say(self, message: str) -> None: ...


@dataclass(frozen=True)
class SessionResult:
    run: int
    command_code: int
    lost: int
    is_whole: bool
    was_signalled: bool

    @property
    def failure(self) -> str | None:
        return f"the command exited with code {self.command_code}" if self.command_code else None


class Session:
    def __init__(
        self,
        config: TapConfig,
        db: Path,
        setup: RunConfig,
        reporter: Reporter,
        options: PipelineOptions,
        web: "WebProcess | None" = None,
    ) -> None:
        self._web = web
        self._config, self._db, self._run_config, self._reporter = config, db, setup, reporter
        self._warn_once = cache(reporter.warn)
        self._shutdown = ShutdownWaiter()
        self._recorder: Recorder | None = None
        self._isolation = _isolate(config) if options.isolates else None
        self.results = RunResults(replace(options, isolation=self._isolation))
        self.driver: Callable[[ProxyHandle], Awaitable[None]] | None = None
        """An in-process alternative to a wrapped command. If it is set, the tap stops when it returns."""
        self.on_start: Callable[[int], None] = lambda run: None

    def catch_signals(self) -> AbstractContextManager[None]:
        """Wrap this around `run` and any saving after it, so that a second Ctrl-C loses nothing."""
        return self._shutdown.catching_signals()

    def run(self) -> SessionResult:
        check_command(self._config.command)
        clear_ready_file(self._config.ready_file, self._db)
        if self._config.tls.insecure:
            self._warn_once("--insecure: peers' certificates are not checked.")
        allow_many_sockets()
        logging.getLogger().addHandler(_ExceptionWarner(self._warn_once))
        try:
            code = asyncio.run(self._serve(), loop_factory=self._isolation.new_event_loop if self._isolation else None)
        finally:
            lost = self._recorder.close() if self._recorder else 0
            if self._isolation:
                self._isolation.close()
        assert self._recorder
        return SessionResult(self._recorder.run, code, lost, self._recorder.is_whole, self._shutdown.was_signalled)

    async def _serve(self) -> int:
        config, options = self._config, self.results.options
        proxies = UpstreamProxies() if options.is_offline else UpstreamProxies.from_environment(os.environ)
        isolation, proxies.skips_loopback = self._isolation, self._isolation is not None
        with ExitStack() as stack:
            stack.enter_context(woken_by_signals(asyncio.get_running_loop()))
            load_mitmproxy = cache(partial(self._load_mitmproxy, proxies, stack))
            if not self._can_serve_plainly:
                load_mitmproxy()
            listeners = stack.enter_context(closing(Listeners(isolation=isolation)))
            bound = BoundAddresses(config, listeners, proxies, self._warn_once)
            link = self._web.wait_for_link() if self._web else None
            # The recording is opened last, so that a tap that can't start adds no run, and migrates nothing.
            with StageProgress("Upgrading the recording"):
                self._recorder = recorder = Recorder(self._db, self._run_config, self._reporter)
            pipeline = self._build_pipeline(recorder, bound, listeners, load_mitmproxy)
            stack.callback(pipeline.abandon_calls)
            await listeners.serve()
            for origin in self._known_origins() if isolation else ():
                await listeners.intercept(origin)
            end_startup()
            self.on_start(recorder.run)
            self._announce(recorder, bound, link)
            self._accept_commands(pipeline, {"run": recorder.run, **bound.as_json()})
            if self.driver:
                handle = ProxyHandle(
                    recorder.run, self._run_config.peers, listeners, self.results, pipeline.settle, pipeline.add_secrets
                )
                code = await self._shutdown.wait_for(self.driver(handle))
            else:
                variables = bound.variables(is_isolated=bool(isolation)) if config.command else {}
                code = await self._shutdown.wait(
                    config.command,
                    variables,
                    detach_stdio=config.is_controlled,
                    before_exec=isolation.enter if isolation else None,
                )
            await pipeline.wind_down()
            return code

    def _accept_commands(self, pipeline: Pipeline, status: Object) -> None:
        commands = partial(control_commands, pipeline, self.results, status)
        channels = [self._web.answer(commands())] if self._web else []
        if self._config.is_controlled:
            channels.append(serve_control(status, commands(), self._shutdown.stop))
        self._control_tasks = [asyncio.create_task(channel) for channel in channels]
        if breakpoints := pipeline.options.breakpoints:
            self._shutdown.before_relaying = breakpoints.release_all
            for task in self._control_tasks:  # a channel ends when its UI has gone
                task.add_done_callback(lambda _: breakpoints.release_all())

    def _known_origins(self) -> Iterator[Origin]:
        """Yields the origins of named peers, of the cassette's calls and of the interfaces on its cards."""
        yield from filter(None, (Origin.of(peer.url) for peer in self._run_config.peers))
        if replayer := self.results.options.replayer:
            yield from replayer.origins
            yield from (each.origin for _, card in replayer.cards for each in interfaces(card) if each.origin)

    @property
    def _can_serve_plainly(self) -> bool:
        """Whether mitmproxy is unlikely to be needed. It is still loaded for a client that speaks TLS or HTTP/2."""
        options, config = self.results.options, self._config
        if not options.is_offline or config.proxy or config.tls != UpstreamTls():
            return False
        return not any(each.has_grpc_calls or each.pushes.were_captured for each in options.replayers)

    def _load_mitmproxy(self, proxies: UpstreamProxies, stack: ExitStack) -> "MitmAdapter":
        from a2atap.server.mitm.adapter import MitmAdapter

        return MitmAdapter(self._config, proxies, self._warn_once, stack)

    def _build_pipeline(
        self, recorder: Recorder, bound: BoundAddresses, listeners: Listeners, load: "Callable[[], MitmAdapter]"
    ) -> Pipeline:
        """Builds the pipeline, and has the listeners hand their connections to a server for it."""

        @cache
        def mitmproxy() -> "MitmAdapter":
            load().serve(pipeline, listeners)
            return load()

        async def send(call: CallContext) -> ResponseStream:
            await _import_mitmproxy()
            async with aclosing(mitmproxy().send(call)) as parts:
                async for part in parts:
                    yield part

        def later(protocol: "Callable[[MitmAdapter], asyncio.Protocol]") -> asyncio.Protocol:
            async def load_protocol() -> asyncio.Protocol:
                await _import_mitmproxy()
                return protocol(mitmproxy())

            return HandoverProtocol(load_protocol)

        listeners.transparent_server = lambda to: later(lambda server: server.transparent_protocol(to))
        webhooks, push = None, self._config.push
        if push and bound.push_origin:
            webhooks = WebhookSwapper(bound.push_origin, push.public_url, self._warn_once, recorder.learn_secrets)
        peers, replayer = self._run_config.peers, self.results.options.replayer
        pipeline = Pipeline(self.results, peers, recorder, listeners, send, self._warn_once, webhooks)
        for name, card in replayer.cards if replayer else ():  # the client may have them cached
            if listener := bound.listeners.get(name):
                listener.peer.endpoints.learn_card(card)
        if mock := self.results.options.mock:
            bound.listeners[peers[0].name].peer.endpoints.learn_card(mock.card.body)
        if self._can_serve_plainly:
            listeners.server = partial(
                plain.protocol_factory, pipeline, lambda to: later(lambda server: server.protocol_factory(to)())
            )
        else:
            listeners.server = mitmproxy().protocol_factory
        return pipeline

    def _announce(self, recorder: Recorder, bound: BoundAddresses, link: str | None) -> None:
        if bound.proxy and bound.ca_path:
            is_wrapping = bool(self._config.command)
            self._reporter.proxying(recorder.run, str(bound.proxy), bound.ca_path, is_wrapping=is_wrapping)
        elif not self.driver:
            peers = recorder.setup.peers
            variables = {peer.name: url_variable(peer.name) for peer in peers if self._config.command}
            self._reporter.listening(recorder.run, [(peer, bound.url_for(peer)) for peer in peers], variables)
        if bound.push_origin and self._config.push and self._config.push.public_url:
            self._reporter.say(
                f"Pushes are taken at {bound.push_origin}. Make {self._config.push.public_url} lead there."
            )
        if self._isolation:
            ports = ", ".join(map(str, sorted({port for _, port in self._isolation.peer_hosts})))
            note = f"These local ports lead to the tap: {ports}." if ports else "No peer is known on localhost."
            self._reporter.say(f"The command is isolated from the network. {note}")
        if link:
            self._reporter.say(f"Watch it at {link}")
        write_ready_file(self._config.ready_file, bound.as_json() | ({"web": link} if link else {}))


async def _import_mitmproxy() -> None:
    """Imports mitmproxy on a thread, since that takes seconds, and other calls must go on meanwhile."""
    if not (importing := _importing_mitmproxy()).done():
        await asyncio.shield(asyncio.wrap_future(importing))


@cache
def _importing_mitmproxy() -> Future[ModuleType]:
    return ThreadPoolExecutor(1).submit(import_module, "a2atap.server.mitm.adapter")


def _isolate(config: TapConfig) -> "Isolation":
    from a2atap.server.isolation import Isolation

    if not config.command:
        raise BadInput("--isolate needs a command to isolate.\nAdd one after --, as in --isolate -- ./my-agent.")
    return Isolation()


class _ExceptionWarner(logging.Handler):
    """Turns an unexpected exception, which a server would only log, into a one-line warning."""

    def __init__(self, warn_once: Callable[[str], None]) -> None:
        super().__init__(logging.ERROR)
        self._warn_once = warn_once

    @override
    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and isinstance(error := record.exc_info[1], Exception):
            self._warn_once(f"a fault in the proxy may have affected a call: {name_fault(error)}.")
