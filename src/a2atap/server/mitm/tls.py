"""TLS on both sides of the tap."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, lru_cache
from pathlib import Path

from mitmproxy import ctx, tls
from mitmproxy.addons.tlsconfig import TlsConfig
from mitmproxy.proxy.mode_specs import ReverseMode, TransparentMode
from OpenSSL import SSL

from a2atap.server import trust
from a2atap.server.ca import CertificateAuthority, new_key
from a2atap.server.config import UpstreamTls
from a2atap.server.mitm.patches import error_text, tls_alerts
from a2atap.server.runtimes import java
from a2atap.util.errors import TapError
from a2atap.util.tls import checked_ca_file, checked_client_cert, pem_bundle

_HTTP_PROTOCOLS = (b"h2", b"http/1.1")
_CACHED_HOSTS = 256


class TlsToPeers:
    """The addon for TLS to peers. It uses only the upstream half of mitmproxy's TlsConfig, which signs nothing."""

    def __init__(self, upstream: UpstreamTls, stack: ExitStack) -> None:
        self._tls_config = TlsConfig()
        self._extra_roots, self._stack = checked_ca_file(upstream.ca_file), stack
        self.load = self._tls_config.load
        client_cert = checked_client_cert(upstream.client_cert)
        self.options = {"ssl_insecure": upstream.insecure, "client_certs": str(client_cert) if client_cert else None}

    def tls_start_server(self, tls_start: tls.TlsData) -> None:
        server, client_alpn = tls_start.conn, tls_start.context.client.alpn
        if not ctx.options.ssl_verify_upstream_trusted_ca:
            ctx.options.ssl_verify_upstream_trusted_ca = self._gather_roots()
        if client_alpn and not server.alpn_offers:
            server.alpn_offers = _HTTP_PROTOCOLS if client_alpn == b"h2" else (client_alpn,)
        self._tls_config.tls_start_server(tls_start)
        if tls_start.ssl_conn:
            tls_alerts.close_on_alert(tls_start.ssl_conn)

    def _gather_roots(self) -> str:
        """Writes all trusted roots to one temporary file, as mitmproxy requires, and returns its path."""
        path = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="a2atap-"))) / "roots.pem"
        path.write_text(pem_bundle([*trust.all_roots(), self._extra_roots]) + java.roots_as_pem())
        return str(path)


class TlsToClients:
    """The addon for TLS from clients. It presents certificates signed by a2atap's certificate authority."""

    def __init__(self, warn_once: Callable[[str], None]) -> None:
        self._warn_once = warn_once
        self._context_for = lru_cache(_CACHED_HOSTS)(self._make_context)

    def tls_start_client(self, tls_start: tls.TlsData) -> None:
        client, server = tls_start.context.client, tls_start.context.server
        is_dialled = isinstance(client.proxy_mode, ReverseMode | TransparentMode)
        host = client.sockname[0] if is_dialled or not server.address else server.address[0]
        try:
            tls_start.ssl_conn = SSL.Connection(self._context_for(client.sni or host))
        except TapError as error:
            self._warn_once(str(error))
        else:
            tls_start.ssl_conn.set_accept_state()

    def tls_failed_client(self, failure: tls.TlsData) -> None:
        client, server = failure.context.client, failure.context.server
        if isinstance(client.proxy_mode, ReverseMode):
            self._warn_once(
                "a client tried https on a listener, and gave up. Use http://, or gRPC's insecure channel: "
                "the tap speaks TLS to the peer. Or have the client trust `a2atap ca`."
            )
        elif server.address and not error_text.is_closed_before_handshake(client.error):
            self._warn_once(
                f"a client seems not to trust the tap's certificate for {server.address[0]}. "
                f"Have it trust `a2atap ca`; or, if that host is no peer, add --ignore-host {server.address[0]}."
            )

    @cached_property
    def _ca(self) -> CertificateAuthority:
        return CertificateAuthority.open()

    def _make_context(self, host: str) -> SSL.Context:
        context, key = SSL.Context(SSL.TLS_SERVER_METHOD), new_key()
        context.set_min_proto_version(SSL.TLS1_2_VERSION)
        context.use_certificate(self._ca.certify(key, host))
        context.use_privatekey(key)
        context.set_alpn_select_callback(
            lambda _, offers: next((each for each in (*_HTTP_PROTOCOLS, *offers) if each in offers), b"")
        )
        return context
