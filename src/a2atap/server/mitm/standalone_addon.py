"""The tap as an addon for stock mitmdump and mitmweb."""

import logging
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from mitmproxy import ctx, http
from mitmproxy.addonmanager import Loader
from mitmproxy.proxy.mode_specs import ProxyMode, ReverseMode

from a2atap.analysis.records import Changes
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import Peer
from a2atap.pipeline.chain import Pipeline
from a2atap.pipeline.listeners import UpstreamPeer
from a2atap.pipeline.options import PipelineOptions
from a2atap.pipeline.results import RunResults
from a2atap.protocol.routing.classifier import Endpoints
from a2atap.server.config import ListenAddress, parse_browser_hosts
from a2atap.server.listeners import Listeners
from a2atap.server.mitm.adapter import TRANSPARENT_OPTIONS
from a2atap.server.mitm.addon import PipelineAddon
from a2atap.server.mitm.patches import embedding, http1, upstream
from a2atap.store.write.recorder import Recorder
from a2atap.util.errors import TapError
from a2atap.util.urls import Origin, host_port

_log = logging.getLogger("a2atap")


class _Log:
    """Sends the recorder's warnings to mitmproxy's log."""

    def saved(self, changes: Changes) -> None:
        """Does nothing, since mitmproxy shows the flows itself."""

    def idle(self) -> None:
        """Has no work to catch up on."""

    def warn(self, message: str) -> None:
        _log.warning("a2atap: %s", message)


class A2ATap:
    """A mitmproxy addon that writes the A2A traffic it sees to an a2atap recording."""

    def __init__(self) -> None:
        self.addons: list[PipelineAddon] = []
        self._pipeline: Pipeline | None = None
        self._listeners = Listeners(takes_grpc=False)  # stock mitmproxy has no cleartext HTTP/2
        self._listeners.server = embedding.protocol_factory
        self._recorder: Recorder | None = None
        self._peers: dict[Origin, UpstreamPeer] = {}

    def load(self, loader: Loader) -> None:
        loader.add_option(
            "a2atap_db", str, os.environ.get("A2ATAP_DB") or "a2atap.db", "The recording to add a run to."
        )
        loader.add_option("a2atap_name", Sequence[str], [], "NAME=URL: names a peer.")
        loader.add_option("a2atap_redact", Sequence[str], [], "A header, JSONPath or regex to redact in the recording.")
        loader.add_option("a2atap_secret_env", Sequence[str], [], "An environment variable whose value is redacted.")
        loader.add_option("a2atap_keep_card", bool, False, "Leave the URLs in agent cards as they are.")
        loader.add_option("a2atap_browser_host", Sequence[str], [], "A host name that a browser may use on loopback.")

    def running(self) -> None:
        options = ctx.options
        options.update(**TRANSPARENT_OPTIONS)
        http1.install()  # applies to all HTTP/1 traffic through the user's mitmproxy
        names = {Origin.of(url): name for name, _, url in (word.partition("=") for word in options.a2atap_name)}
        for origin in filter(None, (_target(ProxyMode.parse(mode)) for mode in options.mode)):
            name = names.get(origin) or host_port(origin.host, origin.port)
            self._peers[origin] = UpstreamPeer(name, origin, Endpoints(str(origin)))
        peers = tuple(Peer(peer.name, str(origin)) for origin, peer in self._peers.items())
        redaction = tuple(options.a2atap_redact), tuple(options.a2atap_secret_env)
        run_config = RunConfig("record", peers, *redaction, mode="forward" if peers else "proxy")
        try:
            browser_hosts = parse_browser_hosts(options.a2atap_browser_host, "a2atap_browser_host")
            self._recorder = Recorder(Path(options.a2atap_db), run_config, log := _Log())
        except TapError as error:
            _log.error("a2atap: %s", error)  # mitmproxy exits after an error at start-up
            return
        named = [Peer(name, url) for name, _, url in (word.partition("=") for word in options.a2atap_name)]
        settings = PipelineOptions(
            keep_card=options.a2atap_keep_card,
            browser_hosts=browser_hosts,
            browser_host_flag="--set a2atap_browser_host=",
        )
        warn_once = cache(log.warn)
        self._pipeline = Pipeline(
            RunResults(settings), named, self._recorder, self._listeners, upstream.send, warn_once
        )
        self.addons.append(PipelineAddon(self._pipeline, self._listeners, warn_once))
        _log.info("a2atap: recording run %d into %s", self._recorder.run, options.a2atap_db)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        """Registers a reverse-proxy port that mitmproxy opened as a listener. Runs before `PipelineAddon`'s hook."""
        origin, port = _target(flow.client_conn.proxy_mode), flow.client_conn.sockname[1]
        if origin and not self._listeners.at_port(port):
            peer = self._peers.get(origin) or UpstreamPeer(host_port(origin.host, origin.port), origin, Endpoints())
            self._listeners.adopt(peer, origin, ListenAddress(flow.client_conn.sockname[0], port), has_fixed_port=True)

    def done(self) -> None:
        self._listeners.close()
        if self._pipeline:
            self._pipeline.abandon_calls()
        self.addons.clear()
        if self._recorder and (lost := self._recorder.close()):
            _log.error("a2atap: %d calls passed without being recorded", lost)
        self._recorder = None


def _target(mode: ProxyMode) -> Origin | None:
    if isinstance(mode, ReverseMode) and mode.scheme in ("http", "https"):
        return Origin(mode.scheme, *mode.address)
    return None
