"""Splits an HTTP body into frames as it arrives."""

from a2atap.http import sse
from a2atap.http.content_encoding import MOST_INFLATED, Inflater, Unreadable
from a2atap.http.splitters import Splitter
from a2atap.model.traffic import Frame, FrameKind, Headers, header
from a2atap.util.limits import BODY_BYTES

_SSE_OPENINGS = (b"data:", b"event:", b"id:", b"retry:", b":")
_SNIFFED_BYTES = 32
_FRAME_OVERHEAD = 1024  # in bytes, so that a flood of empty events counts too


def says_event_stream(headers: Headers) -> bool:
    return header(headers, "content-type").lower().lstrip().startswith("text/event-stream")


class Framer:
    """Makes one frame of an ordinary body, or one of each block of an event stream.

    Peers mislabel both, so where a stream is possible, the first bytes decide rather than the content type.
    A `splitter` is for a stream in another format, and cuts the body whatever it starts with.
    """

    def __init__(
        self,
        headers: Headers,
        *,
        stream_expected: bool = False,
        limit: int = BODY_BYTES,
        splitter: Splitter | None = None,
    ) -> None:
        self._inflater = Inflater(header(headers, "content-encoding"))
        self._labelled_stream = says_event_stream(headers)
        self._undecided = splitter is None and (stream_expected or self._labelled_stream)
        self._limit = limit
        self._splitter: sse.EventSplitter | Splitter | None = splitter
        self._body = bytearray()
        self._gave_up = False
        self._last_arrival = 0.0

    def feed(self, data: bytes, at: float) -> list[Frame]:
        frames: list[Frame] = []
        if self._gave_up or not data:
            return frames
        self._last_arrival, inflated = at, 0
        try:
            for piece in self._inflater.feed(data):
                if inflated and inflated + len(frames) * _FRAME_OVERHEAD > MOST_INFLATED:
                    return [*frames, self._give_up(b"")]
                inflated += len(piece)
                frames += self._append(piece)
                if len(self._body) > self._limit:
                    return [self._give_up(bytes(self._body[: self._limit]))]
        except Unreadable:
            # What can't be read can't be redacted, so none of it is kept.
            frames.append(self._give_up(bytes(self._body)))
        return frames

    def reframe(self, frame: Frame) -> list[Frame]:
        """Like `feed`, for a chunk that is wrapped in a frame. Trailers are ignored."""
        return [] if frame.form is FrameKind.TRAILERS else self.feed(frame.data, frame.at)

    def close(self, *, complete: bool = True) -> list[Frame]:
        if self._gave_up:
            return []
        frames = self._switch_to_stream() if self._undecided and self._labelled_stream else []
        if isinstance(self._splitter, Splitter):
            return [Frame(self._last_arrival, *rest) for rest in self._splitter.close(complete=complete)]
        if self._splitter:
            return frames + [Frame(self._last_arrival, *block) for block in self._splitter.close()]
        if not self._body:
            return []
        return [Frame(self._last_arrival, bytes(self._body), FrameKind.BODY if complete else FrameKind.TRUNCATED)]

    def _append(self, piece: bytes) -> list[Frame]:
        if self._splitter:
            return [Frame(self._last_arrival, *block) for block in self._splitter.feed(piece)]
        self._body += piece
        if self._undecided and (is_stream := self._sniff()) is not None:
            self._undecided = False
            if is_stream:
                return self._switch_to_stream()
        return []

    def _sniff(self) -> bool | None:
        """Whether this is an event stream. None until enough has come to tell."""
        head = bytes(self._body[:_SNIFFED_BYTES])
        opening = head.removeprefix(sse.BOM).lstrip()
        if opening.startswith(_SSE_OPENINGS):
            return True
        if opening.startswith(b"{"):
            return False
        may_become_stream = sse.BOM.startswith(head) or any(field.startswith(opening) for field in _SSE_OPENINGS)
        return None if may_become_stream and len(head) < _SNIFFED_BYTES else self._labelled_stream

    def _switch_to_stream(self) -> list[Frame]:
        self._splitter = sse.EventSplitter(self._limit)
        so_far, self._body = bytes(self._body), bytearray()
        return self._append(so_far)

    def _give_up(self, kept: bytes) -> Frame:
        self._gave_up, self._body = True, bytearray()
        return Frame(self._last_arrival, kept, FrameKind.TRUNCATED)


def plain_body(headers: Headers, data: bytes) -> tuple[bytes, bool]:
    """Returns a whole body, decompressed, and whether it was truncated because it was too large or unreadable."""
    encoding = header(headers, "content-encoding")
    if not encoding:
        return data[:BODY_BYTES], len(data) > BODY_BYTES
    framer = Framer((("content-encoding", encoding),))
    frames = framer.feed(data, 0) + framer.close()
    return (frames[0].data, frames[0].form is FrameKind.TRUNCATED) if frames else (b"", False)


def payload_of(frame: Frame) -> bytes | None:
    """The bytes that a client would try to decode. None for a frame that is not an event."""
    if frame.form is FrameKind.SSE:
        return sse.data_of(frame.data) or None  # the SDKs skip empty data, which some servers send as a keep-alive
    return None if frame.form in (FrameKind.UNFINISHED, FrameKind.TRAILERS) else frame.data
