"""Copies a request's body while it streams to its server, so that capturing an upload doesn't hold it up."""

from collections.abc import Callable
from dataclasses import replace

from a2atap.pipeline.context import CallContext
from a2atap.util.limits import BODY_BYTES


class UploadCopy:
    def __init__(self, call: CallContext, on_end: Callable[[CallContext], object]) -> None:
        """`on_end` gets the call with its body, once."""
        self._call, self._on_end = call, on_end
        self._copy: bytearray | None = bytearray()

    def feed(self, chunk: bytes) -> None:
        if self._copy is not None:
            self._copy += chunk
            if len(self._copy) > BODY_BYTES:
                self.give_up()

    def close(self) -> None:
        if self._copy is not None:
            body, self._copy = bytes(self._copy), None
            self._on_end(self._call.with_body(body))

    def give_up(self) -> None:
        """Hands over the call with its request marked as truncated, unless the whole body has passed already."""
        if self._copy is not None:
            self._copy = None
            self._on_end(replace(self._call, request=replace(self._call.request, truncated=True)))
