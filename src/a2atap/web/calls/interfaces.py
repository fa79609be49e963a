"""The interfaces that Chat can call: those on the peer's card, or one that the user forces."""

from dataclasses import dataclass

from a2atap.client.discovery import AgentAddress, targets
from a2atap.protocol.encode.requests import RequestTarget
from a2atap.protocol.grpc import protos
from a2atap.protocol.operations import Dialect
from a2atap.util.errors import BadInput
from a2atap.util.hosts import HostList
from a2atap.util.text import escape_controls
from a2atap.web.calls.conversations import Conversation


@dataclass(frozen=True)
class OfferedInterface:
    name: str
    url: str
    why_not: str | None
    needs_consent: bool
    """Whether it can be called if the user allows it, despite `why_not`."""


def offered_interfaces(conversation: Conversation) -> list[OfferedInterface]:
    mask, if_allowed = conversation.client.mask, _targets(conversation, "*")
    return [
        OfferedInterface(
            mask(str(target)),
            escape_controls(mask(target.url)) if isinstance(target, RequestTarget) else "",
            why_not and escape_controls(mask(why_not.partition(". Allow it with")[0])),
            bool(why_not) and not if_allowed[target],
        )
        for target, why_not in _targets(conversation).items()
    ]


def offered_target(conversation: Conversation, index: int, *, is_allowed: bool) -> RequestTarget:
    """Raises BadInput if the card's interface at `index` can't be called."""
    found = list(_targets(conversation, "*" if is_allowed else "").items())
    if index not in range(len(found)):
        raise BadInput("the card has no such interface.")
    target, why_not = found[index]
    if why_not or not isinstance(target, RequestTarget):
        raise BadInput(f"this interface cannot be called: {offered_interfaces(conversation)[index].why_not}.")
    return target


def forced_target(conversation: Conversation, dialect: Dialect, url: str) -> RequestTarget:
    """With no `url`, it is that of the card's first interface in this binding, or else the peer's own."""
    if dialect.binding == "grpc" and not protos.are_installed(dialect.version):
        raise BadInput(f"gRPC cannot be called: {protos.cure()}.")
    alike = (
        target.url
        for target, why_not in _targets(conversation).items()
        if isinstance(target, RequestTarget) and not why_not and target.dialect.binding == dialect.binding
    )
    address = AgentAddress.parse(url.strip() or next(alike, conversation.client.address.url))
    return RequestTarget(str(address.origin) if dialect.binding == "grpc" else address.url, dialect)


def _targets(conversation: Conversation, allowed: str = "") -> dict[RequestTarget | str, str | None]:
    card = conversation.card
    return targets(card, conversation.client.address.origin, HostList([allowed])) if card else {}
