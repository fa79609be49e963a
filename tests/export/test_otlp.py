"""Spans, in a file and live, as OpenTelemetry's own definitions read them."""

import base64
import contextlib
import json
import re
import socket
import ssl
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import trustme
from google.protobuf.json_format import MessageToDict, ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from a2atap.export.otlp import backlog
from a2atap.export.otlp import live as collector
from a2atap.export.otlp.backlog import Backlog
from a2atap.export.otlp.endpoint import OtlpEndpoint
from a2atap.export.otlp.live import Collector
from a2atap.export.otlp.spans import BATCH, document
from a2atap.model.traffic import EndReason
from a2atap.store.read.recording import Recording
from a2atap.util.errors import BadInput
from a2atap.util.text import escape_controls
from support.captured.steps import ALL, ask, chat, play
from support.captured.whole_agent import record_whole_agent
from support.cli import Tap, forward
from support.recordings import DB, on_disk, record, recording, rows
from support.sockets.scripted import call, scripted
from support.traffic import CUT, card, error, fetch_card, lifecycle, message, poll, send, stream, task
from support.waiting import wait_for

TRACE, SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
ID_DIGITS = {"traceId": 32, "spanId": 16, "parentSpanId": 16}


def spans_in(*documents):
    """By the id of the delegation or call. OTLP's JSON differs from ProtoJSON in that ids are hex, not base64."""

    def as_proto_json(fields):
        for key in fields.keys() & ID_DIGITS:
            assert re.fullmatch(f"[0-9a-f]{{{ID_DIGITS[key]}}}", fields[key])
            fields[key] = base64.b64encode(bytes.fromhex(fields[key])).decode()
        return fields

    def values(holder):
        return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in holder.attributes}

    found = {}
    for text in documents:
        for resource in ParseDict(
            json.loads(text, object_hook=as_proto_json), ExportTraceServiceRequest()
        ).resource_spans:
            for span in resource.scope_spans[0].spans:
                facts = values(resource.resource) | values(span)
                assert facts["a2a.id"] not in found
                found[facts["a2a.id"]] = SimpleNamespace(
                    name=span.name,
                    trace=span.trace_id.hex(),
                    id=span.span_id.hex(),
                    parent=span.parent_span_id.hex(),
                    times=(span.start_time_unix_nano, span.end_time_unix_nano),
                    failure=span.status.message if span.status.code == span.status.STATUS_CODE_ERROR else None,
                    facts=facts,
                )
    return found


def test_spans_nest_as_the_delegations_do(trip, export):
    spans = spans_in(export("otlp").read_text())
    handles = {span.id: handle for handle, span in spans.items()}
    parents = {handle: handles[span.parent] for handle, span in spans.items() if span.parent}
    assert parents == {"d2": "d1", "d3": "d1", "c2": "d1", "c3": "d2", **{f"c{n}": "d3" for n in range(4, 8)}}
    for child, parent in parents.items():
        inner, outer = spans[child], spans[parent]
        assert inner.trace == outer.trace
        assert outer.times[0] <= inner.times[0] <= inner.times[1] <= outer.times[1]
    assert (spans["c1"].name, spans["c1"].trace != spans["d1"].trace) == ("GetAgentCard", True)
    assert (spans["d3"].name, spans["d3"].facts["service.name"], spans["d3"].facts["a2a.turns"]) == (
        "invoke_agent hotels",
        "hotels",
        2,
    )
    assert {handle: span.failure for handle, span in spans.items() if span.failure} == dict.fromkeys(
        ("d2", "c3"), "InternalError"
    )


def test_text_is_left_out_unless_asked_for(trip, export):
    with recording() as session:
        call_writer = session.ask(step := send(task("COMPLETED")))
        call_writer.mark(replayed=False, rewritten="text='Sold out'")
        session.finish(call_writer, step)
    said = ("Plan a trip", "3 nights", "How long", "no seats", "Casa do Rio", "Only a room", "Sold out")
    assert [text for text in said if text in export("otlp", "--run", "all").read_text()] == []
    spans = spans_in(export("otlp", "--otlp-text", "--run", "all").read_text())
    assert (spans["d3"].facts["a2a.text"], spans["d3"].facts["a2a.reply"]) == ("Find a room", "Casa do Rio")
    assert spans["c8"].facts["a2a.rewritten"] == "text='Sold out'"


