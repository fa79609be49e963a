"""A live peer, and the interface and headers with which to repeat a recorded call there."""

import re
from dataclasses import dataclass, replace

from a2atap.client.discovery import choose_target, targets
from a2atap.client.recorded_client import RecordedClient
from a2atap.client.resend import has_placeholder
from a2atap.lint.fetched_card import FetchedCard
from a2atap.model.traffic import Headers
from a2atap.protocol import operations as op
from a2atap.protocol.decode.requests import path_and_query
from a2atap.protocol.encode.requests import RequestTarget
from a2atap.redaction.rules import is_credential_name
from a2atap.replay.tasks.recorded_tasks import RecordedCall
from a2atap.util.hosts import HostList
from a2atap.verify.peers import RecordedPeer

# These belong to one connection, one encoding or one attempt. An idempotency key would bring back the recorded reply.
_NOT_REPEATED = re.compile(
    r"host|connection|keep-alive|te|trailer|transfer-encoding|upgrade|expect|via|origin|referer|user-agent|date|range"
    r"|accept|accept-encoding|a2a-version|cache-control|last-event-id|baggage|b3|x-real-ip"
    r"|(content|if|proxy|grpc|sec|x-b3|x-http-method|x-original)-.*|.*(trace|forwarded|idempoten).*"
    r"|.*(request|correlation)-?id"
)
_HEADER = re.compile(r"[\w-]+: ([!-~]([ -~]*[!-~])?)?", re.ASCII)


@dataclass(frozen=True)
class LivePeer:
    recorded: RecordedPeer
    client: RecordedClient
    card: FetchedCard | None
    allowed: HostList

    def target_for(self, call: RecordedCall) -> RequestTarget:
        """Returns the interface that is most like the recorded one. Raises CheckFailed if none may be called."""
        dialect, tenant = call.a2a_request.dialect, call.a2a_request.tenant
        if self.card is None:
            return RequestTarget(self._url_without_a_card(call), dialect, tenant)
        home = self.client.address.origin
        offered = targets(self.card, home, self.allowed).items()
        target = max(
            (each for each, why_not in offered if isinstance(each, RequestTarget) and not why_not),
            key=lambda each: (each.dialect == dialect, each.dialect.version == dialect.version, each.tenant == tenant),
            default=None,
        ) or choose_target(self.card, home, self.allowed)
        was_on_card = self.recorded.card and any(each.tenant == tenant for each in self.recorded.card.interfaces)
        return target if was_on_card or not tenant else replace(target, tenant=tenant)

    def method_for(self, call: RecordedCall) -> str:
        could_stream = self.recorded.card is None or self.recorded.card.declares("streaming")
        has_lost_it = could_stream and self.card and not self.card.declares("streaming")
        method = call.a2a_request.method
        return op.SEND if method == op.SEND_STREAMING and has_lost_it and not call.error else method

    def _url_without_a_card(self, call: RecordedCall) -> str:
        """Returns the named URL, followed by what the recorded call had after the peer's recorded URL."""
        address, request = self.client.address, call.a2a_request
        if request.grpc:
            return str(address.origin)
        path = request.base_path if request.route else path_and_query(call.exchange.request.url)[0]
        rest = path.removeprefix(path_and_query(self.recorded.url)[0].rstrip("/"))
        base, separator, query = address.url.partition("?")
        if not rest.startswith("/") or has_placeholder(rest) or base.endswith(rest):
            return address.url
        return f"{base.rstrip('/')}{rest}{separator}{query}"


def repeated_headers(call: RecordedCall) -> Headers:
    """Returns the recorded headers that may steer the agent, such as those for extensions and tenants."""
    return tuple(
        (name, value)
        for name, value in call.exchange.request.headers
        if _HEADER.fullmatch(f"{name}: {value}") and not _NOT_REPEATED.fullmatch(name.lower())
        if not (is_credential_name(name.lower()) or has_placeholder(value))
    )
