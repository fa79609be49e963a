"""Limits how much content the HTML report holds, because a browser parses the whole page before it shows anything."""

from collections.abc import Iterable
from dataclasses import replace

from a2atap.viewmodel.blocks import Block, Heading, JsonBlock, Paragraph, Parts, TableBlock
from a2atap.viewmodel.labels import Label, Tone
from a2atap.viewmodel.serialize import to_json

LONGEST_PAYLOAD = 200_000
"""The most characters in one section of a detail."""
ALL_PAYLOADS = 32_000_000
"""The most characters in all the details together."""

_MAX_TABLE_ROWS = 200


class SizeLimits:
    def __init__(self) -> None:
        self._characters_left = ALL_PAYLOADS

    def apply(self, content: Iterable[Block], handle: str | None) -> list[Block]:
        """Return the blocks that fit. Where some are left out, a note names the command that prints them."""
        command = f"`a2atap show {handle}`" if handle else "`a2atap query calls`"
        kept: list[Block] = []
        room = LONGEST_PAYLOAD
        for block in content:
            if self._characters_left <= 0:
                return [*kept, Paragraph.of(f"Left out of so large a page: see {command}.", Tone.WARNING)]
            if isinstance(block, Heading):
                room = LONGEST_PAYLOAD
            if room < 0:
                continue
            fitted = _first_and_last_rows(block) if isinstance(block, TableBlock) else block
            size = len(to_json(fitted))
            if size > room and (start := _start_of(fitted, room)) != fitted:
                kept += start, Paragraph.of(f"… {command} has more.", Tone.WARNING)
                self._characters_left -= room
                room = -1
            else:
                kept.append(fitted)
                self._characters_left -= size
                room = max(room - size, 0)
        return kept


def _first_and_last_rows(table: TableBlock) -> TableBlock:
    if (left_out := len(table.rows) - _MAX_TABLE_ROWS) <= 0:
        return table
    note = ((Label(f"… {left_out:,} more", Tone.FAINT),),)
    return replace(table, rows=(*table.rows[: _MAX_TABLE_ROWS // 2], note, *table.rows[-_MAX_TABLE_ROWS // 2 :]))


def _start_of(block: Block, characters: int) -> Block:
    match block:
        case JsonBlock():
            return replace(block, text=block.text[:characters])
        case Paragraph():
            return replace(block, line=tuple(Label(text[:characters], tone) for text, tone in block.line))
        case Parts():
            others = "\n".join(block.others)[: max(characters - len(block.text), 0)]
            return replace(block, text=block.text[:characters], others=tuple(others.split("\n")) if others else ())
    return block
