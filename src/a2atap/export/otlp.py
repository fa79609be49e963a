"""OpenTelemetry spans, in OTLP's JSON: one for each delegation, inside its parent's, with its calls inside it."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator
from hashlib import sha256

from a2atap.model.text import encodable, inert
from a2atap.model.values import Json, Object
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, DELEGATIONS
from a2atap.store.recording import Recording
from a2atap.wire import jsontext
from a2atap.wire.tracing import trace_context

_CLIENT, _ERROR = 3, 2
_TRACES_REMEMBERED = 20_000
_LONGEST_TEXT = 4000
_OF_DELEGATIONS = ("id", "peer", "caller", "link", "task_id", "state", "turns", "peer_time", "waiting_time", "lag")
_OF_CALLS = ("id", "peer", "method", "version", "binding", "status", "ended", "rewritten", "replayed")


def _value(value: Json) -> Object:
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int):
        return {"intValue": str(value)}
    return (
        {"doubleValue": value} if isinstance(value, float) else {"stringValue": inert(encodable(value[:_LONGEST_TEXT]))}
    )


def _attributes(named: Object) -> list[Object]:
    return [{"key": key, "value": _value(value)} for key, value in named.items() if value is not None]


class Spans:
    def __init__(self, *, with_text: bool = False) -> None:
        self._with_text = with_text
        self._traces: OrderedDict[str, tuple[str, str | None]] = OrderedDict()

    def place(self, recording: Recording, delegation: Row) -> None:
        """Finds its trace and its parent span. Parents must come first."""
        [call] = recording.numbered(CALLS, [delegation.columns["_call"]])
        carried = trace_context(tuple(call["headers"].items()), call["request"])
        place: tuple[str, str | None]
        if inherited := self._traces.get(delegation["parent"]):
            place = inherited[0], self._id(recording, delegation["run"], delegation["parent"])[:16]
        elif carried and carried.carrier == "traceparent":
            place = carried.trace, carried.span  # in the trace that the caller itself reports to
        else:
            place = self._id(recording, delegation["run"], delegation["id"])[-32:], None
        self._traces[delegation["id"]] = place
        if len(self._traces) > _TRACES_REMEMBERED:
            self._traces.popitem(last=False)

    def of(self, recording: Recording, delegation: Row, calls: list[Row]) -> Iterator[tuple[str, Object]]:
        """Each with its peer. One that was never seen to end lasts as long as its calls did."""
        own = self._id(recording, delegation["run"], delegation["id"])
        trace, parent = self._traces.get(delegation["id"]) or (own[-32:], None)
        end = delegation.ended or max((call.ended or call.began for call in calls), default=delegation.began)
        failure = delegation["error"] or (
            delegation["state"] if delegation["state"] in ("failed", "rejected") else None
        )
        names = (*_OF_DELEGATIONS, *(("text", "reply") if self._with_text else ()))
        broke = [call["ended"] for call in calls[-1:] if call["ended"] in ("unreachable", "peer-closed")]
        span = _span(delegation, f"invoke_agent {delegation['peer']}", names, end, failure or next(iter(broke), None))
        span["attributes"] += _attributes(
            {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": delegation["peer"]}
        )
        yield delegation["peer"], span | {"traceId": trace, "spanId": own[:16], "parentSpanId": parent or ""}
        for call in calls:
            failure = call["error"] or (call["ended"] if call["ended"] not in ("ok", "open") else None)
            ids = {
                "traceId": trace,
                "spanId": self._id(recording, call["run"], call["id"])[:16],
                "parentSpanId": own[:16],
            }
            yield call["peer"], _span(call, call["method"], _OF_CALLS, call.ended or end, failure) | ids

    @staticmethod
    def _id(recording: Recording, run: int, handle: str) -> str:
        """The same each time that a run is exported, and different for every other run."""
        began = next(each.at for each in recording.runs if each.number == run)
        return sha256(f"{began} {handle}".encode()).hexdigest()


def _span(row: Row, name: str, fields: Iterable[str], end: float, failure: str | None) -> Object:
    return {
        "name": inert(encodable(name)),
        "kind": _CLIENT,
        "startTimeUnixNano": str(round(row.began * 1e6) * 1000),
        "endTimeUnixNano": str(round(max(end, row.began) * 1e6) * 1000),
        "attributes": _attributes({f"a2a.{field}": row[field] for field in fields}),
        "status": {"code": _ERROR, "message": inert(failure)} if failure else {},
    }


def document(spans: Iterable[tuple[str, Object]]) -> str:
    """An ExportTraceServiceRequest, with each peer as a service."""
    by_peer = defaultdict(list)
    for peer, span in spans:
        by_peer[peer].append(span)
    resources = [
        {
            "resource": {"attributes": _attributes({"service.name": peer})},
            "scopeSpans": [{"scope": {"name": "a2atap"}, "spans": its}],
        }
        for peer, its in by_peer.items()
    ]
    return jsontext.dump({"resourceSpans": resources})


def calls_by_delegation(calls: Iterable[Row]) -> defaultdict[str | None, list[Row]]:
    grouped = defaultdict(list)
    for call in calls:
        grouped[call["delegation"]].append(call)
    return grouped


def otlp(recording: Recording, *, with_text: bool = False) -> Iterator[str]:
    spans, calls = Spans(with_text=with_text), calls_by_delegation(recording.rows(CALLS))
    found: list[tuple[str, Object]] = []
    for delegation in recording.rows(DELEGATIONS):
        spans.place(recording, delegation)
        found += spans.of(recording, delegation, calls[delegation["id"]])
    yield document(found) + "\n"
