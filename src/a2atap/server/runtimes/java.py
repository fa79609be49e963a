"""The system properties that make Java use the proxy and trust it. Java prints them, so they hold no password."""

import base64
import hashlib
import os
import re
import shlex
import shutil
import ssl
from contextlib import suppress
from pathlib import Path

from a2atap.server.runtimes import keystore
from a2atap.util.files import write_atomically
from a2atap.util.tls import pem_bundle, usual_roots
from a2atap.util.urls import Origin, is_loopback

_STORE = "-Djavax.net.ssl.trustStore"
_OURS, _STRONGER = "JAVA_TOOL_OPTIONS", ("JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")  # in the order that Java reads them
_OPTION = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")  # Java knows both quotes, and no escapes
_QUOTED = re.compile(r"""(["'])(.*?)\1""", re.DOTALL)
_PEM_CONTENT = re.compile(r"-----BEGIN CERTIFICATE-----([^-]+)")


def variables(proxy: Origin, ca_path: Path) -> dict[str, str]:
    """Returns Java's variables: the user's own options, with the tap's in place of those for a proxy or trust store."""
    ours = {
        **{f"-D{scheme}.proxyHost": proxy.host for scheme in ("http", "https")},
        **{f"-D{scheme}.proxyPort": str(proxy.port) for scheme in ("http", "https")},
        "-Dhttp.nonProxyHosts": "",  # by default, loopback goes around the proxy
        _STORE: str(_save_trust_store(ca_path)),
    }
    replaced = {*ours, f"{_STORE}Password", f"{_STORE}Type", f"{_STORE}Provider"}
    kept = {
        variable: [option for option in _users_options(variable) if _name_and_value(option)[0] not in replaced]
        for variable in (_OURS, *_STRONGER)
    }
    kept[_OURS] += (f"{name}={value and shlex.quote(value)}" for name, value in ours.items())
    return {name: " ".join(options) for name, options in kept.items() if name == _OURS or name in os.environ}


def is_own_client(client: tuple[str, int], proxy: tuple[str, int]) -> bool:
    """Whether a connection comes from a Java process that the tap has started, directly or through its command."""
    import psutil

    if not (is_loopback(client[0]) or client[0] == proxy[0]):
        return False
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            for each in process.net_connections("tcp") if Path(process.name()).stem == "java" else ():
                ends = [(end.ip.removeprefix("::ffff:"), end.port) for end in (each.laddr, each.raddr) if end]
                if ends == [client, proxy]:
                    return True
    return False


def roots_as_pem() -> str:
    """Returns the roots that Java trusts without the tap, which connects to peers on its behalf."""
    return "".join(map(ssl.DER_cert_to_PEM_cert, _roots()))


def _roots() -> list[bytes]:
    """Returns the certificates of the user's trust store and of the installed Java, where a company may add its own."""
    given = dict(_name_and_value(option) for variable in (_OURS, *_STRONGER) for option in _users_options(variable))
    stores = {Path(given[_STORE]): given.get(f"{_STORE}Password")} if given.get(_STORE) else {}
    program = shutil.which("java")
    for home in filter(None, [os.environ.get("JAVA_HOME"), program and Path(program).resolve().parent.parent]):
        for name in ("cacerts", "jssecacerts"):
            stores.setdefault(Path(home, "lib", "security", name), None)
    found = []
    for path, password in stores.items():
        with suppress(OSError):
            found += keystore.certificates_in(path.read_bytes(), password)
    return found


def _save_trust_store(ca_path: Path) -> Path:
    """Saves the store under its hash, so that it never changes under a running program."""
    certificates = _roots()
    for content in _PEM_CONTENT.findall(pem_bundle([*usual_roots(), ca_path])):
        with suppress(ValueError):
            certificates.append(base64.b64decode(content))
    store = keystore.trust_store(sorted(set(certificates)))
    path = ca_path.parent / "bundles" / f"{hashlib.sha256(store).hexdigest()[:16]}.p12"
    if not path.exists():
        write_atomically(path, store, make_folder=True)
    return path


def _users_options(variable: str) -> list[str]:
    return _OPTION.findall(os.environ.get(variable, ""))


def _name_and_value(option: str) -> tuple[str, str]:
    name, _, value = _QUOTED.sub(r"\2", option).partition("=")
    return name, value
