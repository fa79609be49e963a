"""The roots that programs trust, and the variables by which they are told of more."""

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


def bundle(places: Iterable[str | Path | None]) -> str:
    """The certificates in these files and folders, each once. Whatever else a file has, such as a key, is left out."""
    found: dict[str, None] = {}
    paths = [Path(place) for place in dict.fromkeys(places) if place]
    for file in dict.fromkeys(each for path in paths for each in (_hashed_files(path) if path.is_dir() else [path])):
        with suppress(OSError):
            found |= dict.fromkeys(_CERTIFICATE.findall(file.read_text("latin-1")))
    return "".join(f"{certificate}\n" for certificate in found)


def usual_roots() -> list[str | None]:
    system = ssl.get_default_verify_paths()
    folders = os.environ.get("SSL_CERT_DIR", "").split(os.pathsep)
    return [certifi.where(), system.openssl_cafile, os.environ.get("SSL_CERT_FILE"), *folders]


def all_roots() -> list[str | None]:
    """Those of any program here, since the tap makes its connections for it."""
    return [*usual_roots(), *map(os.environ.get, VARIABLES)]


def trusting(authority: Path, names: Iterable[str] = VARIABLES) -> dict[str, str]:
    """Each variable names a file with the roots that it meant before, and `authority`."""
    files: dict[str | None, str] = {}
    variables = {}
    for name in names:
        before = os.environ.get(name) or None
        if before or name in _REPLACING:
            if before not in files:
                files[before] = _keep(bundle([*([before] if before else usual_roots()), authority]), authority.parent)
            variables[name] = files[before]
        elif name in _ADDING:
            variables[name] = str(authority)
    return variables


def _hashed_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("????????.[0-9]"))


def _keep(roots: str, folder: Path) -> str:
    """Named by its content, so that it never changes under a program that is running."""
    path = folder / "bundles" / f"{hashlib.sha256(roots.encode()).hexdigest()[:16]}.pem"
    if not path.exists():
        write_atomically(path, [roots], make_folder=True)
    return str(path)
