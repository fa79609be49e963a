"""Runs the pipeline in this process, with no server in front of it and a scripted peer behind it."""

import asyncio
import contextlib
import time

from a2atap.http.raw_request import RawRequest
from a2atap.model.response_stream import ResponseHead, as_stream
from a2atap.model.traffic import EndReason, Frame, Peer
from a2atap.pipeline.chain import Pipeline
from a2atap.pipeline.context import Connection
from a2atap.pipeline.options import PipelineOptions
from a2atap.pipeline.results import RunResults
from a2atap.server.listeners import Listeners
from a2atap.util.urls import Origin
from support.recordings import recording
from support.traffic import CUT


class InProcessTap:
    """A forward proxy. `sent` has each request that reached a server."""

    def __init__(self, store, options):
        self.sent, self.warnings, self.results = [], [], RunResults(options)
        peers = [Peer("peer", "http://peer")]
        self.pipeline = Pipeline(self.results, peers, store, Listeners(), self._send, self.warnings.append)

    async def _send(self, call):
        self.sent.append(call.raw)
        yield ResponseHead(self._step.status, tuple(self._step.reply_headers.items()))
        for chunk in self._step.chunks:
            yield EndReason.PEER_CLOSED if chunk is CUT else Frame(0, chunk)
        yield EndReason.OK

    async def handle(self, step, origin="http://peer"):
        """Returns the pipeline's response to the step's request. If a server is asked, it gives the step's reply."""
        self._step = step
        head = RawRequest(step.method, step.path, tuple(step.request_headers.items()))
        connection = Connection("c", ("127.0.0.1", 1), ("127.0.0.1", 2), 0, is_looked_up=True)
        call = self.pipeline.open(head, Origin.of(origin), time.time(), connection)
        return await self.pipeline.handle(call, step.request_bytes)

    def call(self, step, origin="http://peer"):
        """Returns the parts of the response, as a list."""

        async def collect():
            return [part async for part in as_stream(await self.handle(step, origin))]

        return asyncio.run(asyncio.wait_for(collect(), 10))


@contextlib.contextmanager
def in_process_tap(setup=None, **options):
    with recording(**(setup or {})) as session:
        yield InProcessTap(session.recorder, PipelineOptions(**options))


def body_of(parts):
    return b"".join(part.data for part in parts if isinstance(part, Frame))
