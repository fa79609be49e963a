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

    async def of(self, response_stream: ResponseStream) -> ResponseStream:
        async with aclosing(response_stream):
            async for part in response_stream:
                self._hash.update(part.data if isinstance(part, Frame) else ascii(part).encode())
                yield part


def compared(
    change: Callable[[ResponseStream], ResponseStream],
    response_stream: ResponseStream,
    on_difference: Callable[[], None],
) -> ResponseStream:
    before, after = _Digest(), _Digest()

    async def play(changed: ResponseStream) -> ResponseStream:
        try:
            async with aclosing(changed):
                async for part in changed:
                    yield part
        finally:
            if before.value != after.value:
                on_difference()

    return play(after.of(change(before.of(response_stream))))
