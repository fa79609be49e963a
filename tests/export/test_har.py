import base64
import gzip
import json
import socket

import httpx
import pytest
from mitmproxy.io import read_flows_from_paths

from a2atap.model.traffic import EndReason
from support.captured.whole_agent import record_whole_agent
from support.cli import Tap
from support.recordings import record, recording
from support.replaying import cassette_of
from support.sockets.scripted import call
from support.traffic import CUT, JSON, SSE, Step, bearer, lifecycle, result, rpc, send, stream, task


def load(path):
    return read_flows_from_paths([path])


def entries(path):
    return json.loads(path.read_text())["log"]["entries"]


def versions(path):
    return [(each["request"]["httpVersion"], each["response"]["httpVersion"]) for each in entries(path)]


def test_mitmproxy_loads_every_call(trip, export):
    flows = load(export("har"))
    assert [flow.request.host for flow in flows] == ["planner"] * 2 + ["flights"] + ["hotels"] * 4
    assert flows[0].response.json()["name"] == "Trip Planner"
    assert flows[2].request.json()["params"]["message"]["parts"] == [{"text": "Find a flight"}]
    assert flows[2].response.json()["error"]["message"] == "no seats"


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("text/event-stream", b": hello\r\n\r\ndata: " + '{"result":{"text":"café"}}'.encode() + b"\n\n"),
        ("text/event-stream; charset=utf-8", 'data: {"result":{"text":"€ 雪"}}\n\n'.encode()),
        ("application/json", '{"result":"café \u202e \x7f"}'.encode()),
        ("application/json; charset=iso-8859-1", '{"result":"café"}'.encode("latin-1")),
        ("text/plain; charset=utf-16", b"ascii after all"),
        ("application/octet-stream", bytes(range(256))),
    ],
)
def test_a_reply_comes_back_byte_for_byte(export, content_type, body):
    record(Step(rpc("SendStreamingMessage", {}), [body[:9], body[9:]], {"Content-Type": content_type}))
    [flow] = load(export("har"))
    assert flow.response.content == body


def test_the_http_versions_are_those_that_the_client_spoke_and_was_answered_in(export):
    cassette = cassette_of(step := send(task("COMPLETED")))
    with Tap("replay", cassette) as tap:
        call(tap.url, step)
        with httpx.Client(http1=False, http2=True, trust_env=False) as client:
            client.post(tap.url, content=step.request_bytes, headers=step.request_headers).raise_for_status()
        with socket.create_connection(("127.0.0.1", httpx.URL(tap.url).port)) as old:
            old.sendall(
                b"POST / HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s" % (len(step.request_bytes), step.request_bytes)
            )
            answered_in = old.makefile("rb").read().split()[0].decode()
    assert versions(export("har")) == [("HTTP/1.1", "HTTP/1.1"), ("HTTP/2", "HTTP/2"), ("HTTP/1.0", answered_in)]


def test_an_http_version_that_was_not_recorded_is_not_made_up(export):
    grpc = {"path": "/lf.a2a.v1.A2AService/GetTask", "headers": {"Content-Type": "application/grpc"}}
    record(send(task("COMPLETED")), Step({"id": "t1"}, [], status=None, **grpc))
    assert versions(export("har")) == [("", ""), ("HTTP/2", "")]


def test_compressed_bodies_are_plain(export):
    asked, answered = json.dumps(rpc("GetTask", {"id": "t1"})).encode(), result(task("COMPLETED", "paper"))
    zipped = {"Content-Encoding": "gzip"}
    # The proxy hands the recorder a request's body already plain, under its original headers.
    record(Step(asked, [gzip.compress(answered)], JSON | zipped, headers=zipped))
    [flow] = load(export("har"))
    assert (flow.request.content, flow.response.content) == (asked, answered)
    assert "content-encoding" not in flow.response.headers


def test_a_binary_request_is_kept_beside_its_text(export):
    record(Step(b"\xff\x00\xfe", [b"{}"], path="/message:send"))
    [entry] = entries(path := export("har"))
    assert base64.b64decode(entry["request"]["postData"]["_base64"]) == b"\xff\x00\xfe"
    assert len(load(path)) == 1


def test_calls_that_broke_say_how(export):
    cut = stream([*lifecycle("a")[:2], b"data: {", CUT])
    with recording() as session:
        session.ask(send(b"", status=None)).end(EndReason.UNREACHABLE, "connection refused")
        session.play(cut)
        session.ask(send(b"", status=None))
    path = export("har")
    assert [(flow.response.status_code, flow.response.content) for flow in load(path)] == [
        (0, b""),
        (200, cut.reply_bytes),
        (0, b""),
    ]
    assert [entry["response"]["_error"] for entry in entries(path)] == [
        "unreachable: connection refused",
        "peer-closed",
        "interrupted: a2atap was stopped",
    ]


def test_bytes_that_are_not_text_in_a_header_or_a_url_spoil_nothing(export):
    record(send(task("COMPLETED"), path="/caf\u00e9?q=\u00e9&blank=", reply_headers=JSON | {"X-Note": "caf\udce9"}))
    [flow] = load(path := export("har"))
    assert (flow.request.path, flow.response.headers["X-Note"]) == ("/caf%C3%A9?q=%C3%A9&blank=", "café")
    assert entries(path)[0]["request"]["queryString"] == [{"name": "q", "value": "é"}, {"name": "blank", "value": ""}]


def test_the_file_has_no_secret_and_nothing_that_a_terminal_obeys(export):
    raw = 'data: {"result":{"text":"\x9b31m \u202e open-sesame-1234"}}\n\n'.encode()
    charset = {"Content-Type": SSE["Content-Type"] + "; charset=utf-8"}
    record(stream([raw], reply_headers=charset, headers=bearer("open-sesame-1234")))
    text = (path := export("har")).read_text()
    assert "sesame" not in text
    assert text.replace("\n", "").isprintable()
    assert "\x9b31m \u202e [redacted" in load(path)[0].response.text


def test_an_empty_run_loads(export):
    record()
    assert load(export("har")) == []


def test_captured_calls_are_entries_in_time_order(export):
    record_whole_agent()
    entries = json.loads(export("har").read_text())["log"]["entries"]
    assert [entry["comment"].split()[0] for entry in entries] == ["h1", "m1", "c1", "m2", "t1", "t2", "h2", "m3"]
    assert entries[3]["_captured"].items() >= {"kind": "model", "parent": "d1", "input_tokens": 1200}.items()
    assert "Five euros" in entries[3]["response"]["content"]["text"] and "_a2a" not in entries[3]
