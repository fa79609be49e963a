"""Builds OpenTelemetry spans in OTLP's JSON. A delegation's span contains those of its calls and its children."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from itertools import batched
from typing import NamedTuple

from a2atap.export.otlp.captured import LONGEST_TEXT, JsonText, span_content
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, CAPTURED_SOURCES, DELEGATIONS, MODEL_CALLS
from a2atap.store.read.recording import Recording
from a2atap.util import jsontext
from a2atap.util.text import encodable, escape_controls
from a2atap.util.values import Json, Object
from a2atap.viewmodel.captured.summaries import in_time_order, server_of
from a2atap.viewmodel.captured.tokens import tokens_of
from a2atap.viewmodel.overview.traces import SpanPosition, TraceLayout
from a2atap.viewmodel.status.failures import LastCall, call_failure, delegation_failure, note_call

BATCH = 200

_CLIENT, _ERROR = 3, 2
_LONGEST_NAME = 200
_SCOPE = {"name": "a2atap", "version": version("a2atap")}
_COMMON_FIELDS = ("id", "run", "peer", "task_id", "error")
_TOKEN_FIELDS = ("input_tokens", "output_tokens")
_TIME_FIELDS = ("peer_time", "waiting_time", "lag")
_DELEGATION_FIELDS = (*_COMMON_FIELDS, "caller", "link", "state", "turns", *_TIME_FIELDS, *_TOKEN_FIELDS)
_CAPTURED_FIELDS = ("id", "run", "caller", "status", "replayed")
_CALL_FIELDS = (*_COMMON_FIELDS, "method", "version", "binding", "status", "ended", "first_event", "replayed")


class Span(NamedTuple):
    peer: str
    json: str


class Spans:
    def __init__(self, *, with_text: bool = False) -> None:
        self._with_text = with_text
        self._traces = TraceLayout()

    def of_calls(self, recording: Recording, calls: Sequence[Row]) -> list[Span]:
        spans = []
        for call, position in zip(calls, self._traces.of_calls(recording, calls), strict=True):
            # A rewrite rule can contain message text, in its action or in its condition.
            rule = call["rewritten"] and (call["rewritten"] if self._with_text else "a rule")
            attributes = _a2a_attributes(call, _CALL_FIELDS) | {"a2a.rewritten": rule}
            spans.append(
                _span(call, call["method"], position, call.ended or call.began, attributes, call_failure(call))
            )
        return spans

    def of_captured(self, recording: Recording, calls: Sequence[Row]) -> list[Span]:
        spans = []
        for call, position in zip(calls, self._traces.of_calls(recording, calls), strict=True):
            name, attributes, error_type = span_content(call, recording.exchange(call), with_text=self._with_text)
            attributes |= _a2a_attributes(call, (*_CAPTURED_FIELDS, "error") if self._with_text else _CAPTURED_FIELDS)
            spans.append(_span(call, name, position, call.ended or call.began, attributes, error_type))
        return spans

    def of_delegations(
        self, recording: Recording, delegations: Sequence[Row], last_calls: Mapping[int, LastCall]
    ) -> list[Span]:
        """Build the delegations' spans. A delegation with no recorded end lasts until its last call."""
        positions = self._traces.of_delegations(recording, [row.number for row in delegations])
        fields = (*_DELEGATION_FIELDS, "text", "reply") if self._with_text else _DELEGATION_FIELDS
        spans = []
        for row in delegations:
            number, peer = row.number, row["peer"]
            last = last_calls.get(number, LastCall(row.began, None))
            attributes = _a2a_attributes(row, fields) | {
                "gen_ai.operation.name": "invoke_agent",
                "gen_ai.agent.name": peer,
            }
            # Backends add up gen_ai.usage over a trace, so a delegation has it only where no model span does.
            if tokens_of(row) and not recording.count(MODEL_CALLS, _parent=number):
                attributes |= {f"gen_ai.usage.{field}": row[field] for field in _TOKEN_FIELDS}
            end, failure = max(row.ended or 0, last.at), delegation_failure(row, last.failure)
            spans.append(_span(row, f"invoke_agent {peer}", positions[number], end, attributes, failure))
        return spans


def _a2a_attributes(row: Row, fields: Iterable[str]) -> Object:
    return {f"a2a.{field}": row[field] for field in fields}


def _span(row: Row, name: str, position: SpanPosition, end: float, attributes: Object, failure: str | None) -> Span:
    span = {
        "traceId": position.trace,
        "spanId": position.span,
        **({"parentSpanId": position.parent} if position.parent else {}),
        "name": _text(name, _LONGEST_NAME),
        "kind": _CLIENT,
        "startTimeUnixNano": str(round(row.began * 1e6) * 1000),
        "endTimeUnixNano": str(round(max(end, row.began) * 1e6) * 1000),
        "attributes": _encode_attributes(attributes | {"error.type": failure and failure[:_LONGEST_NAME]}),
        "status": {"code": _ERROR, "message": _text(failure, _LONGEST_NAME)} if failure else {},
    }
    return Span(server_of(row), jsontext.dump(span))


def _text(text: str, longest: int) -> str:
    return escape_controls(encodable(text[:longest]))


def _value(value: Json) -> Object:
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int):
        return {"intValue": str(value)}
    if isinstance(value, JsonText):
        return {"stringValue": _text(value, len(value))}
    return {"doubleValue": value} if isinstance(value, float) else {"stringValue": _text(value, LONGEST_TEXT)}


def _encode_attributes(named: Object) -> list[Object]:
    return [{"key": key, "value": _value(value)} for key, value in named.items() if value is not None]


def document(spans: Iterable[Span]) -> str:
    """Return an ExportTraceServiceRequest, with each peer as a service."""
    by_peer = defaultdict(list)
    for span in spans:
        by_peer[span.peer].append(span.json)
    resources = (
        f'{{"resource":{jsontext.dump({"attributes": _encode_attributes({"service.name": peer})})},'
        f'"scopeSpans":[{{"scope":{jsontext.dump(_SCOPE)},"spans":[{",".join(peer_spans)}]}}]}}'
        for peer, peer_spans in by_peer.items()
    )
    return f'{{"resourceSpans":[{",".join(resources)}]}}'


def otlp(recording: Recording, *, with_text: bool = False) -> Iterator[str]:
    spans = Spans(with_text=with_text)
    found: list[Span] = []
    last_calls: dict[int, LastCall] = {}
    for calls in batched(recording.rows(CALLS), BATCH):
        found += spans.of_calls(recording, calls)
        for call in calls:
            note_call(last_calls, call)
    for delegations in batched(recording.rows(DELEGATIONS), BATCH):
        found += spans.of_delegations(recording, delegations, last_calls)
    for captured in batched(in_time_order(recording, CAPTURED_SOURCES), BATCH):
        found += spans.of_captured(recording, captured)
    yield document(found) + "\n"
