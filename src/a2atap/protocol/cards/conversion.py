"""Converts a card of some dialect to the A2A 1.0 layout, and accounts for each of its fields."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from a2atap.protocol.cards.dialects import CURRENT, OLDER, CardDialect, card_type
from a2atap.protocol.cards.field_map import EACH, FieldMover, find, without, written
from a2atap.protocol.cards.fields import card_version, interfaces, upgrade_card
from a2atap.protocol.schema.objects import V0_3, V1_0
from a2atap.util.values import FieldPath, Json, Object

_CARD_FIELDS = V1_0.objects["AgentCard"].keys() | V0_3.objects["AgentCard"].keys()
_MOVED_BY_UPGRADE = {
    "url": "supportedInterfaces[].url",
    "preferredTransport": "supportedInterfaces[].protocolBinding",
    "protocolVersion": "supportedInterfaces[].protocolVersion",
    "additionalInterfaces": "supportedInterfaces",
    "supportsAuthenticatedExtendedCard": "capabilities.extendedAgentCard",
    "security": "securityRequirements",
}
_NOT_IN_1_0 = ("capabilities", "stateTransitionHistory")


@dataclass
class Conversion:
    dialect: CardDialect | None
    card: Object
    mapped: list[tuple[str, str, int]] = field(default_factory=list)
    """Each source and target, with the number of values that were moved."""
    dropped: list[str] = field(default_factory=list)
    unmapped: list[str] = field(default_factory=list)
    """The fields that neither the dialect nor A2A has a place for."""
    conflicts: list[tuple[FieldPath, FieldPath]] = field(default_factory=list)
    """The source and the target of each value that was left out because its place was taken."""
    notes: list[str] = field(default_factory=list)
    origins: dict[str, FieldPath] = field(default_factory=dict)

    def source_of(self, path: FieldPath) -> FieldPath:
        """Returns where a field of the converted card was in the original."""
        for length in range(len(path), 0, -1):
            if origin := self.origins.get(_key(path[:length])):
                return (*origin, *path[length:])
        return path


def convert(card: Object, dialect: CardDialect | None) -> Conversion:
    """A 1.0 card, and one of no known dialect, stay as they are."""
    conversion = Conversion(dialect, card, notes=list(dialect.notes if dialect else ()))
    if dialect is None or dialect is CURRENT:
        return conversion
    if dialect is not OLDER:
        _apply_map(conversion, dialect)
    if card_version(conversion.card) == "0.3" and interfaces(conversion.card):
        _upgrade(conversion)
    if conversion.card != card and conversion.card.get("signatures"):
        conversion.card = without(conversion.card, {("signatures",)})
        conversion.dropped.append("signatures")
        conversion.notes.append("A signature does not hold for a card that has changed. Sign the converted card again.")
    return conversion


def _apply_map(conversion: Conversion, dialect: CardDialect) -> None:
    card = conversion.card
    found = {move: [path for path, _ in find(card, move.source)] for move in dialect.moves}
    taken = {path for paths in found.values() for path in paths}
    rest, sources = without(card, taken), {move.source[0] for move in dialect.moves}
    kept = {key: value for key, value in rest.items() if _stays(key, value, is_source=key in sources)}
    mover = FieldMover(card, kept, dialect.moves, taken)
    mover.run()

    conversion.card, conversion.conflicts = mover.result, mover.conflicts
    conversion.origins = {_key(target): source for target, source in mover.origins.items()}
    for move, paths in found.items():
        if move.target and move in mover.moved:
            conversion.mapped.append((written(move.source), written(move.target), mover.moved[move]))
        elif paths and move.target is None:
            conversion.dropped.append(written(move.source))
    opened = {move.source[:length] for move in dialect.moves for length in range(1, len(move.source))}
    opened = {tuple(EACH if isinstance(step, int) else step for step in path) for path in opened}
    left_out = {key: value for key, value in rest.items() if not _stays(key, value, is_source=key in sources)}
    conversion.unmapped = [*dict.fromkeys(map(written, _outermost(left_out, opened, ())))]


def _stays(key: str, value: Json, *, is_source: bool) -> bool:
    """Whether a field that the map leaves is A2A's own, and not a foreign one of the same name."""
    return key in _CARD_FIELDS and (not is_source or isinstance(value, list) == card_type((key,)).startswith("["))


def _outermost(value: Json, opened: set[FieldPath], pattern: FieldPath) -> Iterator[FieldPath]:
    """Yields the pattern of each field that holds something. It looks inside only those that the map reads from."""
    if (pattern and pattern not in opened) or not isinstance(value, dict | list):
        if value is not None:
            yield pattern
        return
    for key, member in value.items() if isinstance(value, dict) else ((EACH, each) for each in value):
        yield from _outermost(member, opened, (*pattern, key))


def _upgrade(conversion: Conversion) -> None:
    old = conversion.card
    new = conversion.card = upgrade_card(old)
    for key, target in _MOVED_BY_UPGRADE.items():
        if key in old and key not in new:
            conversion.mapped.append((key, target, 1))
    if any(find(new, _NOT_IN_1_0)):
        new["capabilities"] = without(new["capabilities"], {_NOT_IN_1_0[1:]})
        conversion.dropped.append(written(_NOT_IN_1_0))
    conversion.origins["supportedInterfaces"] = conversion.source_of(("url",))
    if "protocolVersion" not in old:
        conversion.notes.append("The card has no `protocolVersion`, so its `url` is taken to speak A2A 0.3.")


def _key(path: FieldPath) -> str:
    """A finding's path may have an index as a string, so paths are compared as text."""
    return ".".join(map(str, path))