def test_hostile_text_stays_text_and_is_valid(export, hostile):
    record(stream(lifecycle(hostile, id=hostile), hostile))
    facts = spans_in(export("otlp", "--otlp-text").read_text())["d1"].facts
    assert facts["a2a.reply"] == facts["a2a.text"] == escape_controls(hostile.replace("\ud800", "\ufffd"))


def test_a_delegation_joins_the_trace_that_its_caller_names(export):
    as_uuid = f"{TRACE[:8]}-{TRACE[8:]}".upper()
    record(
        send(task("COMPLETED"), headers={"traceparent": f"00-{TRACE}-{SPAN}-01"}),
        send(task("COMPLETED", id="t2"), message("hi", metadata={"a2a.trace": {"traceId": as_uuid}})),
    )
    spans = spans_in(export("otlp").read_text())
    assert [(spans[id].trace, spans[id].parent) for id in ("d1", "d2")] == [(TRACE, SPAN), (TRACE, "")]


def test_ids_are_the_same_each_time_and_differ_between_recordings(export):
    record(send(task("COMPLETED")))
    record(send(task("COMPLETED")), db=DB.with_name("other.db"))
    first, again, other = (
        spans_in(export("otlp", "--db", db).read_text())["d1"] for db in (str(DB), str(DB), "other.db")
    )
    assert first == again
    assert (first.id != other.id, first.trace != other.trace) == (True, True)


def test_a_broken_call_fails_its_delegation_unless_the_caller_recovered(export):
    with recording() as session:
        session.play(stream([*lifecycle()[:2], CUT]), stream([*lifecycle(id="t2")[:2], CUT]))
        session.play(poll(task("COMPLETED", id="t2")))
        session.ask(fetch_card(card(), status=None)).end(EndReason.UNREACHABLE)
    failures = {handle: span.failure for handle, span in spans_in(export("otlp").read_text()).items() if span.failure}
    assert failures == {"d1": "peer-closed", "c1": "peer-closed", "c2": "peer-closed", "c4": "unreachable"}


# Live


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        server.heard.append((self.path, self.headers))
        server.times.append(time.time())
        server.is_awake.wait(60)
        status, reply, *headers = server.replies.pop(0) if server.replies else (server.status, b"{}")
        if status == 200:
            server.documents.append(body)
        with contextlib.suppress(OSError):
            self.send_response_only(status, self.headers["Authorization"])  # as careless as a collector can be
            self.send_header("Location", server.location)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(reply)

    do_GET = do_POST


@pytest.fixture
def serve(monkeypatch):
    """Starts a collector that gives `replies`, and then `status` for ever."""
    monkeypatch.setattr(collector, "PERIOD_SECONDS", 0.02)
    for name in ("HEADERS", "TRACES_HEADERS", "CERTIFICATE", "TRACES_CERTIFICATE", "PROTOCOL", "TRACES_PROTOCOL"):
        monkeypatch.delenv(f"OTEL_EXPORTER_OTLP_{name}", raising=False)
    with contextlib.ExitStack() as stack:

        def start(*replies, status=200, location="/", tls=None):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Handler))
            server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
            vars(server).update(replies=list(replies), status=status, location=location, heard=[], documents=[])
            server.times = []
            server.url, server.is_awake = f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}", threading.Event()
            server.is_awake.set()
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            stack.callback(server.is_awake.set)
            return server

        yield start


@contextlib.contextmanager
def following(url):
    """Run 1. Yields the warnings, which are complete after the block."""
    warnings = []
    sender = Collector(url, warnings.append)
    sender.follow(DB, 1)
    yield warnings
    sender.finish()


def deliver(url):
    with following(url) as warnings:
        pass
    return "\n".join(warnings)


def test_spans_go_as_they_end_and_add_up_to_the_file(serve, export):
    server = serve()

    def until_sent(*handles):
        wait_for(lambda: spans_in(*server.documents).keys() == set(handles), handles)

    with contextlib.ExitStack() as after_the_run, recording() as session:
        warnings = after_the_run.enter_context(following(server.url))
        session.play(send(task("INPUT_REQUIRED")))
        until_sent("c1")
        session.play(send(task("COMPLETED"), message("yes", taskId="t1")))
        until_sent("c1", "c2", "d1")
        session.play(poll(task("COMPLETED")), send(task("WORKING", id="abandoned")))
        session.ask(stream([]))
        until_sent("c1", "c2", "d1", "c3", "c4")
    live, written = spans_in(*server.documents), spans_in(export("otlp").read_text())
    live["d1"].times = written["d1"].times  # which the file stretches over the late poll
    assert (live, warnings) == (written, [])
    assert (server.heard[0][0], server.heard[0][1]["Content-Type"]) == ("/v1/traces", "application/json")


