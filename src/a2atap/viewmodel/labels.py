"""Labels: text that is safe to show, with a tone that says what it means. Also formats a row's fields as labels."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from a2atap.query.rows import Row
from a2atap.query.sources import Field, Type
from a2atap.util import jsontext
from a2atap.util.text import clock, elapsed, escape_controls, one_line
from a2atap.util.values import Json


class Tone(StrEnum):
    PLAIN = ""
    FAINT = "faint"
    STRONG = "strong"
    ID = "id"
    ACTIVE = "active"
    GOOD = "good"
    WARNING = "warning"
    BAD = "bad"
    CANCELED = "canceled"


class Label(NamedTuple):
    text: str
    """Its control characters are escaped. It may still look like markup, so a front end must draw it as text."""
    tone: Tone = Tone.PLAIN


type Line = tuple[Label, ...]
"""Labels that are drawn one after another, with nothing between them."""

GAP = Label("  ")
SEVERITY_TONES = {"error": Tone.BAD, "warning": Tone.WARNING, "note": Tone.FAINT}

_STATE_TONES = {
    "submitted": Tone.ACTIVE,
    "working": Tone.ACTIVE,
    "completed": Tone.GOOD,
    "input-required": Tone.WARNING,
    "auth-required": Tone.WARNING,
    "failed": Tone.BAD,
    "rejected": Tone.BAD,
    "canceled": Tone.CANCELED,
}
_FIELD_TONES = {"id": Tone.ID, "call": Tone.ID, "peer": Tone.STRONG, "error": Tone.BAD}
_LONGEST_FIELD = 60
_LONGEST_MESSAGE = 200


def escaped(value: object, tone: Tone = Tone.PLAIN) -> Label:
    """Return the whole of a value from traffic as a label."""
    return Label(escape_controls(str(value)), tone)


def quoted(text: str | None, width: int = 60) -> str:
    return f'"{one_line(text, width)}"' if text else "(no text)"


def joined(lines: Iterable[Line], separator: Label = GAP) -> Line:
    """Join the lines that are not empty."""
    return tuple(label for line in lines if line for label in (separator, *line))[1:]


def state_label(state: str | None) -> Label:
    return Label(one_line(state or "no state"), _STATE_TONES.get(state or "", Tone.WARNING))


def states_line(states: Iterable[str]) -> Line:
    return joined(((state_label(state),) for state in states), Label(" → ", Tone.FAINT))


def field_line(row: Row, name: str) -> Line:
    """Format a field according to its type. Long text is shortened to fit in a table's cell."""
    return value_line(row.source.fields[name], row.value(name))


def value_line(field: Field, value: Json) -> Line:
    name = field.name
    if value is None:
        return (Label("-", Tone.FAINT),)
    if field.type is Type.LIST:
        return states_line(value) if field.vocabulary == "state" else (Label(one_line(", ".join(value)) or "-"),)
    if field.vocabulary == "state":
        return (state_label(value),)
    if field.vocabulary == "severity":
        return (Label(value, SEVERITY_TONES[value]),)
    if field.type is Type.DURATION:
        return (Label(elapsed(value)),)
    if field.type is Type.TIME:
        return (Label(clock(value), Tone.FAINT),)
    tone = Tone.BAD if name == "ended" and value not in ("ok", "open") else _FIELD_TONES.get(name, Tone.PLAIN)
    text = value if isinstance(value, str) else jsontext.dump(value)
    return (Label(one_line(text, _LONGEST_MESSAGE if name == "message" else _LONGEST_FIELD), tone),)


def field_lines(row: Row, *names: str) -> tuple[Line, ...]:
    return tuple(field_line(row, name) for name in names)
