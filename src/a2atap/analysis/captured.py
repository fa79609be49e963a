"""Follows model, MCP and other HTTP calls. They are kept apart from the tracker of tasks, and so from lint."""

from collections import deque
from dataclasses import dataclass, field, replace
from math import inf

from a2atap.analysis.links import Linker
from a2atap.analysis.model_streams import is_whole_reply
from a2atap.analysis.records import CapturedCall, CapturedFrame, Changes, ToolCall
from a2atap.analysis.redirects import Redirects
from a2atap.http.framing import payload_of
from a2atap.model.tokens import Tokens
from a2atap.model.traffic import CallKind, EndReason, Exchange, Frame
from a2atap.protocol.errors import HTTP_ERROR
from a2atap.protocol.mcp.calls import McpCall
from a2atap.protocol.mcp.tracker import McpTracker
from a2atap.protocol.models.registry import decode_model_reply, decode_model_request

_SAMPLED_FRAMES = 32


@dataclass(slots=True)
class _FrameSample:
    """The first and last events of a model's reply. They have its usage and its error, however long the stream is."""

    first: list[Frame] = field(default_factory=list)
    last: deque[Frame] = field(default_factory=lambda: deque(maxlen=_SAMPLED_FRAMES))

    def add(self, frame: Frame) -> None:
        if len(self.first) == _SAMPLED_FRAMES:
            self.last.append(frame)
        elif payload_of(frame):
            self.first.append(frame)


class CapturedTracker:
    """Each method adds what it learns to the `changes` that it is given."""

    def __init__(self, linker: Linker | None = None) -> None:
        self._linker = linker
        self._mcp: McpTracker[CapturedCall] = McpTracker()
        self._samples: dict[CapturedCall, _FrameSample] = {}
        self._redirects = Redirects()

    def begin(self, changes: Changes, exchange: Exchange) -> CapturedCall:
        self._settle_redirects(changes, exchange)
        call = CapturedCall(exchange)
        changes.captured_updates[call] = None
        if exchange.kind is CallKind.MCP:
            requests = self._mcp.begin(call, exchange.peer, exchange.at, exchange.request)
            call.tool_calls = [ToolCall(request) for request in requests if request.is_tool_call]
        elif exchange.kind is CallKind.MODEL:
            model_request = decode_model_request(exchange.request)
            call.provider, call.model = model_request.provider, model_request.model
            self._samples[call] = _FrameSample()
        if self._linker:
            self._linker.link_captured(call)
        self._redirects.note(call)  # an exchange from a cassette has its reply already
        return call

    def answered(self, changes: Changes, call: CapturedCall) -> None:
        """Notes that the head of the reply has arrived."""
        changes.captured_updates[call] = None
        self._redirects.note(call)

    def frame(self, changes: Changes, call: CapturedCall, frame: Frame) -> None:
        stored = CapturedFrame(call, frame)
        changes.captured_frames.append(stored)
        if call.first_event_at is None and payload_of(frame):
            call.first_event_at = frame.at
            changes.captured_updates[call] = None
        if call.exchange.kind is CallKind.MCP:
            self._end_requests(changes, self._mcp.frame(call, frame), stored)
        elif sample := self._samples.get(call):
            sample.add(frame)

    def end(self, changes: Changes, call: CapturedCall) -> None:
        exchange = call.exchange
        changes.captured_updates[call] = None
        if exchange.original:
            changes.captured_frames += [
                CapturedFrame(call, frame, is_original=True) for frame in exchange.original.frames
            ]
        if exchange.kind is CallKind.MCP:
            status = exchange.reply.status if exchange.reply else None
            self._end_requests(changes, self._mcp.end(call, exchange.ended_at or exchange.at, status, exchange.ended))
        elif sample := self._samples.pop(call, None):
            _read_model_reply(call, [*sample.first, *sample.last])
        call.error = call.error or _transport_error(call)
        call.has_ended = True
        if self._linker:
            self._linker.captured_ended(call)
        if call.is_finished and call not in self._redirects:
            changes.captured.append(call)

    def finish(self, changes: Changes, at: float) -> None:
        """Ends the MCP requests that still wait for an answer. Call it once every exchange has ended."""
        self._end_requests(changes, self._mcp.close(at))
        changes.captured += self._redirects.given_up(inf)

    def _settle_redirects(self, changes: Changes, exchange: Exchange) -> None:
        """Turns the call that `exchange` repeats into a plain HTTP call, so that the two count as one."""
        changes.captured += self._redirects.given_up(exchange.at)
        if call := self._redirects.followed_by(exchange.request):
            call.is_redirected, call.tool_calls, call.error = True, [], None
            self._samples.pop(call, None)
            changes.captured_updates[call] = None
            if call.has_ended:
                changes.captured.append(call)

    def _end_requests(
        self, changes: Changes, requests: list[McpCall[CapturedCall]], frame: CapturedFrame | None = None
    ) -> None:
        for request in requests:
            call = request.key
            changes.captured_updates[call] = None
            if tool_call := next((each for each in call.tool_calls if each.request is request), None):
                tool_call.error, tool_call.answer = request.error, frame if request.answer else None
            elif request.answer:
                call.error = call.error or request.error
        callers = dict.fromkeys(request.key for request in requests if request.is_tool_call)
        changes.captured += [call for call in callers if call.is_finished]


def _read_model_reply(call: CapturedCall, frames: list[Frame]) -> None:
    exchange = call.exchange
    if exchange.reply:
        reply = decode_model_reply(exchange.request, replace(exchange.reply, frames=frames))
        call.error = reply.error
        is_whole = is_whole_reply(frames, exchange.ended)
        call.tokens = Tokens(reply.input_tokens, reply.output_tokens if is_whole else None)


def _transport_error(call: CapturedCall) -> str | None:
    exchange = call.exchange
    if exchange.reply and exchange.reply.status >= (300 if call.is_model_call else 400):
        return HTTP_ERROR
    # A client may close a stream as soon as it has what it needs, and an MCP session's stream has no other end.
    if exchange.ended is EndReason.OK or (exchange.reply and exchange.ended is EndReason.CLIENT_CLOSED):
        return None
    return exchange.ended.value
