"""Trusted root certificates, and the environment variables that tell programs to trust more of them."""

import hashlib
import os
import re
import ssl
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import certifi

from a2atap.util.files import write_atomically

GRPC_ROOTS = "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"
_REPLACING = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE", "GIT_SSL_CAINFO", GRPC_ROOTS)
_ADDING = ("NODE_EXTRA_CA_CERTS", "DENO_CERT")
_ONLY_IF_SET = ("HTTPLIB2_CA_CERTS", "PIP_CERT")
VARIABLES = (*_REPLACING, *_ADDING, *_ONLY_IF_SET)

_CERTIFICATE = re.compile(r"-----BEGIN (?:TRUSTED )?CERTIFICATE-----[^-]+-----END (?:TRUSTED )?CERTIFICATE-----")


def bundle(sources: Iterable[str | Path | None]) -> str:
    """Returns the distinct certificates in these files and folders, as PEM, without any keys that they hold."""
    found: dict[str, None] = {}
    paths = [Path(source) for source in dict.fromkeys(sources) if source]
    for file in dict.fromkeys(each for path in paths for each in (_hashed_files(path) if path.is_dir() else [path])):
        with suppress(OSError):
            found |= dict.fromkeys(_CERTIFICATE.findall(file.read_text("latin-1")))
    return "".join(f"{certificate}\n" for certificate in found)


def usual_roots() -> list[str | None]:
    system = ssl.get_default_verify_paths()
    folders = os.environ.get("SSL_CERT_DIR", "").split(os.pathsep)
    return [certifi.where(), system.openssl_cafile, os.environ.get("SSL_CERT_FILE"), *folders]


def all_roots() -> list[str | None]:
    """Returns the roots that any local program may trust, since the tap connects to peers on its behalf."""
    return [*usual_roots(), *map(os.environ.get, VARIABLES)]


def trusting(ca_path: Path, names: Iterable[str] = VARIABLES) -> dict[str, str]:
    """Returns values for the variables `names` that add the CA at `ca_path` to the roots that each meant before."""
    files: dict[str | None, str] = {}
    variables = {}
    for name in names:
        before = os.environ.get(name) or None
        if before or name in _REPLACING:
            if before not in files:
                roots = [before] if before else usual_roots()
                files[before] = _save_bundle(bundle([*roots, ca_path]), ca_path.parent)
            variables[name] = files[before]
        elif name in _ADDING:
            variables[name] = str(ca_path)
    return variables


def _hashed_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("????????.[0-9]"))


def _save_bundle(roots: str, folder: Path) -> str:
    """Saves a bundle and returns its path. It is named by its hash, so it never changes under a running program."""
    path = folder / "bundles" / f"{hashlib.sha256(roots.encode()).hexdigest()[:16]}.pem"
    if not path.exists():
        write_atomically(path, [roots], make_folder=True)
    return str(path)
