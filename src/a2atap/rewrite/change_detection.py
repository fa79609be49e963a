"""Detects whether a rewrite changed a reply."""

import hashlib
from collections.abc import Callable
from contextlib import aclosing

from a2atap.model.response_stream import ResponseStream
from a2atap.model.traffic import Frame


class _Digest:
    """A running hash of a stream's parts, since a stream may be too long to keep for comparison."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    @property
    def value(self) -> bytes:
        return self._hash.digest()

    async def feed(self, stream: ResponseStream) -> ResponseStream:
        async with aclosing(stream):
            async for part in stream:
                self._hash.update(part.data if isinstance(part, Frame) else ascii(part).encode())
                yield part


def detect_change(
    change: Callable[[ResponseStream], ResponseStream],
    stream: ResponseStream,
    on_difference: Callable[[], None],
) -> ResponseStream:
    """Applies `change` to `stream`, and calls `on_difference` at the end if the output differed from the input."""
    before, after = _Digest(), _Digest()

    async def compare_at_end(changed: ResponseStream) -> ResponseStream:
        try:
            async with aclosing(changed):
                async for part in changed:
                    yield part
        finally:
            if before.value != after.value:
                on_difference()

    return compare_at_end(after.feed(change(before.feed(stream))))
