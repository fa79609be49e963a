"""Serves the pipeline with an embedded mitmproxy, which has only the addons that a tap needs.

It ignores the user's mitmproxy configuration.
"""

from collections.abc import Callable
from contextlib import ExitStack

from a2atap.model.response_stream import ResponseStream
from a2atap.pipeline.chain import Pipeline
from a2atap.pipeline.context import CallContext
from a2atap.server.config import TapConfig
from a2atap.server.listeners import Listeners
from a2atap.server.mitm.addon import PipelineAddon
from a2atap.server.mitm.grpc_schemes import GrpcSchemes
from a2atap.server.mitm.patches import embedding, upstream
from a2atap.server.mitm.patches.layers import LayerChooser
from a2atap.server.mitm.proxy_auth import ProxyAuthAddon
from a2atap.server.mitm.tls import TlsToClients, TlsToPeers
from a2atap.server.upstream_proxy import UpstreamProxies
from a2atap.util.hosts import HostList

TRANSPARENT_OPTIONS = {
    "keep_host_header": True,  # the pipeline reads the client's Host header, and then replaces it
    "connection_strategy": "lazy",  # or a peer that is down disconnects the client before its request is read
    "tcp_timeout": 10**9,  # a stream may be silent for hours, and 0 means "at once"
}
"""The mitmproxy options that `PipelineAddon` relies on."""


class MitmAdapter:
    protocol_factory = staticmethod(embedding.protocol_factory)
    transparent_protocol = staticmethod(embedding.transparent_protocol)

    def __init__(
        self, config: TapConfig, proxies: UpstreamProxies, warn_once: Callable[[str], None], stack: ExitStack
    ) -> None:
        """Needs a running event loop. It opens no ports, and raises BadInput if the TLS settings can't be used."""
        self._config, self._proxies, self._warn_once, self._stack = config, proxies, warn_once, stack
        self._master = embedding.patched_master()
        self._layers = layers = LayerChooser(proxies, config.proxy.unopened if config.proxy else HostList())
        to_peers = TlsToPeers(config.tls, stack)
        embedding.add_core_addons(self._master, layers, to_peers, TlsToClients(warn_once))
        self._master.options.update(
            **TRANSPARENT_OPTIONS,
            websocket=False,
            validate_inbound_headers=False,  # the client and the peer decide whether a malformed header matters
            http2_ping_keepalive=0,  # a gRPC server hangs up on a client that pings unasked
            **to_peers.options,
        )

    def serve(self, pipeline: Pipeline, listeners: Listeners) -> None:
        options = pipeline.options
        self._layers.may_tunnel = not options.refuses_others
        if proxy := self._config.proxy:
            self._master.addons.add(
                ProxyAuthAddon(proxy.credentials, pipeline.is_for_pushes, bool(self._config.command))
            )
        if not options.refuses_others and (not proxy or (self._config.peers and not options.replayer)):
            self._master.addons.add(GrpcSchemes(listeners, self._proxies, options.peer_replayers))
        self._master.addons.add(addon := PipelineAddon(pipeline, listeners, self._warn_once))
        self._stack.callback(addon.close)

    def send(self, call: CallContext) -> ResponseStream:
        return upstream.send(call)
