"""The valid names of states, methods, errors, peers and so on, in every dialect's spelling.

Comparing a field with any other name is an error, so that a typo can't pass as a condition that matches nothing.
"""

import re
from collections.abc import Callable, Collection, Iterable

from a2atap.model.findings import Severity, Side
from a2atap.model.states import STATES, read_state
from a2atap.model.traffic import CallKind, EndReason
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import BINDINGS
from a2atap.protocol.decode.replies import KINDS
from a2atap.protocol.enums import ROLES, STATE_SYNONYMS
from a2atap.protocol.errors import ERRORS, HTTP_ERROR, OTHER_GRPC_STATUSES
from a2atap.protocol.models.registry import PROVIDERS

_BUILT_IN: dict[str, tuple[str, ...]] = {
    "peer": (),
    "agent": (),
    "state": tuple(STATES),
    "role": ROLES,
    "method": op.METHODS,
    "error": (*(kind.name for kind in ERRORS), HTTP_ERROR, *OTHER_GRPC_STATUSES),
    "version": ("1.0", "0.3", "0.1"),
    "binding": ("jsonrpc", "rest", "grpc"),
    "ended": tuple(ended.value for ended in EndReason),
    "kind": KINDS,
    "call kind": tuple(kind.value for kind in CallKind),
    "via": ("send", "stream", "poll", "cancel", "push"),
    "link": ("traceparent", "a2a.trace", "reference", "process"),
    "signature": ("none", "unverified", "valid", "invalid"),
    "severity": tuple(Severity),
    "side": tuple(Side),
    "provider": tuple(provider.name for provider in PROVIDERS),
}
_SYNONYMS: dict[str, dict[str, str]] = {
    "state": STATE_SYNONYMS,
    "role": {spelling: role for role in ROLES for spelling in (role.upper(), f"ROLE_{role.upper()}")},
    "method": {
        **{method: name for method, (name, _) in op.RPC_METHODS.items()},
        **{
            spelling: each.name
            for each in op.OPERATIONS
            if ":" in each.route
            for spelling in (each.route, each.route[1:])
        },
        "TaskSubscription": op.SUBSCRIBE,
        "ListTaskPushNotificationConfig": op.LIST_PUSH_CONFIGS,
    },
    "error": {
        **{spelling: kind.name for kind in ERRORS for spelling in (f"{kind.name}Error", str(kind.code), kind.reason)},
        **dict.fromkeys(("JSONParseError", "JSONParse"), "ParseError"),
        "AuthenticatedExtendedCardNotConfiguredError": "ExtendedAgentCardNotConfigured",
        "AuthenticatedExtendedCardNotConfigured": "ExtendedAgentCardNotConfigured",
    },
    "version": {"0.2": "0.3"},
    "binding": BINDINGS,
}


class Vocabulary:
    def __init__(
        self, peers: Iterable[str], seen: Callable[[str], Iterable[str]] = lambda _: (), *, finds_peers: bool = False
    ) -> None:
        """`seen` returns the names of one kind that occur in the traffic.

        Set `finds_peers` if the traffic is not known yet and any host:port may turn out to be a peer.
        """
        self._finds_peers = finds_peers
        self._names = _BUILT_IN | {"peer": tuple(peers)}
        self.seen = seen

    def names(self, kind: str) -> list[str]:
        return list(dict.fromkeys([*self._known(kind), *self.seen(kind)]))

    def canonical(self, kind: str, spelling: str) -> str | None:
        """Returns the stored form of a name, or None if there is no such name of this kind."""
        name = (read_state(spelling) if kind == "state" else None) or spelling
        if name in self._known(kind) or name in self.seen(kind):
            return name
        if kind == "peer" and self._finds_peers and re.fullmatch(r"[^/\s]+:[0-9]+([/?].*)?", name):
            return name
        is_custom_error_code = kind == "error" and re.fullmatch(r"-[0-9]+", name)
        return _SYNONYMS.get(kind, {}).get(name) or (name if is_custom_error_code else None)

    def _known(self, kind: str) -> Collection[str]:
        if kind == "rule":
            from a2atap.lint.catalogue import RULES  # slow to import, and few conditions name a rule

            return RULES
        return self._names[kind]
