"""Draws a detail and its blocks as lines of text, for `show ID` and the TUI's detail pane."""

from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.text import Text

from a2atap.query.rows import Row
from a2atap.store.read.recording import Recording
from a2atap.ui.terminal import style
from a2atap.ui.terminal.bars import time_split
from a2atap.ui.terminal.documents import highlighted_json
from a2atap.ui.terminal.tables import styled_rows, table
from a2atap.viewmodel.blocks import Block, HeaderList, Heading, JsonBlock, Paragraph, Parts, TableBlock
from a2atap.viewmodel.detail.details import Detail, content_of, detail_of
from a2atap.viewmodel.detail.messages import raw_messages
from a2atap.viewmodel.related import RelatedRows

_ARROWS = {"caller": "→ ", "peer": "← ", None: ""}


def print_detail(out: Console, recording: Recording, row: Row, *, raw: bool) -> None:
    related = RelatedRows(recording)
    if raw:
        lines = block_lines(raw_messages(related, row))
    else:
        lines = detail_lines(detail_of(related, row), content_of(related, row))
    for line in lines:
        out.print(line, soft_wrap=True)


def detail_lines(detail: Detail, content: Iterable[Block], *, compact: bool = False) -> Iterator[Text]:
    """Draw a detail. `compact` keeps only its key facts."""
    yield style.styled(detail.title)
    for fact in detail.facts:
        if fact.is_key or not compact:
            yield _fact_line(fact.name, style.styled(fact.value))
    if detail.time_shares:
        yield _fact_line("time", time_split(detail.time_shares))
    yield from block_lines(content)


def block_lines(blocks: Iterable[Block], longest_json: int | None = None) -> Iterator[Text]:
    for block in blocks:
        match block:
            case Heading():
                yield Text.assemble("\n", (block.title, "bold"))
            case Paragraph():
                yield style.styled(block.line)
            case JsonBlock():
                yield highlighted_json(block.text[:longest_json])
            case HeaderList():
                yield from (Text.assemble((f"{name}: ", style.FAINT), value) for name, value in block.pairs)
                yield Text()
            case Parts():
                lines = [Text(block.text), *(Text(part, style.FAINT) for part in block.others)]
                yield Text.assemble((_ARROWS[block.sender], style.ID), Text("\n").join(filter(None, lines)))
            case TableBlock():
                yield from table(block.headings, styled_rows(block))


def _fact_line(name: str, value: Text) -> Text:
    return Text.assemble((f"  {name:<11}", style.FAINT), value)
