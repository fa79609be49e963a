"""Splits streams of JSON into their messages, keeping every byte. For server-sent events, see `sse`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator

from a2atap.model.traffic import FrameKind
from a2atap.util.limits import BODY_BYTES

_OUTSIDE_STRINGS = re.compile(rb'["{}\[\]]')
_REST_OF_STRING = re.compile(rb'(?:[^"\\]++|\\.)*+', re.DOTALL)
_NOT_SPACE = re.compile(rb"\S")


class Splitter(ABC):
    """Cuts messages off the front of a buffer. A body that turns out to have none is kept whole."""

    def __init__(self, limit: int = BODY_BYTES) -> None:
        self._limit = limit
        self._buffer = bytearray()
        self._has_cut = False
        self._gave_up = False

    def feed(self, data: bytes) -> Iterator[tuple[bytes, FrameKind]]:
        if self._gave_up:
            return
        self._buffer += data
        while (length := self._first_length()) and length <= self._limit:
            message, self._has_cut = bytes(self._buffer[:length]), True
            del self._buffer[:length]
            yield self._readable(message), FrameKind.MESSAGE
        if len(self._buffer) > self._limit:
            kept, self._buffer, self._gave_up = bytes(self._buffer[: self._limit]), bytearray(), True
            yield self._unfinished(kept), FrameKind.TRUNCATED

    def close(self, *, complete: bool) -> Iterator[tuple[bytes, FrameKind]]:
        if not (rest := bytes(self._buffer)):
            return
        if complete and not self._has_cut:
            yield self._unfinished(rest), FrameKind.BODY
        elif complete and self._may_end_without_delimiter():
            yield rest, FrameKind.MESSAGE
        else:
            yield self._unfinished(rest), FrameKind.UNFINISHED

    @abstractmethod
    def _first_length(self) -> int:
        """The length of the message that the buffer starts with, or 0 if no whole one is there."""

    def _readable(self, message: bytes) -> bytes:
        """What to keep of a message."""
        return message

    def _unfinished(self, rest: bytes) -> bytes:
        """What to keep of bytes that are not a whole message."""
        return rest

    def _may_end_without_delimiter(self) -> bool:
        return True


class LineSplitter(Splitter):
    """Splits newline-delimited JSON (NDJSON). Each line keeps its newline."""

    _scanned = 0

    def _first_length(self) -> int:
        length = self._buffer.find(b"\n", self._scanned) + 1
        self._scanned = 0 if length else len(self._buffer)
        return length


class ArraySplitter(Splitter):
    """Splits a JSON array of objects. The brackets and commas get messages of their own, so each object is JSON."""

    _scanned = 0
    _depth = 0
    _in_string = False
    _is_array: bool | None = None

    def _first_length(self) -> int:
        if self._is_array is None:
            first = _NOT_SPACE.search(self._buffer, self._scanned)
            self._scanned = first.start() if first else len(self._buffer)
            self._is_array = first[0] == b"[" if first else None
        length = self._scan() if self._is_array else 0
        if length:
            self._scanned -= length
        return length

    def _scan(self) -> int:
        """Reads on to the next start or end of an object in the array, or to the array's end."""
        while self._leave_string() and (mark := _OUTSIDE_STRINGS.search(self._buffer, self._scanned)):
            self._scanned = mark.end()
            if mark[0] == b'"':
                self._in_string = True
            elif mark[0] in b"[{":
                self._depth += 1
                if self._depth == 2 and mark.start():
                    return mark.start()
            else:
                self._depth -= 1
                if self._depth <= 1:
                    return mark.end()
        if not self._in_string:
            self._scanned = len(self._buffer)
        return 0

    def _leave_string(self) -> bool:
        """Skips the rest of the string that the scan is in, if any. False if its end has not come yet."""
        if self._in_string and (rest := _REST_OF_STRING.match(self._buffer, self._scanned)):
            self._in_string = not self._buffer.startswith(b'"', rest.end())
            self._scanned = rest.end() if self._in_string else rest.end() + 1
        return not self._in_string
