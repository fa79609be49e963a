"""Builds the cards of scripted agents, and finds the endpoint of a cassette that has no card."""

from a2atap.mock.cards import VERSIONS, MockCard, interfaces_at
from a2atap.model.cassettes import Cassette
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import interfaces, upgrade_card
from a2atap.protocol.decode.requests import decode_request
from a2atap.protocol.encode.requests import RequestTarget
from a2atap.util.urls import Origin, target_of
from a2atap.util.values import Object, object_at

_NOT_SERVED = ("pushNotifications", "extendedAgentCard")


def served_card(name: str, given: Object | None, url: str) -> Object:
    """Returns a scripted agent's card in the 1.0 layout: the user's, with both bindings at `url`.

    It speaks 1.0 and 0.3, unless the user's card has 0.3 alone.
    """
    card, offered = upgrade_card(given or {}), interfaces(given)
    is_0_3 = bool(offered) and all((each.version or "0.3").startswith("0.") for each in offered)
    capabilities = {key: value for key, value in object_at(card, "capabilities").items() if key not in _NOT_SERVED}
    own = {
        "capabilities": {"streaming": True, **capabilities},
        "supportedInterfaces": interfaces_at(url, ["0.3"] if is_0_3 else VERSIONS, (each.binding for each in offered)),
    }
    return MockCard.of(name, {"description": "A scripted agent of a2atap's."} | card | own, url).body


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
