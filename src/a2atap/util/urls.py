"""Helpers for URLs and their origins (scheme, host and port)."""

import base64
import ipaddress
import os
import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

GRPC = "grpc"
"""The scheme of an address that doesn't say whether it has TLS."""

_LONGEST_CACHED = 200
_DEFAULT_PORTS = {"http": 80, "https": 443}
_GRPC_SCHEMES = {"grpcs": "https", "https": "https", "http": "http"}
_HOST = re.compile(r"(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9a-f.]*:[0-9a-f:.]+")
_LOGIN = re.compile(r"([^:/?#]+://)([^/?#]*@)")
_UP_TO_PATH = re.compile(r"^[^:/?#]+://[^/?#]*")


def host_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@lru_cache(256)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def target_of(url: str) -> str:
    """The path and query of a URL, exactly as written."""
    return _UP_TO_PATH.sub("", url, count=1)


def split_login(url: str) -> tuple[str, str]:
    """Splits a URL into its `user:password@` and the rest. Not by urlsplit, which rejects a redaction placeholder."""
    match = _LOGIN.match(url) if "@" in url else None
    return (match[2], match[1] + url[match.end() :]) if match else ("", url)


def basic_credentials_in(url: str) -> str | None:
    """The user and password of a URL, as the value of an Authorization header."""
    user, _, password = split_login(url)[0].removesuffix("@").partition(":")
    pair = unquote_to_bytes(os.fsencode(f"{user}:{password}"))
    return f"Basic {base64.b64encode(pair).decode()}" if user or password else None


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    @classmethod
    def of(cls, url: str) -> "Origin | None":
        """Returns the origin of an absolute http or https URL, and None for anything else."""
        return (_origin_of if len(url) > _LONGEST_CACHED else _cached_origin_of)(url)

    @classmethod
    def of_grpc(cls, target: str) -> "Origin | None":
        """Returns the origin of a gRPC target: host:port, perhaps after a scheme or dns:///. None for any other."""
        scheme, _, address = target.removeprefix("dns:///").removeprefix("dns:").rpartition("://")
        origin = cls.of(f"{'http' if scheme == 'http' else 'https'}://{address}")
        is_known = scheme in ("", GRPC, *_GRPC_SCHEMES) and ":/" not in address  # as in unix:/run/agent
        return origin._replace(scheme=_GRPC_SCHEMES.get(scheme, GRPC)) if origin and is_known else None

    @property
    def authority(self) -> str:
        """The host and port as in a Host header, without the scheme's default port."""
        return host_port(self.host, self.port).removesuffix(f":{_DEFAULT_PORTS.get(self.scheme)}")

    @property
    def is_wildcard(self) -> bool:
        """Whether the host is a bind address such as 0.0.0.0, which no client can call."""
        return not self.host.strip("0:.")

    @property
    def is_local(self) -> bool:
        return self.is_wildcard or is_loopback(self.host)

    def __str__(self) -> str:
        return f"{self.scheme}://{self.authority}"


def _origin_of(url: str) -> Origin | None:
    try:
        parts = urlsplit(split_login(url)[1])
        port = parts.port
    except ValueError:
        return None
    if parts.scheme not in _DEFAULT_PORTS or not _HOST.fullmatch(parts.hostname or "") or port == 0:
        return None
    return Origin(parts.scheme, parts.hostname or "", port or _DEFAULT_PORTS[parts.scheme])


_cached_origin_of = lru_cache(256)(_origin_of)
