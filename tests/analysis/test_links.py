"""Which delegation caused which, and where the time went."""

import subprocess
import sys

import pytest

from a2atap.analysis.timing import LAG, PEER, WAITING, Observation, lags, split
from support.captured.steps import CHAT, chat
from support.cli import Tap, a2atap, forward
from support.recordings import recording, rows
from support.sockets.scripted import begin, call, scripted
from support.traffic import message, send, stream, task
from support.waiting import free_port, is_listening, wait_for

TRACE, OTHER_TRACE = "ab" * 16, "cd" * 16
DONE = task("COMPLETED")

RELAY = """
import http.server, subprocess, sys
class Relay(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        onward = "import sys, urllib.request as r; sys.stdout.buffer.write(r.urlopen(*sys.argv[1:2], {!r}).read())"
        reply = subprocess.check_output([sys.executable, "-c", onward.format(body), sys.argv[2]])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(reply)
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Relay).serve_forever()
"""


def traced(span, trace=TRACE):
    return send(DONE, headers={"traceparent": f"00-{trace}-{span * 16}-01"})


def with_ids(**ids):
    return send(DONE, message("hi", metadata={"a2a.trace": {"traceId": "trace-1", **ids}}))


def overlapping(**steps):
    """Each peer is called while the earlier ones are still at work."""
    with recording(*steps) as session:
        call_writers = [(session.ask(step, peer), step) for peer, step in steps.items()]
        for call_writer, step in reversed(call_writers):
            session.finish(call_writer, step)
    return rows("delegations", "parent", "link", "caller")


def test_a_trace_header_links_a_chain():
    assert overlapping(a=traced("1"), b=traced("2"), c=traced("3")) == [
        (None, None, None),
        ("d1", "traceparent", "a"),
        ("d2", "traceparent", "b"),
    ]


def test_metadata_names_the_parent_among_siblings():
    first, second = with_ids(spanId="b", parentSpanId="a"), with_ids(spanId="c", parentSpanId="a")
    found = overlapping(a=with_ids(spanId="a"), b=first, c=second)
    assert found[1:] == [("d1", "a2a.trace", "a")] * 2


@pytest.mark.parametrize(
    "steps", [(send(DONE), send(DONE)), (traced("1"), traced("2", OTHER_TRACE)), (traced("1", "0" * 32),) * 2]
)
def test_overlap_alone_links_nothing(steps):
    assert overlapping(a=steps[0], b=steps[1]) == [(None, None, None)] * 2


@pytest.mark.parametrize(("cited", "parent"), [(["t1"], "d1"), (["t1", "t2"], None), (["t9"], None)])
def test_a_reference_links_if_it_names_one_task(cited, parent):
    with recording("a", "b") as session:
        session.play(send(task("WORKING", id="t1")), send(task("WORKING", id="t2")), peer="a")
        session.play(send(DONE, message("hi", referenceTaskIds=cited)), peer="b")
    assert rows("delegations", "parent", "link")[-1] == (parent, parent and "reference")


def test_one_clients_parallel_calls_in_one_trace_are_siblings(agent):
    slow = stream([], "slow 30", headers=traced("1").headers | {"A2A-Version": "1.0"})
    with scripted(send(DONE)) as b, Tap("record", *forward(a=agent("py"), b=b.url)) as tap, begin(tap.urls["a"], slow):
        call(tap.urls["b"], traced("2"))
    assert rows("delegations", "state", "parent") == [("working", None), ("completed", None)]


def test_a_call_by_a_child_of_the_peers_process_is_linked_and_a_cassette_keeps_that():
    port, step = free_port(), send(DONE)
    with scripted(step) as inner, Tap("record", *forward(outer=f"http://127.0.0.1:{port}", inner=inner.url)) as tap:
        relay = subprocess.Popen([sys.executable, "-c", RELAY, str(port), tap.urls["inner"]])
        try:
            wait_for(lambda: is_listening(port), "the relay")
            call(tap.urls["outer"], step)
        finally:
            relay.kill()
    assert rows("delegations", "parent", "link", "caller") == [(None, None, None), ("d1", "process", "outer")]
    outer, inner = rows("delegations")
    assert outer["waiting_time"] == pytest.approx(inner["duration"], abs=1e-3)
    assert outer["peer_time"] + outer["waiting_time"] == pytest.approx(outer["duration"], abs=1e-3)
    a2atap("export", "--format", "cassette", "-o", "c.jsonl")
    linked = 'exactly 1 delegation where caller == "outer" and link == "process"'
    assert a2atap("assert", "--cassette", "c.jsonl", linked).returncode == 0


def test_a_model_call_is_linked_by_the_process_that_made_it():
    port = free_port()
    with (
        scripted(chat(tokens=(9, 1)), chat(tokens=(40, 7))) as model,
        Tap("record", "--capture", "model", *forward(outer=f"http://127.0.0.1:{port}", model=model.url)) as tap,
    ):
        asks_the_model = RELAY.replace("format(body)", f"format({chat().request_bytes!r})")
        relay = subprocess.Popen(
            [sys.executable, "-c", asks_the_model, str(port), tap.urls["model"].rstrip("/") + CHAT]
        )
        try:
            wait_for(lambda: is_listening(port), "the relay")
            call(tap.urls["model"], chat())
            call(tap.urls["outer"], send(DONE))
        finally:
            relay.kill()
    assert rows("model_calls", "caller", "parent") == [(None, None), ("outer", "d1")]
    assert rows("delegations", "input_tokens", "output_tokens") == [(40, 7)]


def polled(at, state, stamp=None):
    return Observation(at, state, at - 0.5, is_poll=True, is_turn=False, stamp=lambda: stamp)


def turn(at, state):
    return Observation(at, state, at - 0.5, is_poll=False, is_turn=True, stamp=lambda: None)


@pytest.mark.parametrize(
    ("observations", "lagging"),
    [
        ([turn(1, "working"), polled(10, "completed", stamp=3)], [(3, 9.5)]),
        ([turn(1, "working"), polled(10, "completed", stamp=500)], [(1, 9.5)]),
        ([turn(1, "working"), polled(5, "working"), polled(10, "completed")], [(5, 9.5)]),
        ([turn(1, "input-required"), turn(8, "completed")], [(1, 7.5)]),
        ([turn(1, "working"), turn(8, "completed")], []),
    ],
)
def test_lag_is_the_time_until_the_caller_notices_or_answers(observations, lagging):
    assert lags(observations) == lagging


def test_each_moment_has_one_cause():
    stretches = split((0, 10), lagging=[(8, 12)], children=[(2, 5), (4, 9)])
    totals = {
        cause: sum(end - start for start, end, its in stretches if its == cause) for cause in (PEER, WAITING, LAG)
    }
    assert totals == {PEER: 2, WAITING: 6, LAG: 2}
