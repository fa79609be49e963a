"""Converts gRPC's length-prefixed protobuf messages to frames of JSON, and back."""

import struct
from collections.abc import Callable, Iterator
from contextlib import aclosing
from dataclasses import dataclass

from a2atap.http import trailers
from a2atap.http.content_encoding import MOST_INFLATED
from a2atap.http.framing import plain_body
from a2atap.model.response_stream import Response, ResponseHead, ResponsePart, ResponseStream
from a2atap.model.traffic import EndReason, Frame, FrameKind, Headers, header
from a2atap.protocol.grpc import status
from a2atap.protocol.grpc.methods import Method, says_grpc
from a2atap.protocol.grpc.protos import Codec
from a2atap.util import jsontext
from a2atap.util.limits import BODY_BYTES
from a2atap.util.values import get_in

_PREFIX = struct.Struct(">BI")
_UNPARSABLE = b"\x0a\xff\xff\xff"  # a field whose length never ends


def prefixed(message: bytes) -> bytes:
    return _PREFIX.pack(0, len(message)) + message


def first_message_size(body: bytearray) -> int:
    """Returns the size of the message that `body` begins with, including its prefix."""
    return _PREFIX.size + int(_PREFIX.unpack_from(body)[1])


class MessageSplitter:
    """Splits a gRPC body into decompressed messages. Yields None for one that is too large or can't be read."""

    def __init__(self, headers: Headers, limit: int = BODY_BYTES) -> None:
        self._encoding = (("content-encoding", header(headers, "grpc-encoding") or "unnamed"),)
        self._limit = limit
        self._buffer = bytearray()
        self._to_skip = 0
        self.latest = b""
        """The message that was yielded last, as it came: with its prefix, and not decompressed."""

    @property
    def is_inside_a_message(self) -> bool:
        return bool(self._buffer)

    def feed(self, data: bytes) -> Iterator[bytes | None]:
        self._buffer += data
        inflated = 0
        while True:
            skipped = min(self._to_skip, len(self._buffer))
            del self._buffer[:skipped]
            self._to_skip -= skipped
            if len(self._buffer) < _PREFIX.size:
                return
            flag, length = _PREFIX.unpack_from(self._buffer)
            end = _PREFIX.size + length
            if length > self._limit or flag > 1:
                self._to_skip = end
                yield None
            elif len(self._buffer) >= end:
                self.latest = bytes(self._buffer[:end])
                message = self.latest[_PREFIX.size :]
                del self._buffer[:end]
                if not flag:
                    yield message
                elif inflated > MOST_INFLATED:
                    yield None
                else:
                    plain, is_truncated = plain_body(self._encoding, message)
                    inflated += len(plain)
                    yield None if is_truncated else plain
            else:
                return


def _as_json(codec: Codec, message: bytes | None) -> bytes | None:
    try:
        return None if message is None else jsontext.dump(codec.to_json(message)).encode()
    except ValueError:
        return None


def request_as_json(method: Method, headers: Headers, body: bytes) -> bytes | None:
    """Returns a gRPC request as JSON, or None unless its body is exactly one readable message."""
    splitter = MessageSplitter(headers)
    messages = list(splitter.feed(body))
    is_one = len(messages) == 1 and not splitter.is_inside_a_message
    return _as_json(Codec(method, is_request=True), messages[0]) if is_one else None


def with_urls(codec: Codec, headers: Headers, body: bytes, change: Callable[[str], str]) -> bytes:
    """Returns a unary body with `change` applied to its URLs. A body that can't be read is returned as it is."""
    match list(MessageSplitter(headers).feed(body)):
        case [bytes(message)] if _as_json(codec, message) is not None:
            changed = codec.with_urls(message, change)
            return body if changed == codec.with_urls(message, lambda url: url) else prefixed(changed)
    return body


@dataclass(frozen=True, slots=True)
class _MessageFrame(Frame):
    """A frame that also keeps its bytes on the wire, whose unknown fields the JSON lacks."""

    decoded_as: bytes = b""
    wire: bytes = b""


