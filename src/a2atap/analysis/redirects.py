"""Pairs a model or tool call that was redirected with the request that repeats it at the new address."""

from contextlib import suppress
from urllib.parse import urljoin, urlsplit

from a2atap.analysis.records import CapturedCall
from a2atap.model.traffic import CallKind, Request, header

_KEEP_THE_BODY = (307, 308)
_PATIENCE_SECONDS = 30

type _Key = tuple[str, bytes]


class Redirects:
    """The redirects that no client has followed yet. `in` tells whether a call is one of them."""

    def __init__(self) -> None:
        self._waiting: dict[CapturedCall, _Key] = {}

    def __contains__(self, call: CapturedCall) -> bool:
        return call in self._waiting

    def note(self, call: CapturedCall) -> None:
        """Remembers the call if its reply is a redirect."""
        request, reply = call.exchange.request, call.exchange.reply
        if reply and reply.status in _KEEP_THE_BODY and (call.tool_calls or call.exchange.kind is CallKind.MODEL):
            with suppress(ValueError):  # no client can follow such a Location
                self._waiting[call] = _key(urljoin(request.url, header(reply.headers, "location")), request)

    def followed_by(self, request: Request) -> CapturedCall | None:
        """Returns and forgets the call that `request` repeats."""
        for call, key in self._waiting.items():
            if key == _key(request.url, request):
                del self._waiting[call]
                return call
        return None

    def given_up(self, now: float) -> list[CapturedCall]:
        """Returns and forgets the calls that are too old to be followed."""
        old = [
            call for call in self._waiting if call.has_ended and now - (call.exchange.ended_at or 0) > _PATIENCE_SECONDS
        ]
        for call in old:
            del self._waiting[call]
        return old


def _key(url: str, request: Request) -> _Key:
    """Leaves out the host, since a server behind a listener may name the listener or itself."""
    return urlsplit(url).path, request.body
