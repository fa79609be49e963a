"""An agent card as the card checks receive it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from a2atap.model.traffic import Headers
from a2atap.protocol.cards.fields import Interface, card_version, interfaces, upgrade_card
from a2atap.protocol.cards.signatures import Key, SignatureCheck, verify
from a2atap.util.values import Object, list_at, object_at, string_at


@dataclass(frozen=True)
class FetchedCard:
    """An agent card, with where and how it was fetched."""

    body: Object
    url: str | None = None
    headers: Headers | None = None
    """The response headers, if this is the public card and it came over HTTP."""
    is_fallback: bool = False
    """True if an earlier request for the card failed, as when a client falls back to the legacy path."""
    keys: Sequence[Key] = ()
    manifests: Mapping[str, Object | str] = field(default_factory=dict)
    """Each extension's manifest, or the reason why it has none, by URI. Empty if manifests weren't looked up."""

    @cached_property
    def version(self) -> str:
        is_old = "url" in self.body or (string_at(self.body, "protocolVersion") or "").startswith("0.")
        return card_version(self.body) if is_old else "1.0"

    @cached_property
    def normal(self) -> Object:
        """The card in the 1.0 layout."""
        return object_at(upgrade_card(self.body))

    @cached_property
    def interfaces(self) -> list[Interface]:
        return interfaces(self.body)

    @cached_property
    def extensions(self) -> dict[str, Object]:
        listed = list_at(self.body, "capabilities", "extensions")
        return {uri: each for each in listed if (uri := string_at(each, "uri"))}

    @cached_property
    def verdicts(self) -> list[SignatureCheck]:
        """The result of verifying each of the card's signatures."""
        return verify(self.body, self.keys)

    @property
    def offered(self) -> list[Interface]:
        """The interfaces in the card's own layout, without any that a 1.0 card repeats in the fields of 0.3."""
        return [each for each in self.interfaces if each.holder is not self.body or self.version == "0.3"]

    def declares(self, capability: str) -> bool:
        declared = object_at(self.normal, "capabilities").items()
        return any(value is True and key.replace("_", "").lower() == capability.lower() for key, value in declared)
