"""Sets up the embedded mitmproxy, with only the addons that a tap needs. It ignores the user's mitmproxy config."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from mitmproxy import tcp
from mitmproxy.master import Master

from a2atap.server.config import UpstreamTls
from a2atap.server.mitm.patches import embedding
from a2atap.server.mitm.patches.layers import LayerChooser
from a2atap.server.mitm.tls import TlsToClients, TlsToPeers
from a2atap.util.errors import name_fault

TRANSPARENT_OPTIONS = {
    "keep_host_header": True,  # RecordAddon reads the client's Host header, and then replaces it
    "connection_strategy": "lazy",  # or a peer that is down disconnects the client before its request is read
    "tcp_timeout": 10**9,  # a stream may be silent for hours, and 0 means "at once"
}
"""The mitmproxy options that `RecordAddon` relies on."""

_OPEN_FILES = 65536


class _DiscardTcpMessages:
    def tcp_message(self, flow: tcp.TCPFlow) -> None:
        """Discards the raw bytes of WebSockets and other upgraded connections, which mitmproxy would accumulate."""
        flow.messages.clear()


class _ExceptionWarner(logging.Handler):
    """Turns an unexpected exception, which mitmproxy would only log, into a one-line warning."""

    def __init__(self, warn_once: Callable[[str], None]) -> None:
        super().__init__(logging.ERROR)
        self._warn_once = warn_once

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and isinstance(error := record.exc_info[1], Exception):
            self._warn_once(f"a fault in the proxy may have affected a call: {name_fault(error)}.")


@contextmanager
def engine(layers: LayerChooser, upstream: UpstreamTls, warn_once: Callable[[str], None]) -> Iterator[Master]:
    """Yields a configured mitmproxy master. Needs a running event loop. It opens no ports: `Listeners` does that."""
    _allow_many_sockets()
    with ExitStack() as stack:
        master = embedding.patched_master()
        to_peers = TlsToPeers(upstream, stack)
        embedding.add_core_addons(master, layers, to_peers, TlsToClients(warn_once), _DiscardTcpMessages())
        master.options.update(
            **TRANSPARENT_OPTIONS,
            websocket=False,
            validate_inbound_headers=False,  # the client and the peer decide whether a malformed header matters
            http2_ping_keepalive=0,  # a gRPC server hangs up on a client that pings unasked
            **to_peers.options,
        )
        logging.getLogger().addHandler(_ExceptionWarner(warn_once))
        yield master


def _allow_many_sockets() -> None:
    """Raises the limit on open files. Each stream needs two sockets, and some systems default to 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for wanted in (_OPEN_FILES if hard < 0 else min(hard, _OPEN_FILES), 10240):
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
                return
