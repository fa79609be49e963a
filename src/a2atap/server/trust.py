"""The environment variables that tell other programs which root certificates to trust."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from a2atap.util.files import write_atomically
from a2atap.util.tls import Roots, pem_bundle, usual_roots

GRPC_ROOTS = "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"
_REPLACING = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE", "GIT_SSL_CAINFO", GRPC_ROOTS)
_ADDING = ("NODE_EXTRA_CA_CERTS", "DENO_CERT")
_ONLY_IF_SET = ("HTTPLIB2_CA_CERTS", "PIP_CERT")
VARIABLES = (*_REPLACING, *_ADDING, *_ONLY_IF_SET)


def all_roots() -> Roots:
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
                files[before] = _save_bundle(pem_bundle([*roots, ca_path]), ca_path.parent)
            variables[name] = files[before]
        elif name in _ADDING:
            variables[name] = str(ca_path)
    return variables


def _save_bundle(roots: str, folder: Path) -> str:
    """Saves a bundle and returns its path. It is named by its hash, so it never changes under a running program."""
    path = folder / "bundles" / f"{hashlib.sha256(roots.encode()).hexdigest()[:16]}.pem"
    if not path.exists():
        write_atomically(path, [roots], make_folder=True)
    return str(path)
