"""Card dialects, in a2a-testbed's format: how another platform's card is recognised, and where its fields go in A2A."""

from collections.abc import Sequence
from dataclasses import dataclass

from a2atap.protocol.cards.field_map import EACH, Move, parse_pattern
from a2atap.protocol.schema.objects import V1_0
from a2atap.protocol.schema.validation import shown
from a2atap.util.errors import BadInput
from a2atap.util.userfiles.jsonfile import JsonFile
from a2atap.util.values import FieldPath, Json, Object, string_at

MAX_MOVES = 200


@dataclass(frozen=True)
class CardDialect:
    name: str
    identifying_fields: frozenset[str]
    moves: tuple[Move, ...] = ()
    notes: tuple[str, ...] = ()


CURRENT = CardDialect("A2A 1.0 (native)", frozenset({"capabilities", "supportedInterfaces"}))
OLDER = CardDialect("A2A 0.3", frozenset({"url", "protocolVersion"}))


def detect(card: Object, given: Sequence[CardDialect]) -> CardDialect | None:
    """Returns the dialect with the most identifying fields in the card. Of several, it returns the first."""
    # Many platforms have `capabilities` or `url`, so a built-in dialect needs a field that only A2A has.
    is_current = "supportedInterfaces" in card
    is_marked = (string_at(card, "protocolVersion") or "").startswith("0.") or "defaultInputModes" in card
    candidates = [CURRENT, *given] if is_current else [*given, OLDER] if is_marked else given
    best = max(candidates, key=lambda each: len(each.identifying_fields & card.keys()), default=None)
    return best if best and best.identifying_fields & card.keys() else None


def dialect_named(text: str, given: Sequence[CardDialect]) -> CardDialect:
    """Returns the dialect of this name, or else the first whose name contains the text. Raises BadInput."""
    known, wanted = (CURRENT, *given, OLDER), text.casefold()
    if not (found := [each for each in known if wanted in each.name.casefold()]):
        names = ", ".join(shown(each.name) for each in known)
        raise BadInput(f"no dialect has {shown(text)} in its name.\nChoose from {names}, or add a --dialect-file.")
    return min(found, key=lambda each: each.name.casefold() != wanted)


def dialect_in(file: JsonFile) -> CardDialect:
    """Raises BadInput, with the place of the mistake. Unknown keys are ignored."""
    for key in ("name", "identifying_fields"):
        if file.root.get(key) is None:
            raise file.error((key,), f"a dialect needs `{key}`.")
    if not (name := string_at(file.root, "name")):
        raise file.error(("name",), "`name` must be a string that is not empty.")
    field_map = file.root.get("field_map") or {}
    if not isinstance(field_map, dict):
        raise file.error(("field_map",), "`field_map` must be an object that maps each path to an A2A path or to null.")
    if len(field_map) > MAX_MOVES:
        raise file.error(("field_map",), f"`field_map` has more than the limit of {MAX_MOVES} entries.")
    moves = tuple(_move(file, source, target) for source, target in field_map.items())
    return CardDialect(name, frozenset(_strings(file, "identifying_fields")), moves, _strings(file, "notes"))


def _strings(file: JsonFile, key: str) -> tuple[str, ...]:
    if not isinstance(values := file.root.get(key) or [], list):
        raise file.error((key,), f"`{key}` must be a list of strings.")
    for index, value in enumerate(values):
        if not isinstance(value, str):
            raise file.error((key, index), f"`{key}` must be a list of strings, and has {shown(value)}.")
    return tuple(values)


def _move(file: JsonFile, source: str, target: Json) -> Move:
    def parsed(text: Json) -> FieldPath:
        if pattern := parse_pattern(text) if isinstance(text, str) else None:
            return pattern
        advice = 'Write one such as "owner.name", "tools[].id" or "urls[0]", with at most 32 steps.'
        raise file.error(("field_map", source), f"{shown(text)} is not a path.\n{advice}")

    origin = parsed(source)
    if target is None:
        return Move(origin, None)
    place = parsed(target)
    gathers = origin.count(EACH) > place.count(EACH) and card_type(place).startswith("[")
    return Move(origin, (*place, EACH) if gathers else place)


def card_type(path: FieldPath) -> str:
    """Returns the type of a 1.0 card's field, as `schema.objects` writes it, or "" if A2A does not define it."""
    kind = "AgentCard"
    for step in path:
        if kind.startswith(("[", "{")):
            kind = kind[1:-1]
        else:
            member = V1_0.objects.get(kind, {}).get(str(step))
            kind = member.type if member else ""
    return kind
