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
from a2atap.util.values import Json
from a2atap.viewmodel.content.passages import Passage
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
    """What follows the text: the agent's thoughts and calls, and a line of JSON for any other part."""
    sender: Sender | None
    """Who sent the message. None for an artifact."""
    type: Literal["parts"] = "parts"

    @classmethod
    def of(cls, passages: Iterable[Passage], sender: Sender | None = None) -> Iterator[Self]:
        """Yield one block, and another wherever a text follows something else, so that the order is kept."""
        texts: list[str] = []
        others: list[str] = []
        for kind, text, _ in passages:
            if kind == "text" and others:
                yield cls("\n".join(texts), tuple(others), sender)
                texts, others = [], []
            (texts if kind == "text" else others).append(escape_controls(text))
        yield cls("\n".join(texts), tuple(others), sender)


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
