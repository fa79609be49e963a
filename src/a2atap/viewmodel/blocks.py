"""The blocks that a detail's content is made of. A `Heading` starts a section, which lasts until the next one.

Each block has a `type`, so that a script can tell the blocks apart in JSON. All their text is escaped, like a label's.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, Self

from a2atap.model.traffic import Headers
from a2atap.query.rows import Row
from a2atap.util import jsontext
from a2atap.util.text import escape_controls
from a2atap.util.values import Json, get_in, list_at, text_of
from a2atap.viewmodel.labels import Line, Tone, escaped, field_lines

type Sender = Literal["caller", "peer"]


@dataclass(frozen=True)
class Heading:
    title: str
    type: Literal["heading"] = "heading"


@dataclass(frozen=True)
class Paragraph:
    line: Line
    type: Literal["paragraph"] = "paragraph"

    @classmethod
    def of(cls, text: object, tone: Tone = Tone.PLAIN) -> Self:
        return cls((escaped(text, tone),))


@dataclass(frozen=True)
class JsonBlock:
    text: str
    """Indented JSON. It is text, because JavaScript would round a large number."""
    type: Literal["json"] = "json"

    @classmethod
    def of(cls, value: Json) -> Self:
        return cls(escape_controls(jsontext.dump(value, indent=2)))


@dataclass(frozen=True)
class HeaderList:
    pairs: tuple[tuple[str, str], ...]
    type: Literal["headers"] = "headers"

    @classmethod
    def of(cls, headers: Headers) -> Self:
        return cls(tuple((escape_controls(name), escape_controls(value)) for name, value in headers))


@dataclass(frozen=True)
class Parts:
    """The content of a message or an artifact."""

    text: str
    others: tuple[str, ...]
    """A line of JSON for each part that is not text."""
    sender: Sender | None
    """Who sent the message. None for an artifact."""
    type: Literal["parts"] = "parts"

    @classmethod
    def of(cls, container: Json, sender: Sender | None = None) -> Self:
        others = (part for part in list_at(container, "parts") if not isinstance(get_in(part, "text"), str))
        lines = tuple(escape_controls(jsontext.dump(part)) for part in others)
        return cls(escape_controls(text_of(container) or ""), lines, sender)


@dataclass(frozen=True)
class TableBlock:
    headings: tuple[str, ...]
    rows: tuple[tuple[Line, ...], ...]
    type: Literal["table"] = "table"

    @classmethod
    def of(cls, rows: Iterable[Row], *fields: str) -> Self:
        return cls(fields, tuple(field_lines(row, *fields) for row in rows))


type Block = Heading | Paragraph | JsonBlock | HeaderList | Parts | TableBlock


def field_blocks(row: Row, field: str) -> Iterator[Block]:
    """Yield what a field's value leaves out, such as bytes that would not decode, and then the value."""
    content = row.content(field)
    for unread in content.also:
        yield Paragraph.of(unread, Tone.WARNING)
    if content.value is not None or not content.also:
        yield JsonBlock.of(content.value)
