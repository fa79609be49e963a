"""Turns the raw bytes of one exchange into redacted frames as they arrive."""

from collections.abc import Container
from dataclasses import replace

from a2atap.http.framing import Framer
from a2atap.model.response_stream import ResponseHead
from a2atap.model.traffic import CallKind, EndReason, Exchange, Frame, FrameKind, Headers, RecordedResponse, Request
from a2atap.protocol.decode.framers import ResponseDecoder
from a2atap.protocol.decode.requests import decode_request
from a2atap.protocol.grpc.status import has_status
from a2atap.protocol.models.framing import framer_for_model
from a2atap.redaction.captured.replies import CapturedReplyRedactor
from a2atap.redaction.redactor import Redactor, StreamRedactor


class _CapturedDecoder:
    """Cuts the reply of a model, MCP or HTTP call into frames."""

    def __init__(self, framer: Framer) -> None:
        self._framer = framer

    def frames(self, part: Frame | EndReason) -> list[Frame]:
        if isinstance(part, EndReason):
            return self._framer.close(complete=part is EndReason.OK)
        return self._framer.reframe(part)


type _Decoder = ResponseDecoder | _CapturedDecoder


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
        redacted = redactor.request(request, kind)
        self.exchange = Exchange(peer, at, redacted, kind=kind)
        self.a2a_request = decode_request(redacted if kind is CallKind.A2A else replace(redacted, body=b""), tenants)
        """The decoded request. Read it only if `kind` is A2A."""
        self._sent = request
        """The request with its secrets, which an error may quote."""
        self._reading: tuple[_Decoder, StreamRedactor | CapturedReplyRedactor] | None = None

    @property
    def deadline(self) -> float | None:
        """When `flush` is due, if frames are being held."""
        return self._reading[1].deadline if self._reading else None

    def head(self, at: float, status: int, headers: Headers) -> None:
        redactor, kind = self._redactor, self.exchange.kind
        self.exchange.reply = reply = RecordedResponse(at, status, redactor.headers(headers, kind))
        decoder = self._decoder(at, status, headers)
        if kind is CallKind.A2A:
            self._reading = decoder, StreamRedactor(redactor, self.a2a_request, status)
        else:
            self._reading = decoder, redactor.captured_reply(kind, self._sent, reply)

    def data(self, chunk: Frame) -> list[Frame]:
        """Takes a chunk of raw bytes, the trailers or a truncated rest. Returns the redacted frames that are ready."""
        if not self._reading:
            return []
        decoder, stream = self._reading
        frames = [chunk] if chunk.form is FrameKind.TRUNCATED else decoder.frames(chunk)
        return [redacted for frame in frames for redacted in stream.feed(frame)]

    def original(self, reply: RecordedResponse) -> None:
        """Keeps the peer's own reply when the client got a different one. The frames of `reply` are raw chunks."""
        decoder = self._decoder(reply.at, reply.status, reply.headers)
        is_complete = not self.a2a_request.grpc or _has_grpc_status(reply)
        frames = [frame for chunk in reply.frames for frame in decoder.frames(chunk)]
        frames += decoder.frames(EndReason.OK if is_complete else EndReason.PEER_CLOSED)
        reply, kind = replace(reply, frames=frames), self.exchange.kind
        if kind is CallKind.A2A:
            self.exchange.original = self._redactor.reply(self.a2a_request, reply)
        else:
            self.exchange.original = self._redactor.whole_captured_reply(kind, self._sent, reply)

    def flush(self) -> list[Frame]:
        """Returns the held frames that are to be stored once `deadline` has passed."""
        return self._reading[1].release() if self._reading else []

    def end(self, at: float, ended: EndReason, reason: str | None) -> list[Frame]:
        self.exchange.ended, self.exchange.ended_at = ended, at
        self.exchange.reason = reason and self._redactor.text(reason)
        if not self._reading:
            return []
        (decoder, stream), self._reading = self._reading, None
        frames = [redacted for frame in decoder.frames(ended) for redacted in stream.feed(frame)]
        return frames + stream.flush()

    def _decoder(self, at: float, status: int, headers: Headers) -> _Decoder:
        """Returns a decoder that has read a reply's head. It only makes frames: events are decoded once redacted."""
        if self.exchange.kind is CallKind.MODEL:
            return _CapturedDecoder(framer_for_model(self._sent, headers))
        if self.exchange.kind is not CallKind.A2A:
            return _CapturedDecoder(Framer(headers, stream_expected=self.exchange.kind is CallKind.MCP))
        decoder = ResponseDecoder(self.a2a_request)
        decoder.frames(ResponseHead(status, headers))
        decoder.frames(Frame(at, b""))  # timestamps an error that is in the head
        return decoder


def _has_grpc_status(reply: RecordedResponse) -> bool:
    """Whether a gRPC reply reached its status. A rewrite may stop reading earlier, which is not the peer's fault."""
    return has_status(reply.headers) or any(frame.form is FrameKind.TRAILERS for frame in reply.frames)