def test_an_outage_loses_nothing(trip, serve):
    server = serve((503, b""), (429, b""))
    with following(server.url) as warnings:
        wait_for(lambda: server.documents, "the third try")
    assert len(spans_in(*server.documents)) == 10
    assert warnings == [f"spans for {server.url} will be sent again: it answered {status}." for status in (503, 429)]


def test_protobuf_carries_what_the_file_has(trip, serve, export, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/protobuf")
    partly = ExportTraceServiceResponse(partial_success={"rejected_spans": 3}).SerializeToString()
    server = serve((200, partly, ("Content-Type", "application/x-protobuf")))
    assert "3 of 10 spans did not reach" in deliver(server.url)
    assert server.heard[0][1]["Content-Type"] == "application/x-protobuf"
    sent = MessageToDict(ExportTraceServiceRequest.FromString(server.documents[0]), use_integers_for_enums=True)
    in_hex = re.sub(r'(?<=Id": ")[^"]+', lambda found: base64.b64decode(found[0]).hex(), json.dumps(sent))
    assert spans_in(in_hex) == spans_in(export("otlp").read_text())


@pytest.mark.parametrize(
    ("variable", "value", "advice"),
    [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "", "http/protobuf"),
        ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/json", "http/protobuf"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf", "http/json"),
    ],
)
def test_a_415_names_the_variable_to_set(trip, serve, monkeypatch, variable, value, advice):
    monkeypatch.setenv(variable, value)
    assert f"Set {variable}={advice}." in deliver(serve(status=415).url)


@pytest.mark.parametrize(("value", "cause"), [("grpc", "asks for gRPC"), ("protobuf", "names no OTLP protocol")])
def test_another_protocol_is_refused_at_the_start(serve, monkeypatch, value, cause):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", value)
    with pytest.raises(BadInput, match=f"OTEL_EXPORTER_OTLP_PROTOCOL {cause}"):
        Collector(serve().url, print)


def test_retry_after_is_obeyed_at_the_end_of_a_run_too(trip, serve):
    server = serve((429, b"", ("Retry-After", "1")))
    assert "did not reach" not in deliver(server.url)
    assert server.times[1] - server.times[0] >= 1 and len(spans_in(*server.documents)) == 10


def test_a_long_retry_after_is_not_cut_short_and_does_not_hold_up_the_end(trip, serve):
    server = serve((503, b"", ("Retry-After", "3600")))
    assert "10 of 10 spans did not reach" in deliver(server.url) and len(server.heard) == 1


def test_retry_after_is_seconds_or_a_date_and_is_bounded(serve):
    in_a_minute, past = formatdate(time.time() + 60, usegmt=True), "Sun Nov  6 08:49:37 1994"
    waits = {"7": 7, "9" * 400: 300, in_a_minute: pytest.approx(50, abs=10), past: 0, "soon": None, "-1": None}
    server = serve(*((503, b"", ("Retry-After", written)) for written in waits))
    with contextlib.closing(OtlpEndpoint(server.url)) as endpoint:
        assert {written: endpoint.post("{}", 0).retry_after for written in waits} == waits


def test_only_a_failed_span_has_an_error_type(export):
    record(send(task("COMPLETED")), send(task("FAILED", id="t2")), send(error(-32001)), send(b"", status=None))
    types = {handle: span.facts.get("error.type") for handle, span in spans_in(export("otlp").read_text()).items()}
    assert types == {
        **dict.fromkeys(("c1", "d1", "c2")),
        "d2": "failed",
        **dict.fromkeys(("c3", "d3"), "TaskNotFound"),
        **dict.fromkeys(("c4", "d4"), "peer-closed"),
    }


def test_a_dead_collector_is_reported_with_what_it_missed(trip, serve):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        said = deliver(url := f"http://127.0.0.1:{deaf.getsockname()[1]}")
    assert f"10 of 10 spans did not reach {url}: cannot connect" in said
    assert "a2atap export --format otlp --run 1" in said


