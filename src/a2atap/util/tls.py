"""TLS trust: which root certificates count, and the checks of the certificate files that the user names."""

import os
import re
import ssl
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import certifi

from a2atap.util.errors import BadInput

type Roots = Iterable[str | Path | None]
"""PEM files, and folders of certificates named by their hashes. An entry that is None or unreadable adds nothing."""

_CERTIFICATE = re.compile(r"-----BEGIN (?:TRUSTED )?CERTIFICATE-----[^-]+-----END (?:TRUSTED )?CERTIFICATE-----")


def usual_roots() -> Roots:
    """Returns the roots of certifi, of the system's bundle, and of OpenSSL's two variables."""
    system = ssl.get_default_verify_paths()
    return [certifi.where(), system.openssl_cafile, os.environ.get("SSL_CERT_FILE"), *_folders_in_environment()]


def tls_context(
    ca_file: Path | None, client_cert: Path | None, *, insecure: bool = False, with_system_roots: bool = False
) -> ssl.SSLContext:
    """Returns a context for a2atap's own connections. Raises BadInput if one of the two files is unusable.

    It trusts `ca_file`, and what any client built on httpx would. `with_system_roots` trusts certifi and the operating
    system instead.
    """
    context = ssl.create_default_context(capath=None if with_system_roots else os.devnull)  # None means the system's
    if insecure:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    roots = [certifi.where()] if with_system_roots else _httpx_roots()
    for path in _paths([*roots, checked_ca_file(ca_file)]):
        with suppress(OSError):
            context.load_verify_locations(*((None, path) if path.is_dir() else (path, None)))
    if client_cert:
        _load_client_cert(context, client_cert)
    return context


def pem_bundle(roots: Roots) -> str:
    """Returns the distinct certificates of `roots` as PEM, without any keys that the files hold."""
    found: dict[str, None] = {}
    for path in _paths(roots):
        for file in sorted(path.glob("????????.[0-9]")) if path.is_dir() else [path]:
            with suppress(OSError):
                found |= dict.fromkeys(_CERTIFICATE.findall(file.read_text("latin-1")))
    return "".join(f"{certificate}\n" for certificate in found)


def checked_ca_file(path: Path | None, setting: str = "--upstream-ca") -> Path | None:
    """Returns `path`, which the flag or variable `setting` named. Raises BadInput unless it holds certificates."""
    try:
        if path:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except OSError as error:
        cause = "it has no certificate in PEM form" if isinstance(error, ssl.SSLError) else error.strerror
        raise BadInput(f"cannot use {setting} {path}: {cause}.") from None
    return path


def checked_client_cert(path: Path | None) -> Path | None:
    """Returns `path`. Raises BadInput unless it holds a certificate and its key."""
    if path:
        _load_client_cert(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), path)
    return path


def _load_client_cert(context: ssl.SSLContext, path: Path) -> None:
    try:
        context.load_cert_chain(path, password="")  # without a password, OpenSSL would prompt for one
    except OSError as error:
        cause = "it must hold a certificate and its unencrypted key, as PEM" if isinstance(error, ssl.SSLError) else ""
        raise BadInput(f"cannot use --client-cert {path}: {cause or error.strerror}.") from None


def _httpx_roots() -> Roots:
    if file := os.environ.get("SSL_CERT_FILE"):
        return [file]
    return _folders_in_environment() or [certifi.where()]


def _folders_in_environment() -> list[str]:
    return [folder for folder in os.environ.get("SSL_CERT_DIR", "").split(os.pathsep) if folder]


def _paths(roots: Roots) -> Iterable[Path]:
    return dict.fromkeys(Path(root) for root in roots if root)
