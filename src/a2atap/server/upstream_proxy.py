"""The proxy that the tap itself must go through, as its environment names it."""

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
    hops: dict[str, UpstreamProxy] = field(default_factory=dict)
    """By the scheme of the destination."""
    direct: HostList = field(default_factory=HostList)

    @classmethod
    def named_in(cls, environment: Mapping[str, str]) -> Self:
        hops = {}
        for scheme in ("http", "https"):
            names = (f"{scheme}_proxy", f"{scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY")
            if name := next((name for name in names if environment.get(name, "").strip()), None):
                hops[scheme] = _hop(name, environment[name].strip())
        return cls(hops, HostList(environment.get(name, "") for name in ("no_proxy", "NO_PROXY")))

    def hop_to(self, origin: Origin) -> UpstreamProxy | None:
        hop = self.hops.get(origin.scheme)
        return None if hop is None or self.direct.covers(origin.host, origin.port) else hop


def _hop(name: str, value: str) -> UpstreamProxy:
    url = value if "://" in value else f"http://{value}"
    if (origin := Origin.of(url)) is None:  # the value is not shown, since it may hold a password
        raise BadInput(
            f"${name} is not the URL of an http or https proxy, and a2atap can go through no other kind.\n"
            f"Set it to one, or start a2atap without it: env -u {name} a2atap ..."
        )
    return UpstreamProxy(origin, basic_credentials_in(url))
