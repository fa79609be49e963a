"""mitmproxy, embedded with only the parts that a tap needs. It reads no configuration of the user's."""

import asyncio
import logging
import os
import ssl
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import certifi
from mitmproxy import tcp, tls
from mitmproxy.addons.next_layer import NextLayer
from mitmproxy.addons.proxyserver import Proxyserver
from mitmproxy.addons.tlsconfig import TlsConfig
from mitmproxy.master import Master
from mitmproxy.options import Options

from a2atap.model.errors import BadInput, name_fault
from a2atap.proxy.config import UpstreamTls

TRANSPARENT = {
    "keep_host_header": True,  # the addon needs the client's own, and then replaces it
    "connection_strategy": "lazy",  # or a dead peer drops the client before it has said anything
    "tcp_timeout": 10**9,  # a stream may be silent for hours, and 0 means "at once"
}
"""The options that the addon relies on."""

_OPEN_FILES = 65536


class _TlsToPeers:
    """Half of mitmproxy's TlsConfig. Clients speak plain HTTP, so no certificate authority is made or loaded."""

    def __init__(self, say_once: Callable[[str], None]) -> None:
        self._say_once = say_once
        whole = TlsConfig()
        self.load, self.tls_start_server = whole.load, whole.tls_start_server

    def tls_start_client(self, tls_start: tls.TlsData) -> None:
        self._say_once("a client tried https on a listener. Use http://: the tap speaks TLS only to the peer.")


class _Upgrades:
    def tcp_message(self, flow: tcp.TCPFlow) -> None:
        """WebSockets and the like pass as raw bytes, which mitmproxy would otherwise collect."""
        flow.messages.clear()


class _Faults(logging.Handler):
    """mitmproxy logs an unexpected exception and carries on. This says so in a line."""

    def __init__(self, say_once: Callable[[str], None]) -> None:
        super().__init__(logging.ERROR)
        self._say_once = say_once

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and isinstance(error := record.exc_info[1], Exception):
            self._say_once(f"a fault in the proxy may have affected a call: {name_fault(error)}.")


@contextmanager
def engine(upstream: UpstreamTls, say_once: Callable[[str], None]) -> Iterator[Master]:
    """Needs a running event loop. It listens nowhere by itself: `Listeners` brings it connections."""
    _allow_many_sockets()
    asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
    with ExitStack() as stack:
        master = Master(Options())
        master.addons.add(Proxyserver(), NextLayer(), _TlsToPeers(say_once), _Upgrades())
        master.options.update(
            **TRANSPARENT,
            websocket=False,
            validate_inbound_headers=False,  # whether a sloppy header will do is for the client and the peer to say
            ssl_insecure=upstream.insecure,
            ssl_verify_upstream_trusted_ca=_trusted_roots(upstream.ca_file, stack),
            client_certs=_client_cert(upstream.client_cert),
        )
        logging.getLogger().addHandler(_Faults(say_once))
        yield master


def _trusted_roots(extra: Path | None, stack: ExitStack) -> str:
    """The usual roots, those that the environment names, and the user's. mitmproxy takes a single file."""
    files = [Path(certifi.where())]
    if (inherited := Path(os.environ.get("SSL_CERT_FILE", ""))).is_file():
        files.append(inherited)
    if extra:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(extra)
        except OSError as error:
            cause = "it has no certificate in PEM form" if isinstance(error, ssl.SSLError) else error.strerror
            raise BadInput(f"cannot use --upstream-ca {extra}: {cause}.") from None
        files.append(extra)
    if len(files) == 1:
        return str(files[0])
    bundle = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="a2atap-"))) / "roots.pem"
    bundle.write_bytes(b"\n".join(file.read_bytes().removeprefix(b"\xef\xbb\xbf") for file in files))
    return str(bundle)


def _client_cert(path: Path | None) -> str | None:
    if path is None:
        return None
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_cert_chain(path, password="")
    except OSError as error:
        cause = "it must hold a certificate and its unencrypted key, as PEM" if isinstance(error, ssl.SSLError) else ""
        raise BadInput(f"cannot use --client-cert {path}: {cause or error.strerror}.") from None
    return str(path)


def _allow_many_sockets() -> None:
    """Each open stream takes two, and some systems allow a process only 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for wanted in (_OPEN_FILES if hard < 0 else min(hard, _OPEN_FILES), 10240):
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
                return
