"""What a running tap's log says about model, tool and HTTP calls."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from a2atap.analysis.records import CapturedCall
from a2atap.model.tokens import TokenTotals
from a2atap.model.traffic import CallKind, EndReason
from a2atap.protocol.errors import HTTP_ERROR
from a2atap.protocol.models.registry import decode_model_request
from a2atap.util.text import elapsed, one_line, pluralize
from a2atap.viewmodel.captured.phrases import NOUNS, is_optional_mcp_request, request_line, tool_invocation
from a2atap.viewmodel.captured.tokens import token_counts, total_tokens
from a2atap.viewmodel.labels import Label, Line, Tone, joined, quoted

_TEXT_WIDTH = 60
_ERROR_WIDTH = 160


class CapturedLine(NamedTuple):
    at: float
    handle: str
    callee: str
    text: Line


class CapturedTotals:
    def __init__(self) -> None:
        self.counts: Counter[CallKind] = Counter()
        self.failures = 0
        self._tokens = TokenTotals(None, None, is_complete=True)

    def add(self, call: CapturedCall) -> None:
        if call.tool_calls:
            self.counts[CallKind.MCP] += len(call.tool_calls)
            self.failures += sum(bool(each.error) for each in call.tool_calls)
            return
        self.failures += _has_failed(call)
        if not call.is_model_call:
            self.counts[CallKind.HTTP] += 1
            return
        self.counts[CallKind.MODEL] += 1
        inputs, outputs = (
            total if count is None else (total or 0) + count
            for total, count in zip(self._tokens[:2], call.tokens, strict=True)
        )
        was_refused = _status(call) >= 400 or call.exchange.ended is EndReason.UNREACHABLE
        is_complete = self._tokens.is_complete and (None not in call.tokens or was_refused)
        self._tokens = TokenTotals(inputs, outputs, is_complete)

    def phrases(self) -> list[str]:
        """Return the parts of the run's summary. The tokens are those of the model calls, without declared usage."""
        phrases = {kind: pluralize(self.counts[kind], noun) for kind, noun in NOUNS.items() if self.counts[kind]}
        if tokens := total_tokens(self._tokens):
            phrases[CallKind.MODEL] += f" ({tokens})"
        return [*phrases.values()]


def captured_lines(call: CapturedCall) -> Iterator[CapturedLine]:
    """Yield a line for a model call and for each tool call. Any other call has one only if something went wrong."""
    exchange = call.exchange
    ended_at, server = exchange.ended_at or exchange.at, one_line(exchange.peer)
    for each in call.tool_calls:
        request = each.request
        asked = one_line(tool_invocation(request.tool, request.arguments), _TEXT_WIDTH)
        at = request.ended_at or ended_at
        yield CapturedLine(
            at, f"t{each.number}", server, _text(call, asked, at, each.error, f"← {quoted(request.reply)}")
        )
    if call.is_model_call:
        text, counts = decode_model_request(exchange.request).text, token_counts(*call.tokens)
        asked = quoted(text) if text else one_line(request_line(exchange))
        line = _text(call, asked, ended_at, call.error, counts and f"tokens {counts}")
        yield CapturedLine(ended_at, f"m{call.number}", one_line(call.model or server), line)
    elif not call.tool_calls and (_has_failed(call) or exchange.rewritten):
        line = _text(call, one_line(request_line(exchange)), ended_at, call.error, "")
        yield CapturedLine(ended_at, f"h{call.number}", server, line)


def _text(call: CapturedCall, asked: str, ended_at: float, error: str | None, result: str) -> Line:
    exchange = call.exchange
    status = f"HTTP {_status(call)}" if _status(call) >= 400 else None
    causes = dict.fromkeys(filter(None, (status, None if error == HTTP_ERROR else error, exchange.reason)))
    labels = [
        Label(f"→ {asked}"),
        Label(f"failed: {one_line(': '.join(causes), _ERROR_WIDTH)}", Tone.BAD) if error else Label(result),
        Label(elapsed(ended_at - exchange.at) + (f" for d{call.parent.id}" if call.parent else ""), Tone.FAINT),
        Label(f"rewritten: {one_line(exchange.rewritten)}" if exchange.rewritten else "", Tone.WARNING),
    ]
    return joined((label,) for label in labels if label.text)


def _status(call: CapturedCall) -> int:
    return call.exchange.reply.status if call.exchange.reply else 0


def _has_failed(call: CapturedCall) -> bool:
    return bool(call.error) and not is_optional_mcp_request(call.exchange)