def test_a_silent_collector_holds_one_batch_and_is_left_behind(serve, monkeypatch):
    monkeypatch.setattr(collector, "STALL_SECONDS", 0.1)
    record(*[fetch_card(card("http://peer/"))] * (BATCH + 1))
    (server := serve()).is_awake.clear()
    with following(server.url) as warnings:
        wait_for(lambda: server.heard, "the first batch")
    assert f"201 of 201 spans did not reach {server.url}: it is too slow." in warnings[0]
    server.is_awake.set()
    assert len(spans_in(*wait_for(lambda: server.documents, "the late reply"))) == BATCH


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ((401, b"bad key hunter2"), "10 of 10 spans did not reach {}: it answered 401, so check the credentials."),
        ((200, b'{"partialSuccess":{"rejectedSpans":"3","errorMessage":"hunter2"}}'), "3 of 10 spans did not reach {}"),
    ],
)
def test_a_refusal_is_counted_and_never_quoted_or_retried(trip, serve, monkeypatch, reply, expected):
    monkeypatch.setattr(collector, "PERIOD_SECONDS", 60)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Bearer%20hunter2")
    server = serve(reply)
    said = deliver(server.url)
    assert expected.format(server.url) in said
    assert ("hunter2" in said, len(server.heard)) == (False, 1)


@pytest.mark.parametrize("status", [302, 307])
def test_credentials_follow_no_redirect_and_no_proxy_variable(trip, serve, monkeypatch, status):
    elsewhere = serve()
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, elsewhere.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    server = serve(status=status, location=elsewhere.url)
    assert "a redirect, which is not followed" in deliver(server.url.replace("//", "//me:hunter2@"))
    assert (bool(server.heard), elsewhere.heard) == (True, [])


def test_a_certificate_is_checked(trip, serve, monkeypatch):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    server = serve(tls=tls)
    assert ("CERTIFICATE_VERIFY_FAILED" in deliver(server.url), server.heard) == (True, [])
    authority.cert_pem.write_to_path("ca.pem")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", "ca.pem")
    assert (deliver(server.url), len(spans_in(*server.documents))) == ("", 10)


@pytest.mark.parametrize(
    ("url", "headers"),
    [
        ("me:hunter2@localhost:4318", ""),
        ("grpc://me:hunter2@localhost", ""),
        ("http://me:hunter2/x@localhost", ""),
        ("http://localhost:123/hunter2@localhost", ""),
        ("http://localhost", "Bearer hunter2"),
        ("http://localhost", "Authorization: Basic hunter2=="),
        ("http://localhost", "a=b,key=hunter2%0d%0aHost: x"),
    ],
)
def test_a_mistake_is_refused_at_the_start_without_being_quoted(monkeypatch, url, headers):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", headers)
    with pytest.raises(BadInput) as refusal:
        Collector(url, print)
    assert "hunter2" not in str(refusal.value)


def test_a_backlog_comes_in_bounded_batches_with_every_span_once(export, monkeypatch):
    monkeypatch.setattr(backlog, "BATCH", 4)
    numbers = range(10)
    record(
        *(send(task("WORKING", id=f"t{n}")) for n in numbers), *(poll(task("COMPLETED", id=f"t{n}")) for n in (0, 9))
    )
    pending, batches = Backlog(), []
    with Recording.open(DB) as opened:
        while not batches or pending.is_behind:
            batches.append(pending.take(opened, is_over=True))
    assert max(map(len, batches)) <= 3 * 4
    assert spans_in(*map(document, batches)) == spans_in(export("otlp").read_text())


@pytest.mark.parametrize(
    ("limit", "value", "expected"), [("MOST_UNFINISHED", 2, ["d1"]), ("IDLE_SECONDS", 0, ["d1", "d2", "d3"])]
)
def test_abandoned_tasks_do_not_pile_up(monkeypatch, limit, value, expected):
    monkeypatch.setattr(backlog, limit, value)
    record(*(send(task("WORKING", id=f"t{number}")) for number in range(3)))
    with Recording.open(DB) as opened:
        assert [handle for handle in spans_in(document(Backlog().take(opened))) if handle[0] == "d"] == expected


