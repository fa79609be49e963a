"""Judges the requests of a test's own process that go around its tap."""

from collections.abc import Callable

from a2atap.model.cassettes import Cassette
from a2atap.model.traffic import CallKind, Request
from a2atap.protocol.call_kinds import kind_of
from a2atap.testing.options import Options, kinds_named
from a2atap.util.hosts import HostList
from a2atap.util.urls import Origin

_FIX = (
    "Its client was made before the a2atap fixture, or ignores $HTTP_PROXY and $HTTPS_PROXY. Make it during a "
    "marked test. If that host is no concern of the cassette, give the marker ignore_host={!r}."
)


class BypassCheck:
    def __init__(
        self, options: Options, replayed: Cassette | None, is_ours: Callable[[Origin], bool], *, has_proxy: bool
    ) -> None:
        """`replayed` is None in a recording. `is_ours` tells whether an origin is one of the tap's ports."""
        self._replayed, self._is_ours, self._has_proxy = replayed, is_ours, has_proxy
        self._ignored, self._live = HostList(options.ignore_host), kinds_named(options.live)
        exchanges = replayed.all_exchanges if replayed else []
        self._recorded = {Origin.of(each.request.url) for each in exchanges if each.kind not in self._live}
        self.errors: dict[str, None] = {}
        self.warnings: dict[str, None] = {}

    def __call__(self, request: Request, server: Origin, first_hop: Origin) -> None:
        """Notes a request that goes around the tap. Raises RuntimeError if a replay should have answered it."""
        __tracebackhide__ = True
        kind = kind_of(request)
        if self._ignored.covers(server.host, server.port) or self._is_ours(first_hop) or self._is_ours(server):
            return
        if not self._has_proxy:
            if self._replayed and kind is CallKind.MODEL and kind not in self._live:
                self.warnings[uncaptured_warning(kind)] = None
            return
        problem = f"a request to {server} went around the tap. {_FIX.format(server.authority)}"
        if self._replayed is None:
            self.errors[problem] = None
        elif server in self._recorded or kind in set(self._replayed.setup.capture) - self._live:
            self.errors[problem] = None
            raise RuntimeError(f"a2atap: {problem}")
        elif kind not in self._live:
            self.warnings[problem] = None


def uncaptured_warning(kind: str) -> str:
    return (
        f"this replay called a real {kind} server, since its cassette has no such calls. "
        f'Record it again with capture="{kind}", or allow that with live="{kind}".'
    )
