"""Decompresses bodies piece by piece, so that a stream is read as it arrives and a zip bomb can't fill memory."""

import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import brotli

from a2atap.util.limits import BODY_BYTES

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_PIECE_BYTES = 2**20

type _Stage = Callable[[bytes], Iterator[bytes]]


MOST_INFLATED = 4 * BODY_BYTES
"""The most bytes to decompress from one chunk of a stream, which may hold millions of events within their limit."""


class Unreadable(Exception):
    """The content encoding is unknown, or the bytes are not valid in it."""


class _Zlib:
    def __init__(self) -> None:
        self._stream: Any = None
        self._head = b""

    def __call__(self, data: bytes) -> Iterator[bytes]:
        data, self._head = self._head + data, b""
        while data:
            if self._stream is None or self._stream.eof:  # gzip allows one member after another
                if len(data) < 2:
                    self._head = data
                    return
                self._stream = zlib.decompressobj(self._window_bits(data))
            while piece := self._stream.decompress(data, _PIECE_BYTES):
                yield piece
                if self._stream.eof:
                    break
                data = self._stream.unconsumed_tail
            data = self._stream.unused_data

    @staticmethod
    def _window_bits(head: bytes) -> int:
        """Servers say "deflate" for both zlib's format and bare deflate, so the bytes decide."""
        is_gzip = head.startswith(b"\x1f\x8b")
        is_zlib = head[0] & 0x0F == 8 and int.from_bytes(head[:2]) % 31 == 0
        return 32 + zlib.MAX_WBITS if is_gzip or is_zlib else -zlib.MAX_WBITS


class _Brotli:
    def __init__(self) -> None:
        self._stream = brotli.Decompressor()

    def __call__(self, data: bytes) -> Iterator[bytes]:
        while piece := self._stream.process(data, output_buffer_limit=_PIECE_BYTES):
            yield piece
            data = b""


class _Zstd:
    def __init__(self) -> None:
        self._stream = zstd.ZstdDecompressor()

    def __call__(self, data: bytes) -> Iterator[bytes]:
        while data or not self._stream.needs_input:
            yield self._stream.decompress(data, _PIECE_BYTES)
            data = b""
            if self._stream.eof:
                data, self._stream = self._stream.unused_data, zstd.ZstdDecompressor()


_STAGES: dict[str, Callable[[], _Stage]] = {
    "gzip": _Zlib,
    "x-gzip": _Zlib,
    "deflate": _Zlib,
    "br": _Brotli,
    "zstd": _Zstd,
}


class Inflater:
    """Decompresses one body, given the value of its Content-Encoding header."""

    def __init__(self, content_encoding: str) -> None:
        names = [name for name in content_encoding.lower().replace(",", " ").split() if name != "identity"]
        self.is_supported = all(name in _STAGES for name in names)
        self._stages = [_STAGES[name]() for name in reversed(names)] if self.is_supported else []

    def feed(self, data: bytes) -> Iterator[bytes]:
        """Yields the decompressed bytes of the next chunk, in pieces of bounded size. Raises Unreadable."""
        if data and not self.is_supported:
            raise Unreadable
        pieces: Iterable[bytes] = (data,)
        for stage in self._stages:
            pieces = _through(stage, pieces)
        try:
            yield from pieces
        except (zlib.error, brotli.error, zstd.ZstdError) as error:
            raise Unreadable from error


def _through(stage: _Stage, pieces: Iterable[bytes]) -> Iterator[bytes]:
    for piece in pieces:
        yield from stage(piece)
