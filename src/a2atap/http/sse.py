"""Parses and edits server-sent events as bytes, by the WHATWG rules."""

import re
from collections.abc import Callable, Iterator

from a2atap.model.traffic import FrameKind
from a2atap.util.limits import BODY_BYTES

BOM = b"\xef\xbb\xbf"

# Lines end in CRLF, LF or CR, so any two of these bytes in a row make a blank line, except for CR then LF.
_BLANK_LINE = re.compile(rb"[\r\n](?:\r\n?|(?<=\n)\n)")
_DATA_LINE = re.compile(rb"(?:^|(?<=[\r\n]))data(?:: ?([^\r\n]*)|(?![^\r\n]))")
_OTHER_LINE = re.compile(rb"(?:^|(?<=[\r\n]))(?!data:)[^\r\n]+")


class EventSplitter:
    """Splits a stream into blocks at blank lines, keeping every byte. No byte is scanned more than twice."""

    def __init__(self, limit: int = BODY_BYTES) -> None:
        self._limit = limit
        self._buffer = bytearray()
        self._at_start = True
        self._skipping = False

    def feed(self, data: bytes) -> Iterator[tuple[bytes, FrameKind]]:
        buffer = self._buffer
        scanned = max(len(buffer) - 1, 0)
        buffer += data
        if self._at_start:
            if BOM.startswith(buffer) and len(buffer) < len(BOM):
                return
            self._at_start, scanned = False, 0
            if buffer.startswith(BOM):
                # The BOM gets a block of its own, since anywhere later it would be part of a field's name.
                del buffer[: len(BOM)]
                yield BOM, FrameKind.SSE
        while blank := _BLANK_LINE.search(buffer, scanned):
            end, scanned = blank.end(), 0
            block, skipped, self._skipping = bytes(buffer[:end]), self._skipping, False
            del buffer[:end]
            if not skipped:
                yield (block, FrameKind.SSE) if end <= self._limit else (block[: self._limit], FrameKind.TRUNCATED)
        if len(buffer) > self._limit and not self._skipping:
            self._skipping = True
            yield bytes(buffer[: self._limit]), FrameKind.TRUNCATED
        if self._skipping:
            del buffer[:-1]

    def close(self) -> Iterator[tuple[bytes, FrameKind]]:
        if self._buffer and not self._skipping:
            # The LF of a last CRLF may have come after its block was already complete.
            yield bytes(self._buffer), FrameKind.UNFINISHED if self._buffer.strip(b"\r\n") else FrameKind.SSE


def data_of(block: bytes) -> bytes | None:
    """The data of the event that a block dispatches. None if it dispatches none, as with a comment."""
    if block.startswith(b"data: ") and b"\n" not in (line := block[6:].rstrip(b"\r\n")) and b"\r" not in line:
        return line
    lines = _DATA_LINE.findall(block)
    return b"\n".join(lines) if lines else None


def with_data(block: bytes, data: bytes) -> bytes:
    """Returns the block with `data` in its data lines. `data` must not have more lines than it replaces."""
    lines = iter(data.split(b"\n"))

    def replace(match: re.Match[bytes]) -> bytes:
        old, new = match[1] or b"", next(lines, b"")
        if new == old:
            return match[0]
        return match[0].removesuffix(old) + new if old else b"data: " + new

    return _DATA_LINE.sub(replace, block)


def map_other_lines(block: bytes, change: Callable[[bytes], bytes]) -> bytes:
    """Applies `change` to comments and to fields other than data."""
    return _OTHER_LINE.sub(lambda line: change(line[0]), block)


def other_lines(block: bytes) -> list[bytes]:
    """Returns a block's comments, and its fields other than data."""
    return [line for line in block.splitlines() if line and line.partition(b":")[0] != b"data"]
