"""Rows and runs as tables."""

import sys
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from a2atap.query.rows import Row
from a2atap.query.sources import Source, Type
from a2atap.ui.terminal import style
from a2atap.util import jsontext
from a2atap.util.text import clock, elapsed, one_line

_CELL_WIDTH = 60
_NARROWEST = 8
_STYLES = {"id": style.ID, "call": style.ID, "peer": style.PEER, "error": style.BAD}
_FREE_TEXT = ("text", "reply", "states", "name", "peers", "message")


def cell(row: Row, name: str) -> Text:
    field, value = row.source.fields[name], row.content(name).value
    if value is None:
        return Text("-", style.FAINT)
    if field.type is Type.LIST:
        return Text(" → ", style.FAINT).join(map(style.state_text, value))
    if field.vocabulary == "state":
        return style.state_text(value)
    if field.vocabulary == "severity":
        return Text(value, style.SEVERITIES[value])
    if field.type is Type.DURATION:
        return Text(elapsed(value))
    if field.type is Type.TIME:
        return Text(clock(value), style.FAINT)
    look = style.BAD if name == "ended" and value not in ("ok", "open") else _STYLES.get(name, "")
    return Text(
        one_line(value if isinstance(value, str) else jsontext.dump(value), 200 if name == "message" else _CELL_WIDTH),
        look,
    )


def cells(row: Row, *names: str) -> list[Text]:
    return [cell(row, name) for name in names]


def print_rows(out: Console, source: Source, rows: Iterable[Row]) -> int:
    """Returns how many there were."""
    if lines := [cells(row, *source.columns) for row in rows]:
        print_table(out, source.columns, lines)
    return len(lines)


def print_table(out: Console, headings: Sequence[str], lines: list[list[Text]]) -> None:
    for line in table(headings, lines, out.width):
        if out.is_terminal:
            out.print(line, soft_wrap=True)
        else:
            out.file.write(line.plain + "\n")


def table(headings: Sequence[str], lines: list[list[Text]], width: int = sys.maxsize) -> Iterator[Text]:
    """Only free text gives way to a narrow terminal: an id that is cut short is of no use."""
    lines = [[Text(heading, "bold underline") for heading in headings], *lines]
    widths = [max(cell_len(line[index].plain) for line in lines) for index in range(len(headings))]
    elastic = [index for index, heading in enumerate(headings) if heading in _FREE_TEXT]
    for _ in range(sum(widths) + 2 * (len(widths) - 1) - width if elastic else 0):
        widest = max(elastic, key=widths.__getitem__)
        widths[widest] -= widths[widest] > _NARROWEST
    for line in lines:
        text = Text()
        for piece, its_width in zip(line, widths, strict=True):
            piece.truncate(its_width, overflow="ellipsis")
            text.append_text(piece).append(" " * (its_width - piece.cell_len + 2))
        text.rstrip()
        yield text
