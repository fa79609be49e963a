"""Serves the pipeline with the plain server, on listeners whose calls never reach a real peer."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from a2atap.http.raw_request import RawRequest
from a2atap.model.traffic import EndReason
from a2atap.pipeline.chain import Pipeline
from a2atap.pipeline.context import Connection
from a2atap.server.listeners import ProtocolFactory
from a2atap.server.plain.http_server import HttpServerProtocol, Responder
from a2atap.util.urls import GRPC, Origin


def protocol_factory(
    pipeline: Pipeline, fallback: Callable[[Origin | None], asyncio.Protocol], origin: Origin | None
) -> ProtocolFactory:
    """Returns the protocol for the listener of `origin`. `fallback` gives the one for TLS and HTTP/2."""
    if origin is None:
        return partial(fallback, origin)
    app = partial(_serve, pipeline, origin._replace(scheme="http") if origin.scheme == GRPC else origin)
    return partial(HttpServerProtocol, app, partial(fallback, origin))


async def _serve(
    pipeline: Pipeline, origin: Origin, request: RawRequest, connection: Connection, responder: Responder
) -> None:
    try:
        call = pipeline.open(request, origin, time.time(), connection)
    except Exception as error:
        call = pipeline.refusal_after(error, connection.local[1]) or [EndReason.INTERRUPTED]
    if isinstance(call, list):
        await responder.send(call)
        return
    try:
        await responder.send(await pipeline.handle(call, request.body, request.trailers))
    except Exception as error:
        pipeline.refusal_after(error, connection.local[1])  # not sent, since a part of the response may be out
        call.recorder.close(EndReason.INTERRUPTED, "a fault in a2atap")
    finally:
        call.recorder.close(EndReason.CLIENT_CLOSED, "Client disconnected.")
