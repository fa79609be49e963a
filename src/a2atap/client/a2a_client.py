"""Makes A2A calls, with limits on their time and size. Redirects are not followed."""

import asyncio
import re
import ssl
import time
from collections.abc import Callable, Iterable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version

import httpx

from a2atap.analysis.task_result import TaskResult
from a2atap.client.transports import is_certificate_error, over_http, over_http2
from a2atap.http.content_encoding import Inflater, Unreadable
from a2atap.model.response_stream import ResponseHead, ResponsePart, ResponseStream, without_framing
from a2atap.model.states import Phase, phase
from a2atap.model.traffic import EndReason, Frame, FrameKind, Headers, Request, header
from a2atap.protocol import operations as op
from a2atap.protocol.decode.framers import ResponseDecoder
from a2atap.protocol.decode.replies import Event
from a2atap.protocol.decode.requests import A2ARequest, decode_request
from a2atap.protocol.encode.requests import overridden
from a2atap.protocol.errors import HTTP_ERROR
from a2atap.protocol.grpc.framing import prefixed
from a2atap.protocol.grpc.protos import Codec
from a2atap.store.write.recorder import CallWriter
from a2atap.util import jsontext
from a2atap.util.errors import BadInput
from a2atap.util.limits import BODY_BYTES
from a2atap.util.text import elapsed, one_line
from a2atap.util.values import Json

RETRY_PAUSE = 0.5
"""Seconds to wait before repeating what got no answer."""

_NO_UPSTREAM = (502, 503, 504)
_MAX_EVENTS = 100_000
_CLOSE_SECONDS = {Phase.TERMINAL: 5.5, Phase.INTERRUPTED: 1.0}
"""Seconds to wait for a stream to close once its task has stopped."""


def parse_headers(words: Iterable[str], called: str = "--header") -> Headers:
    """Parse headers that the user wrote. Raises BadInput, in which they are `called` that."""
    matches = [
        re.fullmatch(r"([\w!#$%&'*+.^`|~-]+):[ \t]*([^\x00-\x1f\x7f]*?)[ \t]*", word, re.ASCII) for word in words
    ]
    if None in matches:  # the error doesn't quote the header, which may hold a secret
        raise BadInput(f"{called} number {matches.index(None) + 1} is not 'NAME: VALUE', on one line.")
    return tuple((match[1], match[2]) for match in matches if match)


@dataclass
class CallResult:
    """The request and reply of one call, not redacted."""

    request: Request
    a2a_request: A2ARequest
    status: int = 0
    headers: Headers = ()
    frames: list[Frame] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    ended: EndReason = EndReason.CLIENT_CLOSED
    reason: str | None = None
    duration: float = 0
    is_untrusted: bool = False
    """True if the call failed because the peer's TLS certificate could not be verified."""
    has_timed_out: bool = False

    def note_error(self, error: Exception) -> None:
        self.reason = str(error) or type(error).__name__
        self.is_untrusted = is_certificate_error(error)

    @property
    def error(self) -> str | None:
        named = next((event.error for event in self.events if event.error), None)
        return named or (HTTP_ERROR if self.status >= 300 else None)

    @property
    def trouble(self) -> str | None:
        """Why the call gave no usable result, or None if it gave one."""
        if self.error == HTTP_ERROR:
            if location := header(self.headers, "location"):
                return f"HTTP {self.status}, a redirect to {one_line(location, 200)}, which is not followed"
            return f"HTTP {self.status}"
        if self.error:
            text = next(event.text for event in self.events if event.error)
            return one_line(f"{self.error}: {text}" if text else self.error, 200)
        if problem := next((event.problem for event in self.events if event.kind == "undecodable"), None):
            return f"a reply that is {problem}"
        if self.ended in (EndReason.PEER_CLOSED, EndReason.UNREACHABLE) or (self.reason and not self.events):
            return one_line(self.reason or self.ended, 200)
        return None if self.events or self.a2a_request.method == op.DELETE_PUSH_CONFIG else "an empty reply"

    @property
    def is_unanswered(self) -> bool:
        """True if the agent said nothing: the call timed out, had no connection, or got a gateway's error."""
        if self.error == "UNAVAILABLE" or (self.error == HTTP_ERROR and self.status in _NO_UPSTREAM):
            return True
        return not self.status or (self.has_timed_out and not (self.events or self.error))

    @property
    def cut_short(self) -> str | None:
        """Why this client stopped reading before the answer was complete, or None if it didn't."""
        has_stopped = phase(self.state) is not Phase.ACTIVE or (self.events and not self.task_id)
        return self.reason if self.ended is EndReason.CLIENT_CLOSED and not has_stopped else None

    @property
    def shortfall(self) -> str | None:
        """Why the reply is not a complete answer to the request, or None if it is one."""
        if why := self.trouble or self.cut_short:
            return why
        method = self.a2a_request.method
        if method in op.SENDS and not any(event.task_id or event.kind == "message" for event in self.events):
            return "a reply with neither a task nor a message"
        is_open = method in op.STREAMS and self.state and phase(self.state) is Phase.ACTIVE
        return f"a stream that ended while the task was {self.state}" if is_open else None

    @property
    def body(self) -> Json:
        return self.events[0].body if self.events else None

    @property
    def task_id(self) -> str | None:
        return next((event.task_id for event in self.events if event.kind != "message" and event.task_id), None)

    @property
    def context_id(self) -> str | None:
        return next((event.context_id for event in self.events if event.context_id), None)

    @property
    def state(self) -> str | None:
        return next((event.state for event in reversed(self.events) if event.state), None)

    @cached_property
    def answer(self) -> TaskResult:
        return TaskResult.of_one_call(self.events)


