"""Runs rewrite rules without sockets."""

import asyncio
from dataclasses import replace

from a2atap.model.response_stream import ResponseHead, as_stream
from a2atap.model.traffic import EndReason, Frame
from a2atap.protocol.decode.requests import decode_request
from a2atap.rewrite.rewriter import Rewriter
from support.replaying import documents, gist, request_of


class Line:
    """A rewriter between a client and a peer, with no socket. A step's chunk may be an asyncio.Event to wait for."""

    def __init__(self, runner, rules, **secrets):
        self.warnings, self.reached_the_peer = [], []
        self.rewriter = Rewriter(["peer"], self.warnings.append, **secrets)
        self.rewriter.add(*map(self.rewriter.reader.parse, rules))
        self.run = lambda work: runner.run(asyncio.wait_for(work, 10))

    async def exchange(self, step):
        """The beats that the client gets, and the rule that is named for them."""
        request = request_of(step)
        self.rewriter.canaries.inspect("peer", request)
        interception = self.rewriter.intercept("peer", request, decode_request(request), "http://tap")
        response = interception.respond(lambda: self._peer(step)) if interception else self._peer(step)
        return [part async for part in as_stream(response)], interception and interception.rule

    def delivered(self, step):
        """The step as the client saw it, and the rule."""
        response_stream, rule = self.run(self.exchange(step))
        return replace(
            step, status=response_stream[0].status, chunks=[part.data for part in response_stream[1:-1]]
        ), rule

    def results(self, step):
        """An error is its code."""
        response_stream, _ = self.run(self.exchange(step))
        return [each["error"]["code"] if "error" in each else each["result"] for each in documents(response_stream)]

    def gists(self, *steps):
        """Of unary calls about a task."""
        found = [self.results(step)[0] for step in steps]
        return [gist(each.get("task", each) if isinstance(each, dict) else each) for each in found]

    async def _peer(self, step):
        self.reached_the_peer.append(step)
        yield ResponseHead(step.status, tuple(step.reply_headers.items()))
        for chunk in step.chunks:
            if isinstance(chunk, asyncio.Event):
                await chunk.wait()
            else:
                yield Frame(0, chunk)
        yield EndReason.OK
