"""Notices whether a rewrite made any difference to a reply."""

import hashlib
from collections.abc import Callable
from contextlib import aclosing

from a2atap.model.response_stream import ResponseStream
from a2atap.model.traffic import Frame


class _Digest:
    """Of the beats that have gone by. A stream may be too long to keep."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    @property
    def value(self) -> bytes:
        return self._hash.digest()

    async def of(self, beats: ResponseStream) -> ResponseStream:
        async with aclosing(beats):
            async for beat in beats:
                self._hash.update(beat.data if isinstance(beat, Frame) else ascii(beat).encode())
                yield beat


def compared(
    change: Callable[[ResponseStream], ResponseStream], beats: ResponseStream, on_difference: Callable[[], None]
) -> ResponseStream:
    before, after = _Digest(), _Digest()

    async def play(changed: ResponseStream) -> ResponseStream:
        try:
            async with aclosing(changed):
                async for beat in changed:
                    yield beat
        finally:
            if before.value != after.value:
                on_difference()

    return play(after.of(change(before.of(beats))))
