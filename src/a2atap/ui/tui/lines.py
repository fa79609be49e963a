"""Renders the rows of each of the TUI's lists, one line per row."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from rich.text import Text

from a2atap.query.rows import Row
from a2atap.query.sources import FINDINGS, Source
from a2atap.store.read.peer_facts import PeerFacts
from a2atap.store.read.recording import Recording
from a2atap.ui.terminal import style
from a2atap.ui.terminal.bars import bar
from a2atap.ui.terminal.tables import styled_rows
from a2atap.util.text import elapsed
from a2atap.viewmodel.blocks import TableBlock
from a2atap.viewmodel.labels import GAP
from a2atap.viewmodel.overview.lists import call_table, finding_table, peer_table, task_table
from a2atap.viewmodel.overview.row_index import LIST_SOURCES
from a2atap.viewmodel.overview.tree import TreeRow, tree_rows

type _Cells = Sequence[Text | str]

_DEEPEST_INDENT = 5
_WIDEST_COLUMN = 28
_WIDTH_FOR_TOKENS = 100
_FIXED_WIDTHS = {"took": 7, "severity": 8, "side": 6, "call": 6, "calls": 7, "median": 7, "slowest": 7}
"""The columns that keep one width, so that the table does not shift as it scrolls."""
_MAX_WIDTHS = {"id": 9, "peer": 28, "method": 22}


def _table(width: int, columns: Mapping[str, int], rows: Iterable[_Cells]) -> list[Text]:
    """Lay out a table. `columns` maps each heading to its width, where 0 means the width that is left over."""
    rest = max(width - sum(size + 1 for size in columns.values()), 4)
    lines = []
    for row in (list(columns), *rows):
        lines.append(line := Text(no_wrap=True))
        for content, size in zip(row, columns.values(), strict=True):
            text = Text(content) if isinstance(content, str) else content.copy()
            text.truncate(size or rest, overflow="ellipsis", pad=True)
            line.append_text(text).append(" ")
    return lines


def _fitted(block: TableBlock, width: int) -> list[Text]:
    """Lay out a table whose columns fit their content. The last column takes the width that is left over."""
    rows, columns = styled_rows(block), {}
    for index, heading in enumerate(block.headings):
        longest = max([len(heading), *(row[index].cell_len for row in rows)])
        columns[heading] = _FIXED_WIDTHS.get(heading) or min(longest, _MAX_WIDTHS.get(heading, _WIDEST_COLUMN))
    return _table(width, columns | {block.headings[-1]: 0}, rows)


@dataclass(frozen=True)
class Page:
    """The rows that are on screen."""

    recording: Recording
    rows: Sequence[Row]
    depths: Sequence[int]
    width: int


def _waterfall(page: Page) -> list[Text]:
    rows = tree_rows(page.recording, page.rows)
    began = min((row.at for row in rows), default=0)
    ended = max((row.stretches[-1].end for row in rows if row.stretches), default=began)
    ids, bars = min(max([2, *(len(row.id) for row in rows)]), 8), max(page.width // 4, 10)
    peers = min(max([4, *(len(row.peer) for row in rows)]), _WIDEST_COLUMN) + 2 * min(
        max(page.depths, default=0), _DEEPEST_INDENT
    )

    longest_tokens = max((len(row.tokens) for row in rows), default=0)
    tokens = {"tokens": longest_tokens} if longest_tokens and page.width >= _WIDTH_FOR_TOKENS else {}

    def line(row: TreeRow, depth: int) -> _Cells:
        branch = "  " * (min(depth, _DEEPEST_INDENT) - 1) + "└ " if depth else ""
        return (
            Text(row.id, style.ID),
            Text.assemble((branch, style.FAINT), (row.peer, style.PEER)),
            Text.assemble(style.styled([row.silence.brief, GAP]), row.text) if row.silence else row.text,
            style.styled([row.outcome]),
            Text("-", style.FAINT) if row.duration is None else elapsed(row.duration),
            *([Text(row.tokens, style.FAINT)] if tokens else []),
            bar(row.stretches, began, ended, bars),
        )

    axis = f"0{elapsed(ended - began):>{bars - 1}}"
    columns = {"id": ids, "peer": peers, "asked": 0, "state": 14, "took": 7, **tokens, axis: bars}
    return _table(page.width, columns, map(line, rows, page.depths))


def peer_lines(peers: Sequence[PeerFacts], width: int) -> list[Text]:
    return _fitted(peer_table(peers), width)


@dataclass(frozen=True)
class View:
    sources: tuple[Source, ...]
    lines: Callable[[Page], list[Text]]
    """Renders a heading, and then a line for each row."""


VIEWS = {
    "delegations": View(LIST_SOURCES["tree"], _waterfall),
    "calls": View(LIST_SOURCES["calls"], lambda page: _fitted(call_table(page.recording, page.rows), page.width)),
    "tasks": View(LIST_SOURCES["tasks"], lambda page: _fitted(task_table(page.recording, page.rows), page.width)),
    "findings": View((FINDINGS,), lambda page: _fitted(finding_table(page.recording, page.rows), page.width)),
}
