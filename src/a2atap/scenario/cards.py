"""The card of an agent that a scenario hosts: the user's own, made true of where and how it is served."""

from a2atap.model.values import Object, object_at
from a2atap.wire.cards import interfaces, upgrade_card

_NOT_SERVED = ("pushNotifications", "extendedAgentCard")
_PATHS = {"JSONRPC": "/", "HTTP+JSON": "/rest"}


def is_0_3(card: Object | None) -> bool:
    offered = interfaces(card)
    return bool(offered) and all((each.version or "0.3").startswith("0.") for each in offered)


def served_card(name: str, given: Object | None, url: str) -> Object:
    """In the 1.0 layout. A signature could not survive the new URLs."""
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
