"""The flags that `record`, `replay` and `mock` share, and the running of a tap with them."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from a2atap.cli import tap_options
from a2atap.cli.options import DEFAULT_DB, Db
from a2atap.ui.terminal.progress import StageProgress
from a2atap.util.errors import BadInput, Exit, TapError

if TYPE_CHECKING:
    from a2atap.export.otlp.live import Collector
    from a2atap.model.runs import RunConfig
    from a2atap.pipeline.breakpoints.registry import BreakpointRegistry
    from a2atap.pipeline.options import PipelineOptions
    from a2atap.pipeline.results import RunResults
    from a2atap.rewrite.rewriter import Rewriter
    from a2atap.server.config import PushConfig, TapConfig
    from a2atap.server.session import SessionResult
    from a2atap.server.web_process import WebProcess
    from a2atap.ui.terminal.live.log import LiveLog


class EndedRun(NamedTuple):
    session: "SessionResult"
    results: "RunResults"


@dataclass(frozen=True)
class TapFlags:
    command: tap_options.Command = None
    mask: tap_options.Mask = None
    rewrite: tap_options.Rewrite = None
    rules: tap_options.Rules = None
    break_: tap_options.Break = None
    seed: tap_options.Seed = None
    acs: tap_options.Acs = None
    acs_enforce: tap_options.AcsEnforce = False
    tui: tap_options.Tui = False
    web: tap_options.Web = False
    web_listen: tap_options.WebListen = None
    no_open: tap_options.NoOpen = False
    otlp: tap_options.Otlp = None
    otlp_text: tap_options.OtlpText = False
    listen: tap_options.Listen = None
    browser_host: tap_options.BrowserHost = None
    proxy_auth: tap_options.ProxyAuth = None
    ignore_host: tap_options.IgnoreHost = None
    ready_file: tap_options.ReadyFile = None
    db: Db = DEFAULT_DB
    redact: tap_options.Redact = None
    secret_env: tap_options.SecretEnv = None
    upstream_ca: tap_options.UpstreamCa = None
    client_cert: tap_options.ClientCert = None
    insecure: tap_options.Insecure = False
    quiet: tap_options.Quiet = False
    controlled: tap_options.Controlled = False
    with_listeners: tap_options.WithListeners = False
    silent: tap_options.Silent = False

    def log(self, replaying: Path | None = None) -> "LiveLog":
        from a2atap.ui.terminal.live.log import LiveLog

        return LiveLog(
            self.db,
            quiet=self.quiet or self.silent,
            replaying=replaying,
            is_silent=self.silent,
            explains_setup=self.tui or not self.controlled,  # the pytest plugin sets the proxy variables itself
        )

    @contextmanager
    def running(
        self, setup: "RunConfig", options: "PipelineOptions", log: "LiveLog", push: "PushConfig | None" = None
    ) -> Iterator[EndedRun]:
        """Run the tap until it stops, and yield how it went. A second Ctrl-C can't interrupt the block."""
        from a2atap.server.control_server import report_end
        from a2atap.server.session import Session

        config = self._config(setup, push)
        options, collector = self._added_to(options, setup, log), self._collector(log)
        with self._web_process(config, setup, log) as web:
            session = Session(config, self.db, setup, log, options, web)
            if collector:
                session.on_start = partial(collector.follow, self.db)
            with session.catch_signals():
                ended = session.run()
                session.results.command_failure = ended.failure
                log.summary(ended.run, ended.lost, is_hurried=ended.was_signalled)
                if note := session.results.uncaptured_note():
                    log.say(note)
                yield EndedRun(ended, session.results)
                if collector:
                    collector.finish()
            if web and sys.stderr.isatty() and not ended.was_signalled:
                log.say("The web page stays open until you press Ctrl-C.")
                web.wait_for_interrupt()
        if self.silent:
            report_end({"code": ended.command_code, **session.results.as_json()})

    def save(self, ended: "SessionResult", cassette: Path | None, log: "LiveLog") -> Exit:
        """Write the run's cassette, if one is asked for, and return the exit code."""
        try:
            if cassette:
                _save_cassette(self.db, ended, cassette, log)
        except TapError as error:
            export = f"a2atap export --format cassette --db {shlex.quote(str(self.db))} --run {ended.run} -o FILE"
            log.warn(f"{error}\nThe run is safe: write it with `{export}`.")
            return error.code
        return Exit.OK if ended.is_whole else Exit.UNAVAILABLE

    def _web_process(
        self, tap: "TapConfig", setup: "RunConfig", log: "LiveLog"
    ) -> "AbstractContextManager[WebProcess | None]":
        if not self.web:
            if self.web_listen:
                raise BadInput("--web-listen needs --web.")
            return nullcontext()
        from a2atap.server.config import WebConfig, parse_browser_hosts, parse_web_address
        from a2atap.server.web_process import WebProcess

        address = parse_web_address(self.web_listen, "--web-listen", log.warn)
        hosts, opens = tuple(parse_browser_hosts(self.browser_host or ())), tap_options.opens_browser(self.no_open)
        config = WebConfig(
            self.db, address, opens, hosts, tap.tls, setup.redact, setup.secret_env, proxy_credentials=self.proxy_auth
        )
        return closing(WebProcess(config))

    def _collector(self, log: "LiveLog") -> "Collector | None":
        if self.otlp is None:
            if self.otlp_text:
                raise BadInput("--otlp-text needs --otlp URL.")
            return None
        from a2atap.export.otlp.live import Collector

        return Collector(self.otlp, log.warn, with_text=self.otlp_text)

    def _config(self, setup: "RunConfig", push: "PushConfig | None") -> "TapConfig":
        from a2atap.server.config import TapConfig, UpstreamTls, assign_addresses, parse_proxy
        from a2atap.util.urls import Origin

        tls, command = UpstreamTls(self.upstream_ca, self.client_cert, self.insecure), tuple(self.command or ())
        config = TapConfig({}, tls, self.ready_file, command, self.controlled, push=push)
        if setup.mode != "proxy":
            if self.ignore_host or self.proxy_auth not in (None, os.environ.get("A2ATAP_PROXY_AUTH")):
                flag = "--ignore-host" if self.ignore_host else "--proxy-auth"
                raise BadInput(
                    f"{flag} is for the forward proxy, and this tap is a reverse proxy (a listener for each peer)."
                )
            return replace(config, peers=assign_addresses(setup.peers, self.listen or (), any_port=bool(command)))
        proxy = parse_proxy(self.listen or (), self.proxy_auth, self.ignore_host or (), any_port=bool(command))
        for peer in setup.peers:
            if (origin := Origin.of(peer.url)) and proxy.unopened.covers(origin.host, origin.port):
                raise BadInput(f"--ignore-host covers the peer {peer.name}, whose calls would then not be recorded.")
        listeners = assign_addresses(setup.peers, (), any_port=True) if self.with_listeners else {}
        return replace(config, proxy=proxy, peers=listeners)

    def _added_to(self, options: "PipelineOptions", setup: "RunConfig", log: "LiveLog") -> "PipelineOptions":
        from a2atap.server.config import parse_browser_hosts

        if self.browser_host and setup.mode == "proxy" and not self.web:
            raise BadInput(
                "--browser-host is for listeners of a reverse proxy. "
                "This tap is a forward proxy, which leaves the Host header alone."
            )
        peers = [peer.name for peer in setup.peers]
        rewriter = self._rewriter(setup, log) if self.rewrite or self.rules or self.controlled or self.web else None
        return replace(
            options,
            capture=frozenset(setup.capture),
            browser_hosts=parse_browser_hosts(self.browser_host or ()),
            rewriter=rewriter,
            breakpoints=self._breakpoints(rewriter, log),
            policy=tap_options.policy(self.acs, peers, log.warn, enforces=self.acs_enforce),
            enforces=self.acs_enforce,
        )

    def _breakpoints(self, rewriter: "Rewriter | None", log: "LiveLog") -> "BreakpointRegistry | None":
        if not (rewriter and (self.web or self.tui)):
            if self.break_:
                raise BadInput("--break needs a place where you can let the calls go.\nAdd --web or --tui.")
            return None
        from a2atap.pipeline.breakpoints.registry import BreakpointRegistry

        registry = BreakpointRegistry(rewriter.reader, cache(log.warn))
        for text in self.break_ or ():
            registry.add(text)
        return registry

    def _rewriter(self, setup: "RunConfig", log: "LiveLog") -> "Rewriter":
        from a2atap.rewrite.rewriter import Rewriter

        peers = (peer.name for peer in setup.peers)
        finds_peers = (setup.kind, setup.mode) == ("record", "proxy")
        rewriter = Rewriter(
            peers, cache(log.warn), self.seed, redact=setup.redact, secret_env=setup.secret_env, finds_peers=finds_peers
        )
        rules = [rewriter.reader.parse(text) for text in self.rewrite or ()]
        for file in self.rules or ():
            rules += rewriter.reader.read(file)
        rewriter.add(*rules)
        return rewriter


def _save_cassette(db: Path, result: "SessionResult", path: Path, log: "LiveLog") -> None:
    from a2atap.cassette.saving import save_cassette
    from a2atap.store.read.cassettes import as_cassette
    from a2atap.store.read.recording import Recording

    if not result.is_whole:  # don't open the recording, which may be gone
        log.warn(f"{path} was {'left as it is' if path.exists() else 'not written'}, since this run is incomplete.")
        return
    with StageProgress("Saving the cassette"), Recording.open(db, result.run) as recording:
        warning = save_cassette(as_cassette(recording), path, failure=result.failure)
    if warning:
        log.warn(warning)
    else:
        log.say(f"Wrote the cassette {path}.")
