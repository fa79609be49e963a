"""From the raw bytes of one exchange, as they come, to redacted frames."""

from collections.abc import Container
from dataclasses import replace

from a2atap.model.traffic import Ended, Exchange, Frame, Headers, Reply, Request
from a2atap.wire import operations as op
from a2atap.wire.framing import Framer
from a2atap.wire.redaction.redactor import Redactor, Sieve
from a2atap.wire.requests import decode_request


class Capture:
    """Fills in `exchange`, but for the reply's frames: those are returned, so that a long stream piles up nowhere."""

    def __init__(self, redactor: Redactor, peer: str, at: float, request: Request, tenants: Container[str]) -> None:
        self._redactor = redactor
        self.exchange = Exchange(peer, at, redactor.request(request))
        self.invocation = decode_request(self.exchange.request, tenants)
        self._reading: tuple[Framer, Sieve] | None = None

    @property
    def deadline(self) -> float | None:
        """When `flush` is due, if frames are being held."""
        return self._reading[1].deadline if self._reading else None

    def head(self, at: float, status: int, headers: Headers) -> None:
        self.exchange.reply = Reply(at, status, self._redactor.headers(headers))
        self._reading = self._framer(headers), Sieve(self._redactor, self.invocation, status)

    def data(self, at: float, chunk: bytes) -> list[Frame]:
        if not self._reading:
            return []
        framer, sieve = self._reading
        return [passed for frame in framer.feed(chunk, at) for passed in sieve.feed(frame)]

    def original(self, reply: Reply) -> None:
        """Keeps what the peer sent, where the client gets something else. Its frames are chunks, as they came."""
        framer = self._framer(reply.headers)
        frames = [frame for chunk in reply.frames for frame in framer.feed(chunk.data, chunk.at)] + framer.close()
        self.exchange.original = self._redactor.reply(self.invocation, replace(reply, frames=frames))

    def flush(self) -> list[Frame]:
        return self._reading[1].flush() if self._reading else []

    def end(self, at: float, ended: Ended, reason: str | None) -> list[Frame]:
        self.exchange.ended, self.exchange.ended_at = ended, at
        self.exchange.reason = reason and self._redactor.vault.mask(reason)
        if not self._reading:
            return []
        (framer, sieve), self._reading = self._reading, None
        frames = [passed for frame in framer.close(complete=ended is Ended.OK) for passed in sieve.feed(frame)]
        return frames + sieve.flush()

    def _framer(self, headers: Headers) -> Framer:
        return Framer(headers, stream_expected=self.invocation.method in op.STREAMS)
