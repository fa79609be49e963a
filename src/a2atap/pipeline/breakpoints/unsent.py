"""Keeps the bytes of an uncompressed stream until they are sent, since a truncated frame has lost some of them."""

from contextlib import aclosing

from a2atap.model.response_stream import ResponseHead, ResponsePart, ResponseStream
from a2atap.model.traffic import Frame, FrameKind
from a2atap.protocol.grpc.framing import first_message_size


class Unsent:
    def __init__(self) -> None:
        self.body = bytearray()
        self._ending: list[ResponsePart] = []

    async def keeping(self, raw: ResponseStream) -> ResponseStream:
        """Yields `raw`. A gRPC message that the tap has made is JSON, and has no bytes to keep."""
        async with aclosing(raw):
            async for part in raw:
                if isinstance(part, Frame) and part.form is not FrameKind.TRAILERS:
                    self.body += b"" if part.form is FrameKind.MESSAGE else part.data
                elif not isinstance(part, ResponseHead):
                    self._ending.append(part)
                yield part

    def discard(self, frame: Frame) -> None:
        """Forgets the bytes of the stream's next frame."""
        if self.body:
            del self.body[: first_message_size(self.body) if frame.form is FrameKind.MESSAGE else len(frame.data)]

    def rest(self) -> list[ResponsePart]:
        return [Frame(0, bytes(self.body)), *self._ending]
