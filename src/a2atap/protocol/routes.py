"""HTTP+JSON routes and card paths. They are matched from the right, since any base URL and tenant may come first."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import CARD_PATH, LEGACY_CARD_PATH

# A task id may have colons in it, so those routes that end in a custom verb are tried first.
_TABLE = (
    ("GET", CARD_PATH, op.GET_CARD),
    ("GET", LEGACY_CARD_PATH, op.GET_CARD),
    ("GET", "/agent/authenticatedExtendedCard", op.GET_EXTENDED_CARD),
    ("GET", "/v1/card", op.GET_EXTENDED_CARD),
    *(
        (operation.verbs, operation.route, operation.name)
        for operation in sorted(op.OPERATIONS, key=lambda operation: -len(operation.route))
    ),
)
_PATTERNS = tuple(
    (verbs.split(), route, re.compile(re.sub(r"\\{(\w+)\\}", r"(?P<\1>[^/]+)", re.escape(route)) + "/?$"), method)
    for verbs, route, method in _TABLE
)
_CUSTOM_VERB = re.compile(r"/(message|tasks/[^/]+):\w+$")
REST_RESOURCE = re.compile(r"/(message|messages(?=:)|tasks|extendedAgentCard)(?=[/:]|%3[aA]|$)")
"""The start of any route of the HTTP+JSON binding, right or wrong. Model APIs have a plain /messages."""
_GENERIC_ROUTES = ("/tasks", "/tasks/{id}", "/v1/card")
_NAMED_LIKE_A_CARD = re.compile(r"(agent[-_]?card(\.json)?|/(agent|card)\.json)$", re.IGNORECASE)
_ONLY_BEFORE_1_0 = (LEGACY_CARD_PATH, "/agent/authenticatedExtendedCard", "/v1/card")


@dataclass(frozen=True, slots=True)
class Route:
    method: str
    base: str
    """The path before the route: the interface's own, then any tenant or /v1."""
    variables: dict[str, str]
    is_generic: bool = False
    """Whether many APIs other than A2A have this route too."""
    legacy: bool = False
    is_unknown: bool = False
    """Whether the path names one of A2A's resources, but matches none of its routes."""


def is_card_path(path: str) -> bool:
    return _NAMED_LIKE_A_CARD.search(path) is not None


def find_route(verb: str, path: str) -> Route | None:
    """Returns the route of a request, or None. Any other GET is taken for a card's, since a card can be anywhere."""
    path = path.replace("%3A", ":").replace("%3a", ":")
    patterns = _PATTERNS if len(path) > 1 else ()  # most JSON-RPC goes to /, which no route matches
    for verbs, route, pattern, method in patterns:
        if verb in verbs and (match := pattern.search(path)):
            variables = {name: unquote(value) for name, value in match.groupdict().items()}
            return Route(method, path[: match.start()], variables, route in _GENERIC_ROUTES, route in _ONLY_BEFORE_1_0)
    if verb != "OPTIONS" and (match := _CUSTOM_VERB.search(path)):
        return Route(f"{verb} {match[0]}", path[: match.start()], {}, is_generic=True)
    # A POST may be JSON-RPC, at any path.
    if verb in ("GET", "PUT", "PATCH", "DELETE") and (match := REST_RESOURCE.search(path)) and not is_card_path(path):
        base, rest = path[: match.start()], path[match.start() :]
        return Route(f"{verb} {rest}", base, {}, is_generic=True, is_unknown=True)
    return Route(op.GET_CARD, path, {}, is_generic=True) if verb == "GET" else None