class _UnreadableReply(Exception):
    """The reply is over a size limit, or can't be decompressed."""


class A2AClient:
    def __init__(
        self, tls: ssl.SSLContext, seconds: float, *, obeys_proxies: bool = True, proxy: str | None = None
    ) -> None:
        self.seconds = seconds
        self._tls = tls
        self._deadlines: dict[asyncio.Timeout, float] = {}
        self._default_headers = (("User-Agent", f"a2atap/{version('a2atap')}"),)
        try:
            # No keep-alive: reusing a connection that the peer has just closed would look like the peer's fault.
            limits = httpx.Limits(max_keepalive_connections=0)
            self._http = httpx.AsyncClient(
                verify=tls, timeout=None, trust_env=obeys_proxies, proxy=proxy, limits=limits
            )
        except (ValueError, ImportError, httpx.InvalidURL):
            raise BadInput("a proxy variable, such as $ALL_PROXY, is not an http or https URL.") from None

    async def aclose(self) -> None:
        await self._http.aclose()

    def postpone_timeouts(self, seconds: float) -> None:
        """Give each call that is in progress more time."""
        for limit in self._deadlines:
            self._deadlines[limit] += seconds
            if not limit.expired():
                limit.reschedule((limit.when() or 0) + seconds)

    async def call(
        self,
        request: Request,
        tenant: str | None = None,
        *,
        call_writer: CallWriter | None = None,
        seconds: float | None = None,
        on_event: Callable[[Event], None] = lambda event: None,
        most_bytes: int = BODY_BYTES,
    ) -> CallResult:
        """Make one call. A timeout or a network error is reported in the result, and not raised."""
        result, began = CallResult(request, decode_request(request, (tenant or "",))), time.monotonic()
        reader = _ReplyReader(result, call_writer, most_bytes)
        limit = asyncio.timeout(seconds or self.seconds)
        self._deadlines[limit] = began + (seconds or self.seconds)
        try:
            async with limit, aclosing(self._send(result)) as parts:
                async for part in parts:
                    for event in reader.feed(part):
                        on_event(event)
                        limit.reschedule(_next_deadline(limit, result, self._deadlines[limit]))
        except TimeoutError:
            result.has_timed_out = True
            result.reason = f"no {'end' if result.events else 'answer'} within {elapsed(time.monotonic() - began)}"
        except _UnreadableReply:
            result.reason = (
                f"a reply of over {most_bytes // 2**20} MiB or {_MAX_EVENTS:,} events, or in an unknown encoding"
            )
        finally:
            del self._deadlines[limit]
            result.duration = time.monotonic() - began
            if call_writer:
                call_writer.end(result.ended, result.reason)
        return result

    def _send(self, result: CallResult) -> ResponseStream:
        request = replace(result.request, headers=overridden(self._default_headers, result.request.headers))
        if (method := result.a2a_request.grpc) is None:
            return over_http(self._http, request, result.note_error)
        message = b""
        with suppress(ValueError):  # an unknown method has no message type, so its message stays empty
            message = Codec(method, is_request=True).from_json(jsontext.parse(request.body))
        return over_http2(self._tls, request, prefixed(message), result.note_error)


def _next_deadline(limit: asyncio.Timeout, result: CallResult, deadline: float) -> float:
    """Return when to stop reading the stream: soon if its task has stopped, and otherwise at `deadline`.

    The stream of a later turn may open with the interrupted state of the turn before, which doesn't count as a stop.
    """
    event, is_first = result.events[-1], len(result.events) == 1
    stopped = Phase.TERMINAL if event.kind == "message" and is_first else phase(event.state)
    if stopped is Phase.TERMINAL or (stopped is Phase.INTERRUPTED and not (is_first and result.a2a_request.task_id)):
        return min(time.monotonic() + _CLOSE_SECONDS[stopped], limit.when() or deadline)
    return deadline if event.state else limit.when() or deadline


class _ReplyReader:
    """Decodes a response into a `CallResult`. The size limit applies to the decompressed bytes."""

    def __init__(self, result: CallResult, call_writer: CallWriter | None, most_bytes: int) -> None:
        self._result, self._call_writer, self._bytes_left = result, call_writer, most_bytes
        self._inflater = Inflater("")
        self._decoder = ResponseDecoder(result.a2a_request)

    def feed(self, part: ResponsePart) -> Iterable[Event]:
        for piece in self._decompressed(part):
            self._record(piece)
            for frame, event in self._decoder.feed(piece):
                self._result.frames.append(frame)
                if event:
                    self._result.events.append(event)
                    yield event

    def _decompressed(self, part: ResponsePart) -> Iterable[ResponsePart]:
        if isinstance(part, ResponseHead):
            self._inflater = Inflater(header(part.headers, "content-encoding"))
            yield replace(part, headers=without_framing(part.headers))
        elif isinstance(part, EndReason):
            yield part
        else:
            try:
                for piece in self._inflater.feed(part.data) if part.form is FrameKind.BODY else (part.data,):
                    self._bytes_left -= len(piece)
                    if self._bytes_left < 0 or len(self._result.frames) > _MAX_EVENTS:
                        raise _UnreadableReply
                    yield replace(part, data=piece)
            except Unreadable:
                raise _UnreadableReply from None

    def _record(self, part: ResponsePart) -> None:
        result, writer = self._result, self._call_writer
        if isinstance(part, ResponseHead):
            result.status, result.headers = part.status, part.headers
            if writer:
                writer.http_versions("HTTP/2" if result.a2a_request.grpc else "HTTP/1.1", part.http_version)
                writer.head(part.status, part.headers)
        elif isinstance(part, EndReason):
            result.ended = part
        elif writer:
            writer.data(part.data, part.form)
