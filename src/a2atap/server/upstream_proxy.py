"""The upstream proxies for the tap's own connections, read from HTTP_PROXY, NO_PROXY and the like."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from a2atap.util.errors import BadInput
from a2atap.util.hosts import HostList
from a2atap.util.urls import Origin, basic_credentials_in


class UpstreamProxy(NamedTuple):
    origin: Origin
    authorization: str | None


@dataclass
class UpstreamProxies:
    by_scheme: dict[str, UpstreamProxy] = field(default_factory=dict)
    """The proxy for each destination scheme."""
    direct: HostList = field(default_factory=HostList)
    skips_loopback: bool = False
    """Set under --isolate, where a loopback port may be the command's, which no other proxy can reach."""

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Self:
        by_scheme = {}
        for scheme in ("http", "https"):
            names = (f"{scheme}_proxy", f"{scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY")
            if name := next((name for name in names if environment.get(name, "").strip()), None):
                by_scheme[scheme] = _parse_proxy(name, environment[name].strip())
        return cls(by_scheme, HostList(environment.get(name, "") for name in ("no_proxy", "NO_PROXY")))

    def proxy_for(self, origin: Origin) -> UpstreamProxy | None:
        proxy = None if self.skips_loopback and origin.is_local else self.by_scheme.get(origin.scheme)
        return None if proxy is None or self.direct.covers(origin.host, origin.port) else proxy


def _parse_proxy(name: str, value: str) -> UpstreamProxy:
    url = value if "://" in value else f"http://{value}"
    if (origin := Origin.of(url)) is None:  # the value is not shown, since it may hold a password
        raise BadInput(
            f"${name} is not the URL of an http or https proxy, and a2atap can go through no other kind.\n"
            f"Set it to one, or start a2atap without it: env -u {name} a2atap ..."
        )
    return UpstreamProxy(origin, basic_credentials_in(url))
