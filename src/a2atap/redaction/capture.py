"""Turns the raw bytes of one exchange into redacted frames as they arrive."""

from collections.abc import Container
from dataclasses import replace

from a2atap.model.response_stream import ResponseHead
from a2atap.model.traffic import CallKind, EndReason, Exchange, Frame, FrameKind, Headers, RecordedResponse, Request
from a2atap.protocol.decode.framers import ResponseDecoder
from a2atap.protocol.decode.requests import decode_request
from a2atap.protocol.grpc.status import has_status
from a2atap.redaction.redactor import Redactor, StreamRedactor


class Capture:
    """Builds a redacted `exchange`. The reply's frames are returned, not kept, so a long stream doesn't fill memory."""

    def __init__(
        self,
        redactor: Redactor,
        peer: str,
        at: float,
        request: Request,
        tenants: Container[str],
        kind: CallKind = CallKind.A2A,
    ) -> None:
        self._redactor = redactor
        self.exchange = Exchange(peer, at, redactor.request(request, kind), kind=kind)
        self.a2a_request = decode_request(self.exchange.request, tenants)
        """The decoded request. Read it only if `kind` is A2A."""
        self._reading: tuple[ResponseDecoder, StreamRedactor] | None = None

    @property
    def deadline(self) -> float | None:
        """When `flush` is due, if frames are being held."""
        return self._reading[1].deadline if self._reading else None

    def head(self, at: float, status: int, headers: Headers) -> None:
        self.exchange.reply = RecordedResponse(at, status, self._redactor.headers(headers))
        self._reading = self._decoder(at, status, headers), StreamRedactor(self._redactor, self.a2a_request, status)

    def data(self, chunk: Frame) -> list[Frame]:
        """Takes a chunk of raw bytes, or the trailers, and returns the redacted frames that are ready to store."""
        if not self._reading:
            return []
        decoder, stream = self._reading
        return [redacted for frame in decoder.frames(chunk) for redacted in stream.feed(frame)]

    def original(self, reply: RecordedResponse) -> None:
        """Keeps the peer's own reply when the client got a different one. The frames of `reply` are raw chunks."""
        decoder = self._decoder(reply.at, reply.status, reply.headers)
        is_complete = not self.a2a_request.grpc or _has_grpc_status(reply)
        frames = [frame for chunk in reply.frames for frame in decoder.frames(chunk)]
        frames += decoder.frames(EndReason.OK if is_complete else EndReason.PEER_CLOSED)
        self.exchange.original = self._redactor.reply(self.a2a_request, replace(reply, frames=frames))

    def flush(self) -> list[Frame]:
        return self._reading[1].flush() if self._reading else []

    def end(self, at: float, ended: EndReason, reason: str | None) -> list[Frame]:
        self.exchange.ended, self.exchange.ended_at = ended, at
        self.exchange.reason = reason and self._redactor.text(reason)
        if not self._reading:
            return []
        (decoder, stream), self._reading = self._reading, None
        frames = [redacted for frame in decoder.frames(ended) for redacted in stream.feed(frame)]
        return frames + stream.flush()

    def _decoder(self, at: float, status: int, headers: Headers) -> ResponseDecoder:
        """Returns a decoder that has read a reply's head. It only makes frames: events are decoded once redacted."""
        decoder = ResponseDecoder(self.a2a_request)
        decoder.frames(ResponseHead(status, headers))
        decoder.frames(Frame(at, b""))  # timestamps an error that is in the head
        return decoder


def _has_grpc_status(reply: RecordedResponse) -> bool:
    """Whether a gRPC reply reached its status. A rewrite may stop reading earlier, which is not the peer's fault."""
    return has_status(reply.headers) or any(frame.form is FrameKind.TRAILERS for frame in reply.frames)
