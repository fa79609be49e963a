"""Sends one of a2atap's own requests, and streams its response."""

import asyncio
import ssl
from collections.abc import Callable
from contextlib import aclosing, closing

import h2.config
import h2.connection
import h2.events
import h2.exceptions
import httpx

from a2atap.http import trailers
from a2atap.model.response_stream import ResponseHead, ResponseStream
from a2atap.model.traffic import EndReason, Frame, Headers, Request
from a2atap.util.urls import Origin, target_of

type OnError = Callable[[Exception], None]
"""Called with the exception that ended a call."""


def is_certificate_error(error: BaseException | None) -> bool:
    """Return whether a failed check of a TLS certificate caused `error`. httpx wraps that in errors of its own."""
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


def _decoded(pairs: list[tuple[bytes, bytes]]) -> Headers:
    return tuple((name.decode("latin-1"), value.decode("utf-8", "surrogateescape")) for name, value in pairs)


def _encoded(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name.encode(), value.encode("utf-8", "surrogateescape")) for name, value in headers]


async def over_http(client: httpx.AsyncClient, request: Request, on_error: OnError) -> ResponseStream:
    """Send `request` with httpx. It is not built by `client`, which would add the cookies of earlier replies."""
    try:
        sent = httpx.Request(request.verb, request.url, headers=_encoded(request.headers), content=request.body)
        async with aclosing(await client.send(sent, stream=True)) as response:
            yield ResponseHead(response.status_code, _decoded(response.headers.raw), http_version=response.http_version)
            async for chunk in response.aiter_raw():
                yield Frame(0, chunk)
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, ssl.SSLError) as error:
        on_error(error)
        yield (
            EndReason.PEER_CLOSED
            if isinstance(error, httpx.ReadError | httpx.WriteError | httpx.RemoteProtocolError)
            else EndReason.UNREACHABLE
        )
    else:
        yield EndReason.OK


async def over_http2(tls: ssl.SSLContext, request: Request, body: bytes, on_error: OnError) -> ResponseStream:
    """Send a gRPC request on a new HTTP/2 connection."""
    # httpx can't do this: gRPC's status comes in trailers, and httpcore drops h2's TrailersReceived event.
    origin = Origin.of(request.url)
    assert origin
    tls.set_alpn_protocols(["h2"])  # httpx sets its own before each connection
    try:
        reader, writer = await asyncio.open_connection(*origin[1:], ssl=tls if origin.scheme == "https" else None)
    except (OSError, UnicodeError) as error:
        on_error(error)
        yield EndReason.UNREACHABLE
        return
    connection = h2.connection.H2Connection(h2.config.H2Configuration(client_side=True))
    connection.initiate_connection()
    pseudo = (
        (":method", "POST"),
        (":scheme", origin.scheme),
        (":authority", origin.authority),
        (":path", target_of(request.url)),
    )
    with closing(writer):
        try:
            connection.send_headers(1, _encoded((*pseudo, *request.headers)))
            while True:
                while body and (
                    size := min(connection.local_flow_control_window(1), connection.max_outbound_frame_size)
                ):
                    connection.send_data(1, body[:size], end_stream=len(body) <= size)
                    body = body[size:]
                writer.write(connection.data_to_send())
                if not (data := await reader.read(2**16)):
                    raise ConnectionError("the connection was closed")
                for event in connection.receive_data(data):
                    if isinstance(event, h2.events.ResponseReceived):
                        status, *headers = _decoded(list(event.headers))
                        yield ResponseHead(int(status[1]), tuple(headers), http_version="HTTP/2")
                    elif isinstance(event, h2.events.DataReceived):
                        connection.acknowledge_received_data(event.flow_controlled_length, 1)
                        yield Frame(0, event.data)
                    elif isinstance(event, h2.events.TrailersReceived):
                        yield trailers.as_frame(_decoded(list(event.headers)), 0)
                    elif isinstance(event, h2.events.StreamEnded):
                        yield EndReason.OK
                        return
                    elif isinstance(event, h2.events.StreamReset):
                        raise ConnectionError("the stream was reset")
        except (OSError, ValueError, h2.exceptions.H2Error) as error:
            on_error(error)
            yield EndReason.PEER_CLOSED
