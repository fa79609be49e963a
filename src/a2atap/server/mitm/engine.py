"""mitmproxy, embedded with only the parts that a tap needs. It reads no configuration of the user's."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from mitmproxy import tcp
from mitmproxy.master import Master

from a2atap.server.config import UpstreamTls
from a2atap.server.mitm.patches import embedding
from a2atap.server.mitm.patches.layers import Layers
from a2atap.server.mitm.tls import TlsToClients, TlsToPeers
from a2atap.util.errors import name_fault

TRANSPARENT = {
    "keep_host_header": True,  # the addon needs the client's own, and then replaces it
    "connection_strategy": "lazy",  # or a dead peer drops the client before it has said anything
    "tcp_timeout": 10**9,  # a stream may be silent for hours, and 0 means "at once"
}
"""The options that the addon relies on."""

_OPEN_FILES = 65536


class _Upgrades:
    def tcp_message(self, flow: tcp.TCPFlow) -> None:
        """WebSockets and the like pass as raw bytes, which mitmproxy would otherwise collect."""
        flow.messages.clear()


class _Faults(logging.Handler):
    """mitmproxy logs an unexpected exception and carries on. This says so in a line."""

    def __init__(self, warn_once: Callable[[str], None]) -> None:
        super().__init__(logging.ERROR)
        self._warn_once = warn_once

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and isinstance(error := record.exc_info[1], Exception):
            self._warn_once(f"a fault in the proxy may have affected a call: {name_fault(error)}.")


@contextmanager
def engine(layers: Layers, upstream: UpstreamTls, warn_once: Callable[[str], None]) -> Iterator[Master]:
    """Needs a running event loop. It listens nowhere by itself: `Listeners` brings it connections."""
    _allow_many_sockets()
    with ExitStack() as stack:
        master = embedding.patched_master()
        to_peers = TlsToPeers(upstream, stack)
        embedding.add_core_addons(master, layers, to_peers, TlsToClients(warn_once), _Upgrades())
        master.options.update(
            **TRANSPARENT,
            websocket=False,
            validate_inbound_headers=False,  # whether a sloppy header will do is for the client and the peer to say
            http2_ping_keepalive=0,  # a gRPC server hangs up on a client that pings unasked
            **to_peers.options,
        )
        logging.getLogger().addHandler(_Faults(warn_once))
        yield master


def _allow_many_sockets() -> None:
    """Each open stream takes two, and some systems allow a process only 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for wanted in (_OPEN_FILES if hard < 0 else min(hard, _OPEN_FILES), 10240):
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
                return
