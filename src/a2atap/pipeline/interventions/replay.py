"""The middleware that answers calls from a cassette. `a2atap.replay` explains how they are matched."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from a2atap.http import responses
from a2atap.http.headers import conditions_in
from a2atap.model.response_stream import Response, as_stream
from a2atap.model.traffic import CallKind
from a2atap.pipeline.context import CallContext
from a2atap.pipeline.handler import Handler
from a2atap.pipeline.interventions.mcp_sessions import in_real_session, open_real_session
from a2atap.pipeline.results import RunResults
from a2atap.pipeline.routing import Router, can_be_captured
from a2atap.protocol import operations as op
from a2atap.protocol.call_kinds import miss_response
from a2atap.protocol.encode.replies import ReplyEncoder
from a2atap.protocol.errors import INTERNAL_ERROR, REPLAY_MISS
from a2atap.replay.conditional import answer_conditionally
from a2atap.replay.matching.misses import Miss
from a2atap.replay.mcp.replayer import McpSessionMiss
from a2atap.replay.replayer import Replayer
from a2atap.util.values import string_at
from a2atap.viewmodel.peer_labels import PeerLabels

_ONLY_NOT_MODIFIED = "was recorded only as 304 Not Modified, and this client has not cached that version."
_RECORD_WITHOUT_A_CACHE = "Record the cassette again with the client's HTTP cache empty."


class ReplayMiddleware:
    def __init__(self, router: Router, results: RunResults, warn_once: Callable[[str], None]) -> None:
        self._router, self._results, self._warn_once = router, results, warn_once
        self._options = results.options

    async def __call__(self, call: CallContext, next_handler: Handler) -> Response:
        if call.kind in self._options.live:
            return await self._let_through(call, next_handler)
        if (replayer := self._options.replayer) and call.kind and call.kind in replayer.replayed_kinds:
            return await self._replay_captured(replayer, call.kind, call, next_handler)
        if (owner := self._router.owner_of(call)) is None:
            return await self._handle_other(call, next_handler)
        peer, a2a_request = call.peer if call.a2a_request else owner, call.a2a_request
        if (replayer := self._options.replayer_for(peer)) is None:
            return await next_handler(call)
        answer = _look_up(replayer, peer, call)
        if not isinstance(answer, Miss):
            call.recorder.mark(replayed=True)
            return answer
        if self._options.forwards_misses:
            return await self._forward(answer, replayer, call, next_handler)
        if self._may_be_live_http(call):
            return await self._let_through(call, next_handler)
        self._report(answer)
        message = f"{REPLAY_MISS} {answer.method} {answer.reason}"
        return ReplyEncoder(a2a_request).error(INTERNAL_ERROR, message) if a2a_request else responses.text(502, message)

    async def _replay_captured(
        self, replayer: Replayer, kind: CallKind, call: CallContext, next_handler: Handler
    ) -> Response:
        answer = replayer.answer_captured(kind, call.peer, call.request)
        if not isinstance(answer, Miss):
            call.recorder.mark(replayed=True)
            return answer
        if self._options.forwards_misses and isinstance(answer, McpSessionMiss):
            if answer.session and await open_real_session(answer.session, call, next_handler):
                handler = partial(in_real_session, answer.session, next_handler)
                return await self._forward(answer, replayer, call, handler)
            self._warn_once(f"{answer.method} can't go to {call.peer}, which doesn't know the replayed MCP session.")
            call.recorder.mark(replayed=True)  # or the error would be added to the cassette
        elif self._options.forwards_misses or (self._options.forwards_model_misses and kind is CallKind.MODEL):
            return await self._forward(answer, replayer, call, next_handler)
        self._report(answer)
        return miss_response(kind, call.request, f"{REPLAY_MISS} {answer.method} {answer.reason}")

    async def _forward(self, miss: Miss, replayer: Replayer, call: CallContext, next_handler: Handler) -> Response:
        self._results.forwarded += 1
        self._results.answered_otherwise += 1
        self._warn_once(f"{miss.method} to {miss.peer} is not in the cassette, and goes to the peer.")
        response = await next_handler(call)
        if call.a2a_request and call.a2a_request.method in op.SENDS:
            return replayer.track_task_ids(call.peer, call.a2a_request, as_stream(response))
        return response

    async def _handle_other(self, call: CallContext, next_handler: Handler) -> Response:
        """Handles a proxied request that is for no peer."""
        if self._options.refuses_others_at(call.origin) and not self._may_be_live_http(call):
            self._results.refused += 1
            refusal = f"{self._options.offline_flag}: refused a request to {call.origin}, which is not A2A."
            self._warn_once(refusal)
            return responses.text(502, f"a2atap replay {refusal}")
        return await self._let_through(call, next_handler)

    def _may_be_live_http(self, call: CallContext) -> bool:
        return CallKind.HTTP in self._options.live and call.recorder.is_deferred and can_be_captured(call.raw)

    async def _let_through(self, call: CallContext, next_handler: Handler) -> Response:
        """Passes on a call that is not known to be of a replayed kind. Its response may still show that it is."""
        call.recorder.when_kind_is_known(partial(self._check_kind, call))
        return await next_handler(call)

    def _check_kind(self, call: CallContext, kind: CallKind) -> None:
        replayer = self._options.replayer
        if replayer is None or not (kind is CallKind.A2A or kind in replayer.replayed_kinds):
            return
        if self._options.forwards_misses:
            self._results.forwarded += 1
            self._results.answered_otherwise += 1
        else:
            method = call.a2a_request.method if call.a2a_request and kind is CallKind.A2A else call.raw.method
            self._report(Miss(call.peer, method, f"was let through, and turned out to be {kind.upper()}."))

    def _report(self, miss: Miss) -> None:
        self._results.misses.append(miss)
        cards = (each for replayer in self._options.replayers for each in replayer.cards)
        labels = PeerLabels({peer: name for peer, card in cards if (name := string_at(card, "name"))})
        self._warn_once(str(replace(miss, peer=labels.full(miss.peer))))


def _look_up(replayer: Replayer, peer: str, call: CallContext) -> Response | Miss:
    answer = replayer.answer(peer, call.request, call.a2a_request, call.endpoints.tenants)
    if not (isinstance(answer, list) and call.a2a_request):
        return answer
    needs_body = not conditions_in(call.raw.headers)
    return answer_conditionally(answer, call.request.headers, needs_body=needs_body) or Miss(
        peer, call.a2a_request.method, _ONLY_NOT_MODIFIED, (_RECORD_WITHOUT_A_CACHE,)
    )
