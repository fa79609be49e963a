"""Builds the cards of scripted agents, and finds the endpoint of a cassette that has no card."""

from a2atap.model.cassettes import Cassette
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import interfaces, upgrade_card
from a2atap.protocol.decode.requests import decode_request
from a2atap.protocol.encode.requests import RequestTarget
from a2atap.util.urls import Origin, target_of
from a2atap.util.values import Object, object_at

_NOT_SERVED = ("pushNotifications", "extendedAgentCard")
_PATHS = {"JSONRPC": "/", "HTTP+JSON": "/rest"}


def is_0_3(card: Object | None) -> bool:
    offered = interfaces(card)
    return bool(offered) and all((each.version or "0.3").startswith("0.") for each in offered)


def served_card(name: str, given: Object | None, url: str) -> Object:
    """Returns the card to serve at `url`: the user's card in the 1.0 layout, with defaults and our own interfaces.

    Signatures are dropped, since these changes would invalidate them.
    """
    card = {key: value for key, value in upgrade_card(given or {}).items() if value and key != "signatures"}
    preferred = [each.binding for each in interfaces(given) if each.binding in _PATHS]
    capabilities = {key: value for key, value in object_at(card, "capabilities").items() if key not in _NOT_SERVED}
    return {
        "name": name,
        "description": "A scripted agent of a2atap's.",
        "version": "1.0.0",
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain"],
        "skills": [{"id": "reply", "name": "Reply", "description": "Answers as its scenario says.", "tags": ["test"]}],
        **card,
        "capabilities": {"streaming": True, **capabilities},
        "supportedInterfaces": [
            {"url": url + _PATHS[binding], "protocolBinding": binding, "protocolVersion": version}
            for version in (["0.3"] if is_0_3(given) else ["1.0", "0.3"])
            for binding in dict.fromkeys([*preferred, *_PATHS])
        ],
    }


def recorded_target(cassette: Cassette, tap: Origin) -> RequestTarget | None:
    """For a cassette with no card request, returns the endpoint of its first message at the tap. Otherwise None."""
    calls = [(each.request, decode_request(each.request)) for each in cassette.exchanges]
    if any(call.method == op.GET_CARD for _, call in calls):
        return None
    for request, call in calls:
        if call.method in op.SENDS:
            path = target_of(request.url) if call.dialect.binding == "jsonrpc" else call.base_path
            return RequestTarget(f"{tap}{path}", call.dialect, call.tenant)
    return None
