"""TLS between the tap and its peers."""

import os
import ssl
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import certifi
from mitmproxy import ctx, tls
from mitmproxy.addons.tlsconfig import TlsConfig
from OpenSSL import SSL

from a2atap.model.errors import BadInput
from a2atap.proxy.config import UpstreamTls


class TlsToPeers:
    """Half of mitmproxy's TlsConfig. Clients speak plain HTTP, so no certificate authority is made or loaded."""

    def __init__(self, say_once: Callable[[str], None]) -> None:
        self._say_once = say_once
        self._whole = TlsConfig()
        self.load = self._whole.load

    def tls_start_server(self, tls_start: tls.TlsData) -> None:
        self._whole.tls_start_server(tls_start)
        if tls_start.ssl_conn:
            tls_start.ssl_conn.__class__ = _ClosedByAlerts

    def tls_start_client(self, tls_start: tls.TlsData) -> None:
        self._say_once("a client tried https on a listener. Use http://: the tap speaks TLS only to the peer.")


class _ClosedByAlerts(SSL.Connection):
    """In TLS 1.3 a peer refuses a client's certificate after the handshake. mitmproxy then waits for ever."""

    def recv(self, bufsiz: int, flags: int | None = None) -> bytes:
        try:
            return super().recv(bufsiz, flags)
        except SSL.Error as error:
            if self.get_shutdown() & SSL.RECEIVED_SHUTDOWN:
                raise SSL.ZeroReturnError from error
            raise


def tls_options(upstream: UpstreamTls, stack: ExitStack) -> dict[str, object]:
    """For mitmproxy. They hold until `stack` is closed."""
    return {
        "ssl_insecure": upstream.insecure,
        "ssl_verify_upstream_trusted_ca": _trusted_roots(upstream.ca_file, stack),
        "client_certs": _client_cert(upstream.client_cert),
    }


def client_context() -> ssl.SSLContext:
    """The same trust and certificate as mitmproxy has, for the calls that the tap makes itself."""
    context = ssl.create_default_context(cafile=ctx.options.ssl_verify_upstream_trusted_ca)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if ctx.options.ssl_insecure:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if ctx.options.client_certs:
        context.load_cert_chain(ctx.options.client_certs)
    return context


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
