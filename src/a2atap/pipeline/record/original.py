"""Copies a response as it passes, to record it beside the changed one that the client gets."""

import time
from collections.abc import Callable
from contextlib import aclosing

from a2atap.model.response_stream import ResponseHead, ResponseStream
from a2atap.model.traffic import Frame, RecordedResponse
from a2atap.util.limits import BODY_BYTES


async def copying(parts: ResponseStream, keep: Callable[[RecordedResponse], None]) -> ResponseStream:
    """Yields `parts`. At the head, `keep` is given the copy, which then grows up to the limit on a body."""
    copy, size = None, 0
    async with aclosing(parts):
        async for part in parts:
            if isinstance(part, ResponseHead):
                keep(copy := RecordedResponse(time.time(), part.status, part.headers))
            elif isinstance(part, Frame) and copy and size <= BODY_BYTES:
                copy.frames.append(Frame(time.time(), part.data, part.form))
                size += len(part.data)
            yield part