class Deframer:
    """The gRPC counterpart of `Framer`: makes a frame of JSON from each message of a reply.

    A message that can't be decoded can't be redacted, so it becomes an empty, truncated frame.
    """

    def __init__(self, method: Method, headers: Headers, *, for_resending: bool = False) -> None:
        """With `for_resending`, a frame that nothing changes is encoded again as the peer's own bytes."""
        self._for_resending = for_resending
        self._codec = Codec(method, is_request=False)
        self._splitter = MessageSplitter(headers)
        # An immediate error comes in the head, with no trailers after it.
        self._trailers = status.only_status(headers)
        self._is_from_the_wire = self._is_trailers_only = bool(self._trailers)
        self._has_data = False
        self._last_arrival = 0.0

    def feed(self, data: bytes, at: float) -> list[Frame]:
        self._last_arrival = at
        if data:
            self._is_from_the_wire = self._has_data = True
        return [self._frame(message, at) for message in self._splitter.feed(data)]

    def _frame(self, message: bytes | None, at: float) -> Frame:
        document = _as_json(self._codec, message)
        if message is None or document is None:
            return Frame(at, b"", FrameKind.TRUNCATED)
        if self._for_resending:
            return _MessageFrame(at, document, FrameKind.MESSAGE, document, self._splitter.latest)
        return Frame(at, document, FrameKind.MESSAGE)

    def reframe(self, frame: Frame) -> list[Frame]:
        if frame.form is FrameKind.BODY:
            return self.feed(frame.data, frame.at)
        if frame.form is not FrameKind.TRAILERS:
            return [frame]
        self._last_arrival, self._trailers = frame.at, trailers.read(frame)
        self._is_from_the_wire |= status.has_status(self._trailers)
        return []

    def close(self, *, complete: bool = True) -> list[Frame]:
        at = self._last_arrival
        frames = [Frame(at, b"", FrameKind.TRUNCATED)] if self._splitter.is_inside_a_message else []
        error = status.error_in(self._trailers) if complete and self._is_from_the_wire else None
        if error:
            frames.append(Frame(at, jsontext.dump({"error": error}).encode(), FrameKind.MESSAGE))
        # An error with no message before it is taken for Trailers-Only, unless a frame of trailers follows it.
        head_came_alone = error and not (self._has_data or self._is_trailers_only)
        if (others := status.without_status(self._trailers)) or head_came_alone:
            frames.append(trailers.as_frame(others, at))
        return frames


def enframed(method: Method, response: Response) -> Response:
    """Encodes a reply that the tap gives as gRPC messages and trailers. Frames of raw bytes pass unchanged."""
    enframe = _Enframer(method)

    async def enframe_stream(stream: ResponseStream) -> ResponseStream:
        async with aclosing(stream):
            async for part in stream:
                for framed in enframe(part):
                    yield framed

    if isinstance(response, list):
        return [framed for part in response for framed in enframe(part)]
    return enframe_stream(response)


class _Enframer:
    """Converts the parts of one reply, in order, from JSON to gRPC."""

    def __init__(self, method: Method) -> None:
        self._codec = Codec(method, is_request=False)
        self._is_grpc = False
        self._trailers: Headers = ()
        self._held_head: ResponseHead | None = None
        """The head of a Trailers-Only reply, which waits for the status."""

    def __call__(self, part: ResponsePart) -> list[ResponsePart]:
        if isinstance(part, ResponseHead):
            return self._begin(part)
        if not self._is_grpc:
            return [part]
        if part is EndReason.OK:
            return [self._ending(), part]
        if isinstance(part, EndReason) or part.form is FrameKind.BODY:
            return self._with_held_head([part])
        if part.form is FrameKind.TRAILERS:
            self._trailers += trailers.read(part)
            return []
        return [] if status.has_status(self._trailers) else self._message(part)

    def _begin(self, head: ResponseHead) -> list[ResponsePart]:
        self._is_grpc = says_grpc(head.headers)
        self._trailers = status.only_status(head.headers)
        without_status = ResponseHead(head.status, status.without_status(head.headers))
        if self._is_grpc and (head.is_trailers_only or self._trailers):
            self._held_head = without_status
            return []
        return [without_status]

    def _ending(self) -> ResponsePart:
        last = self._trailers if status.has_status(self._trailers) else self._trailers + status.OK
        if head := self._held_head:
            return ResponseHead(head.status, head.headers + last, is_trailers_only=True)
        return trailers.as_frame(last, 0)

    def _with_held_head(self, parts: list[ResponsePart]) -> list[ResponsePart]:
        head, self._held_head = self._held_head, None
        return [head, *parts] if head else parts

    def _message(self, frame: Frame) -> list[ResponsePart]:
        if isinstance(frame, _MessageFrame) and frame.data == frame.decoded_as:
            return self._with_held_head([Frame(frame.at, frame.wire)])
        try:
            document = jsontext.parse(frame.data)
            if (error := get_in(document, "error")) is not None:
                self._trailers += status.trailers_of(error)
                return []
            message = self._codec.from_json(document)
        except ValueError:
            message = _UNPARSABLE
        return self._with_held_head([Frame(frame.at, prefixed(message))])