def test_traffic_passes_while_the_collector_hangs_and_its_credentials_stay_off_the_disk(serve):
    (server := serve()).is_awake.clear()
    url = server.url.replace("//", "//me:hunter2%2Fin-url@") + "/otel/v1/traces?key=hunter2-in-query"
    env = {"OTEL_EXPORTER_OTLP_HEADERS": "x-team=blue, X-Key = hunter2%2Cin-env=="}
    steps = [stream(lifecycle("paper", id=f"t{number}"), "an order") for number in range(6)]
    with scripted(*steps) as peer, Tap("record", *forward(peer=peer.url), "--otlp", url, "--otlp-text", env=env) as tap:
        call(tap.url, steps[0])
        wait_for(lambda: server.heard, "the collector to be holding a request")
        assert [call(tap.url, step) for step in steps[1:]] == [step.reply_bytes for step in steps[1:]]
        wait_for(lambda: rows("delegations", "state") == ["completed"] * 6, "the calls to be saved")
        assert server.documents == []
        server.is_awake.set()
    spans = spans_in(*set(server.documents))  # a batch that timed out comes twice
    path, headers = server.heard[0]
    assert (tap.code, len(spans), spans["d6"].facts["a2a.text"], "did not reach" in tap.log) == (
        0,
        12,
        "an order",
        False,
    )
    basic = base64.b64encode(b"me:hunter2/in-url")
    assert (path, headers["Authorization"]) == ("/otel/v1/traces?key=hunter2-in-query", f"Basic {basic.decode()}")
    assert (headers["x-team"], headers["x-key"]) == ("blue", "hunter2,in-env==")
    assert (b"hunter2" in on_disk(), basic in on_disk()) == (False, False)


def test_captured_calls_follow_the_conventions_and_have_no_content(export):
    record_whole_agent()
    text = export("otlp").read_text()
    spans = spans_in(text)
    names = {"m2": "chat tiny-1", "t1": "tools/call rate", "h2": "GET"}
    assert {handle: spans[handle].name for handle in names} == names
    assert [spans[handle].parent for handle in ("m1", "m2", "t1")] == ["", spans["d1"].id, spans["d1"].id]
    inference = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "tiny-1",
        "gen_ai.usage.input_tokens": 1200,
        "gen_ai.usage.output_tokens": 30,
        "server.address": "model.test",
        "server.port": 81,
    }
    assert spans["m2"].facts.items() >= inference.items()
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "rate", "mcp.method.name": "tools/call"}
    assert spans["t1"].facts.items() >= tool.items()
    assert [spans[handle].facts.get("error.type") for handle in ("t1", "t2", "m3")] == [None, "tool_error", "429"]
    assert spans["d1"].facts["a2a.input_tokens"] == 1200 and "gen_ai.usage.input_tokens" not in spans["d1"].facts
    assert [word for word in ("paper", " ream", "EUR", "1.10", "/file") if word in text] == []


def test_the_content_of_captured_calls_is_valid_json_however_long_or_hostile(export, hostile):
    record_whole_agent(said=hostile + "x" * 9000)
    facts = {handle: span.facts for handle, span in spans_in(export("otlp", "--otlp-text").read_text()).items()}
    [asked], [answer] = (json.loads(facts["m1"][f"gen_ai.{side}.messages"]) for side in ("input", "output"))
    assert (asked["role"], len(asked["parts"][0]["content"])) == ("user", 4000)
    assert answer["parts"] == [{"type": "tool_call", "id": "call_1", "name": "delegate", "arguments": {"to": "shop"}}]
    assert json.loads(facts["t1"]["gen_ai.tool.call.arguments"])["of"] == "EUR"
    assert "1.10" in facts["t1"]["gen_ai.tool.call.result"] and "gen_ai.tool.call.result" not in facts["t2"]


def test_captured_calls_go_live_once_they_have_ended(export, monkeypatch):
    monkeypatch.setattr(backlog, "BATCH", 2)
    pending, batches = Backlog(), []

    def take():
        with Recording.open(DB) as opened:
            batches.append(pending.take(opened))
        return spans_in(*map(document, batches))

    with recording(capture=ALL) as session:
        slow = ask(session, "model", step := chat())
        play(session, "model", *[chat()] * 4)
        wait_for(lambda: len(take()) == 4, "the spans of the calls that have ended")
        assert "m1" not in take()
        session.finish(slow, step)
    assert take() == spans_in(export("otlp").read_text())
