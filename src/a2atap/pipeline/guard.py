"""The middleware that decides what a bug in a2atap does to a call.

A recording fails open: the call goes to the peer. A replay, a mock, or a policy that is enforced, fails closed.
"""

import logging
from collections.abc import Callable
from contextlib import aclosing

from a2atap.http import responses
from a2atap.model.response_stream import Response, ResponsePart, ResponseStream
from a2atap.model.traffic import EndReason
from a2atap.pipeline.context import CallContext
from a2atap.pipeline.handler import Handler, UpstreamResponse
from a2atap.pipeline.results import RunResults
from a2atap.util.errors import name_fault


class FaultGuard:
    def __init__(self, results: RunResults, upstream: Handler, warn_once: Callable[[str], None]) -> None:
        self._results, self._upstream, self._warn_once = results, upstream, warn_once

    async def __call__(self, call: CallContext, next_handler: Handler) -> Response:
        try:
            response = await next_handler(call)
        except Exception as error:
            if refusal := self.refusal_after(error, call.peer):
                call.recorder.close(EndReason.INTERRUPTED, "a fault in a2atap")
                return refusal
            return await self._upstream(call)
        return response if isinstance(response, list | UpstreamResponse) else self._guarded(call, response)

    def refusal_after(self, error: Exception, peer: str | None) -> list[ResponsePart] | None:
        """Reports a fault. Returns the answer for the client, or None if the call may still go to the peer."""
        options = self._results.options
        if not (options.answers_for(peer) or options.enforces):
            logging.getLogger(__name__).error("pipeline", exc_info=error)
            return None
        from a2atap.replay.matching.misses import Miss

        miss = Miss(peer or "a peer", "a call", f"was refused, through a fault in a2atap: {name_fault(error)}.")
        self._results.misses.append(miss)
        self._warn_once(str(miss))
        return responses.text(500, str(miss))

    async def _guarded(self, call: CallContext, parts: ResponseStream) -> ResponseStream:
        try:
            async with aclosing(parts):
                async for part in parts:
                    yield part
        except Exception as error:
            self.refusal_after(error, call.peer)
            call.recorder.close(EndReason.INTERRUPTED, "a fault in a2atap")
            yield EndReason.INTERRUPTED
