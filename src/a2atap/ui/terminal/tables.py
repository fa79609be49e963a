"""Formats query rows as tables."""

import sys
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from a2atap.query.rows import Row
from a2atap.query.sources import Source
from a2atap.ui.terminal import style
from a2atap.viewmodel.blocks import TableBlock
from a2atap.viewmodel.labels import field_lines

_NARROWEST = 8
_FREE_TEXT = ("text", "reply", "states", "name", "peers", "message", "arguments", "url")
_SHORTENED = (*_FREE_TEXT, "task_id")  # `show` takes the start of a task's id


def styled_rows(block: TableBlock) -> list[list[Text]]:
    return [list(map(style.styled, row)) for row in block.rows]


def print_rows(out: Console, source: Source, rows: Iterable[Row]) -> int:
    """Print the rows as a table, and return how many there were."""
    if lines := [list(map(style.styled, field_lines(row, *source.columns))) for row in rows]:
        print_table(out, source.columns, lines)
    return len(lines)


def print_table(out: Console, headings: Sequence[str], lines: list[list[Text]]) -> None:
    for line in table(headings, lines, out.width):
        if out.is_terminal:
            out.print(line, soft_wrap=True)
        else:
            out.file.write(line.plain + "\n")


def table(headings: Sequence[str], lines: list[list[Text]], width: int = sys.maxsize) -> Iterator[Text]:
    """Lay out a table in `width` columns. Only a column that is still useful in part is shortened to fit."""
    lines = [[Text(heading, "bold underline") for heading in headings], *lines]
    widths = [max(cell_len(line[index].plain) for line in lines) for index in range(len(headings))]
    shrinkable = [index for index, heading in enumerate(headings) if heading in _SHORTENED]
    for _ in range(sum(widths) + 2 * (len(widths) - 1) - width if shrinkable else 0):
        widest = max(shrinkable, key=widths.__getitem__)
        if widths[widest] > _NARROWEST:
            widths[widest] -= 1
    for line in lines:
        text = Text()
        for piece, column_width in zip(line, widths, strict=True):
            piece.truncate(column_width, overflow="ellipsis")
            text.append_text(piece).append(" " * (column_width - piece.cell_len + 2))
        text.rstrip()
        yield text
