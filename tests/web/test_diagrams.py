"""The agent graph and the sequence, read a batch at a time."""

import json
import time

import pytest

from a2atap.model.runs import RunConfig
from a2atap.model.traffic import EndReason, Request
from a2atap.store.read import feed
from a2atap.store.read.recording import Recording
from a2atap.store.write.ingest import IngestPipeline
from a2atap.viewmodel.diagrams import agent_graph
from a2atap.viewmodel.diagrams.run_diagrams import RunDiagrams
from support.captured import steps as captured
from support.recordings import DB, record, recording
from support.traffic import card, error, fetch_card, lifecycle, message, poll, rpc, send, stream, task


def read(method, *arguments):
    with Recording.open(DB) as opened:
        return method(opened, *arguments)


def edges(diagrams):
    return {(edge.caller, edge.callee): edge.label for edge in read(diagrams.graph).edges}


def labels(diagrams, *wanted):
    return [step.label for step in read(diagrams.steps, *wanted).rows]


def test_the_graph_counts_calls_failures_and_tokens():
    with recording("a", "b", "c", "idle", capture=captured.ALL) as session:
        session.play(fetch_card(card()), send(task("COMPLETED")), send(task("FAILED", id="t2")), peer="a")
        session.play(send(b"", status=None), peer="b")
        session.play(fetch_card(card()), peer="c")
        captured.play(session, "model", captured.chat(), captured.chat(tokens=(1000, 1)))
        setup = captured.mcp(rpc("tools/list", {}), [captured.tool_result("")])
        captured.play(session, "mcp", setup, captured.mcp(captured.tool_request(), [captured.tool_result("7")]))
    graph = read(RunDiagrams().graph)
    assert [(edge.callee, edge.label, edge.tone, edge.dashed) for edge in graph.edges] == [
        ("a", "1 of 2 failed", "warning", False),
        ("b", "1 failed", "bad", False),
        ("c", "1 call", "", True),
        ("tiny-1", "2", "", False),
        ("mcp.test:81", "1", "", False),
    ]
    assert [(node.kind, node.note) for node in graph.nodes if node.kind != "agent"] == [
        ("client", ""),
        ("model", "1,040 in, 8 out"),
        ("tool", ""),
    ]


def test_a_call_made_while_a_peer_works_has_an_unknown_caller():
    with recording("a", "b") as session:
        outer = session.ask(step := send(task("COMPLETED")), "a")
        session.play(send(task("COMPLETED")), peer="b")
        session.finish(outer, step)
        session.play(send(task("COMPLETED", id="t2")), peer="b")
    assert edges(RunDiagrams()) == {("client", "a"): "1", ("unknown caller", "b"): "1", ("client", "b"): "1"}
    requests = [step.sender for step in read(RunDiagrams().steps).rows if step.kind == "request"]
    assert requests == ["client", "unknown caller", "client"]


def test_a_peer_named_client_is_not_the_client():
    with recording("client") as session:
        session.play(send(task("COMPLETED")), peer="client")
    assert edges(RunDiagrams()) == {("client'", "client"): "1"}


def test_agents_past_the_limit_are_counted(monkeypatch):
    monkeypatch.setattr(agent_graph, "MOST_NODES", 2)
    with recording() as session:
        for name in "abc":
            session.play(send(task("COMPLETED")), peer=name)
    graph = read(RunDiagrams().graph)
    assert ([node.name for node in graph.nodes], len(graph.edges), graph.left_out) == (["client", "a"], 1, 2)


class LiveRun:
    """Commits each step at once, so that a test can look between two."""

    def __init__(self):
        self.ingest = IngestPipeline(DB, RunConfig("record"), pytest.fail)

    def begin(self, key, step):
        request = Request("POST", "http://peer/", (), json.dumps(step.request).encode())
        self.ingest.begin(key, "peer", time.time(), request, ())
        self.ingest.commit()

    def answer(self, key, step, ending=EndReason.OK):
        self.ingest.head(key, time.time(), 200, tuple(step.reply_headers.items()))
        for chunk in step.chunks:
            self.ingest.data(key, time.time(), chunk)
        self.ingest.end(key, time.time(), ending, None)
        self.ingest.commit()


def test_both_follow_a_live_run_and_agree_with_a_fresh_reading():
    run, diagrams = LiveRun(), RunDiagrams()

    def shown():
        assert read(diagrams.steps) == read(RunDiagrams().steps)
        return edges(diagrams)["client", "peer"], labels(diagrams)

    run.begin(1, step := stream(lifecycle()[:1]))
    assert shown() == ("1 · 1 open", ["hi"])
    run.answer(1, step, EndReason.CLIENT_CLOSED)
    assert shown() == ("1 · 1 open", ["hi", "submitted", "stopped listening"])
    run.begin(2, step := poll(task("INPUT_REQUIRED")))
    run.answer(2, step)
    assert shown() == ("1", ["hi", "submitted", "input-required"])
    run.begin(3, step := send(task("FAILED"), message("Oslo", taskId="t1")))
    run.answer(3, step)
    assert shown() == ("1 failed", ["hi", "submitted", "input-required", "Oslo", "failed"])
    run.begin(4, poll(task("FAILED")))
    assert shown()[1][-1] == "failed"
    run.ingest.close(lost=0)
    assert shown()[1][-2:] == ["GetTask", "interrupted"]


def test_a_large_run_is_read_over_several_calls(monkeypatch):
    record(*(send(task("COMPLETED", id=f"t{n}"), f"ask {n}") for n in range(7)))
    whole = read(RunDiagrams().steps)
    monkeypatch.setattr(feed, "BATCH", 2)
    diagrams = RunDiagrams(seconds=0)
    slices = [read(diagrams.steps, 1, 2) for _ in range(4)]
    assert [(each.total, each.is_complete) for each in slices] == [(4, False), (8, False), (12, False), (14, True)]
    assert all(each.rows == whole.rows[1:3] for each in slices)
    assert edges(diagrams) == {("client", "peer"): "7"}


def test_rows_and_failures_are_found():
    record(fetch_card(card()), send(error(-32603)), stream(lifecycle("ok")), send(task("REJECTED", id="t2")))
    diagrams = RunDiagrams()
    steps = read(diagrams.steps)
    assert (steps.total, steps.failures) == (8, 2)
    assert [diagrams.next_failure(after) for after in (-1, 1, 6, 7, 99)] == [1, 7, 7, 1, 1]
    rows = ("d2", "c4", steps.rows[4].id, "c1", "d99")
    assert [read(diagrams.index_of, row) for row in rows] == [2, 6, 4, None, None]
