"""A response as a stream of parts: a head, then frames, then the reason why it ended."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass

from a2atap.model.traffic import EndReason, Frame, Headers, header

# These describe how a body travelled, and are no longer true of it once it has been decompressed or changed.
_FRAMING = ("content-length", "transfer-encoding", "content-encoding", "connection", "keep-alive", "trailer")


@dataclass(frozen=True, slots=True)
class ResponseHead:
    status: int
    headers: Headers
    is_trailers_only: bool = False
    """For gRPC: the peer sent no headers ahead of its status, so these go out with the status. Only then may a client
    retry the call."""
    not_modified_if: Headers = ()
    """For a replay: the conditional headers of the recorded request, if the peer answered it with 304."""
    http_version: str | None = None
    """Set only if the response came over a connection."""


type ResponsePart = ResponseHead | Frame | EndReason
type ResponseStream = AsyncGenerator[ResponsePart]
type Response = list[ResponsePart] | ResponseStream
"""A list is a complete response that can be sent at once."""


def without_framing(headers: Headers) -> Headers:
    return tuple([pair for pair in headers if pair[0].lower() not in _FRAMING])


def replayable_headers(headers: Headers, verb: str) -> Headers:
    """Returns a response's headers without framing. After HEAD, Content-Length frames nothing: it is the answer."""
    keeps_length = verb == "HEAD" and not header(headers, "content-encoding")
    length = header(headers, "content-length") if keeps_length else ""
    return without_framing(headers) + ((("Content-Length", length),) if length else ())


async def _each(parts: list[ResponsePart]) -> ResponseStream:
    for part in parts:
        yield part


def as_stream(response: Response) -> ResponseStream:
    return _each(response) if isinstance(response, list) else response
