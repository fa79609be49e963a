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
        """Returns the response parts that the client gets, and the name of the rule that acted."""
        request = request_of(step)
        self.rewriter.canaries.inspect("peer", request)
        interception = self.rewriter.intercept("peer", request, decode_request(request), "http://tap")
        response = interception.respond(lambda: self._peer(step)) if interception else self._peer(step)
        return [part async for part in as_stream(response)], interception and interception.rule

    def delivered(self, step):
        """Returns the step with the reply that the client got, and the name of the rule that acted."""
        parts, rule = self.run(self.exchange(step))
        return replace(step, status=parts[0].status, chunks=[part.data for part in parts[1:-1]]), rule

    def results(self, step):
        """Returns the result of each event in the reply, or its code if it is an error."""
        parts, _ = self.run(self.exchange(step))
        return [each["error"]["code"] if "error" in each else each["result"] for each in documents(parts)]

    def gists(self, *steps):
        """Returns the gist of the reply to each step, which must be a unary call about a task."""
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
