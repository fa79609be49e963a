"""The variables that send a program's traffic through the tap."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from a2atap.server import trust
from a2atap.server.config import url_variable
from a2atap.server.runtimes import java, node
from a2atap.util.errors import TapError
from a2atap.util.urls import Origin


def ca_path() -> Path:
    """Returns the certificate file of the user's CA, which is made if there is none."""
    from a2atap.server.ca import CertificateAuthority  # slow to import, and a replay on listeners has no use for it

    return CertificateAuthority.open().path


def proxy_url(proxy: Origin, credentials: str | None) -> str:
    user, _, password = (credentials or "").partition(":")
    login = f"{quote(user, safe='')}:{quote(password, safe='')}@" if credentials else ""
    return f"http://{login}{proxy.authority}"


def for_proxy(url: str, authority: Path) -> dict[str, str]:
    origin = Origin.of(url)
    assert origin
    # gRPC's own variables take precedence over the usual ones, so they are replaced if they are set.
    grpc = {name: value for name, value in (("grpc_proxy", url), ("no_grpc_proxy", "")) if name in os.environ}
    return {
        **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), url),
        **dict.fromkeys(("NO_PROXY", "no_proxy"), ""),  # the tap applies them itself, after it has seen the call
        "NODE_USE_ENV_PROXY": "1",
        "NODE_OPTIONS": node.options(),
        **java.variables(origin, authority),
        **grpc,
        **trust.trusting(authority),
    }


def for_listeners(urls: dict[str, str], *, has_tls_peers: bool) -> dict[str, str]:
    variables = {url_variable(name): url for name, url in urls.items()}
    if any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") and value for name, value in os.environ.items()):
        variables |= _with_no_proxy(origin.host for origin in map(Origin.of, urls.values()) if origin)
    if has_tls_peers:  # a gRPC client keeps to TLS, whatever the card says
        with suppress(TapError):
            variables |= trust.trusting(ca_path(), [trust.GRPC_ROOTS])
    return variables


def _with_no_proxy(hosts: Iterable[str]) -> dict[str, str]:
    before = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    listed = ",".join(dict.fromkeys(filter(None, [*before.split(","), *hosts])))
    return {} if before == "*" else {"NO_PROXY": listed, "no_proxy": listed}
