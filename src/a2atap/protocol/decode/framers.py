"""Cuts a response into frames as its parts arrive, and decodes the event in each."""

from a2atap.http.framing import Framer
from a2atap.model.response_stream import ResponseHead, ResponsePart
from a2atap.model.traffic import EndReason, Frame, Headers
from a2atap.protocol import operations as op
from a2atap.protocol.decode.replies import Event, decode_event
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.grpc.framing import Deframer
from a2atap.protocol.grpc.methods import says_grpc
from a2atap.util import jsontext
from a2atap.util.values import Json


class ResponseDecoder:
    """Reads the response to one request, in any binding.

    `feed` takes the parts as they came over the wire. Its two halves, `frames` and `event_of`, serve a reader that
    needs no events, or that changes the frames before they are decoded.
    """

    def __init__(self, request: A2ARequest, *, for_resending: bool = False) -> None:
        """With `for_resending`, a gRPC message that nothing changes is encoded again as the peer's own bytes."""
        self._request, self._for_resending = request, for_resending
        self._framer: Framer | Deframer | None = None
        self._status = 0
        self._latest: tuple[Frame, Event | None] | None = None

    def feed(self, part: ResponsePart) -> list[tuple[Frame, Event | None]]:
        """Returns the frames that `part` completes, each with its event, or with None if it holds no event."""
        return [(frame, self.event_of(frame)) for frame in self.frames(part)]

    def frames(self, part: ResponsePart) -> list[Frame]:
        """Returns the decompressed frames that `part` completes: each is a whole event or a whole body."""
        if isinstance(part, ResponseHead):
            self._status, self._framer = part.status, self._framer_for(part.headers)
            return []
        if isinstance(part, EndReason):
            return self._framer.close(complete=part is EndReason.OK) if self._framer else []
        self._framer = self._framer or self._framer_for(())
        return self._framer.reframe(part)

    def event_of(self, part: ResponsePart) -> Event | None:
        """Returns the event in one part of a response that is already in frames, or None if it holds no event.

        A frame that passes through a chain of readers unchanged is decoded once. They share its event, and so must not
        change it.
        """
        if isinstance(part, ResponseHead):
            self._status, self._latest = part.status, None
        if not isinstance(part, Frame):
            return None
        if self._latest is None or self._latest[0] is not part:
            self._latest = part, decode_event(self._request, self._status, part)
        return self._latest[1]

    def _framer_for(self, headers: Headers) -> Framer | Deframer:
        if self._request.grpc and says_grpc(headers):  # a gateway may answer a gRPC call in plain HTTP
            return Deframer(self._request.grpc, headers, for_resending=self._for_resending)
        return Framer(headers, stream_expected=self._request.method in op.STREAMS)


def sole_document(request: A2ARequest, headers: Headers, body: bytes) -> tuple[str, Json]:
    """The JSON of a whole unary reply, as text and parsed. Raises ValueError if it has none."""
    decoder = ResponseDecoder(request)
    decoder.frames(ResponseHead(200, headers))
    frames = decoder.frames(Frame(0, body)) or decoder.frames(EndReason.OK)
    text = frames[0].data.decode("utf-8", "surrogateescape") if frames else ""
    return text, jsontext.parse(text)
