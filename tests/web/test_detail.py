"""The detail pane's endpoints, called in this process."""

import base64
import time
from inspect import signature

import pytest

from a2atap.model.traffic import EndReason, Request
from a2atap.server.config import ListenAddress, WebConfig
from a2atap.util.errors import BadInput
from a2atap.viewmodel.pane import content
from a2atap.web.api import detail
from a2atap.web.context import WebContext
from support.captured import steps
from support.recordings import DB, record, recording
from support.traffic import card, error, fetch_card, lifecycle, message, poll, send, stream, task
from support.waiting import wait_for


@pytest.fixture
def ask():
    context = WebContext(WebConfig(DB, ListenAddress("127.0.0.1", 0)))

    def call(endpoint, handle, **more):
        model = list(signature(endpoint).parameters.values())[1].annotation
        return endpoint(context, model(id=handle, **more))

    yield call
    context.file.close()


def texts(page):
    return [(row.sender, row.block.text) for row in page.rows if hasattr(row.block, "text")]


def words(line):
    return "".join(label.text for label in line)


def test_a_conversation_has_each_turn_and_whole_artifacts(ask):
    record(
        send(task("INPUT_REQUIRED", says="Where to?"), "Book a flight"),
        stream(lifecycle("Os", "lo it is"), message("Oslo", taskId="t1")),
        poll(task("COMPLETED", "Os", "lo it is")),
    )
    expected = [("caller", "Book a flight"), ("peer", "Where to?"), ("caller", "Oslo"), (None, "Oslo it is")]
    assert texts(ask(detail.content, "d1")) == texts(ask(detail.content, "t1")) == expected
    assert texts(ask(detail.content, "c2")) == expected[2:]
    assert texts(ask(detail.content, "d1", first=1, count=2)) == expected[1:3]
    assert [call.id for call in ask(detail.summary, "d1").calls] == ["c1", "c2", "c3"]


def test_an_error_is_in_the_conversation(ask):
    record(send(error(-32603, "out of coffee")))
    assert words(ask(detail.content, "c1").rows[-1].block.line) == "c1  out of coffee"


def test_a_task_id_that_two_runs_have_is_told_apart_by_the_run(ask):
    record(send(task("COMPLETED", "first")))
    record(send(task("COMPLETED", "second")))
    assert [texts(ask(detail.content, "t1", run=run))[-1][1] for run in (1, 2, None)] == ["first", "second", "second"]


def test_a_long_stream_says_that_it_was_not_all_read(ask, monkeypatch):
    monkeypatch.setattr(content, "_EVENTS_READ", 4)
    record(stream(lifecycle(*"abcd")))
    cut, whole = ask(detail.content, "d1"), ask(detail.content, "d1", read_all=True)
    assert (cut.rows[0].block.type, texts(cut)[-1][1]) == ("unread", "ab")
    assert (whole.rows[0].block.type, texts(whole)[-1][1]) == ("text", "abcd")


def test_large_parts_are_cut_and_can_be_had_whole(ask):
    raw = base64.b64encode(bytes(range(256)) * 2400).decode()
    parts = [{"text": "é" * 30_000}, {"raw": raw}]
    record(send(task("COMPLETED", artifacts=[{"artifactId": "a", "parts": parts}])))
    text, file = ask(detail.content, "c1").rows[-2:]
    assert (text.block.omitted, file.block.base64, file.block.size) == (10_000, None, 614_400)
    assert ask(detail.block, "c1", key=text.key).text == "é" * 30_000
    assert ask(detail.block, "c1", key=file.key).base64 == raw
    [cut] = ask(detail.traffic, "c1").messages["reply"].pieces
    whole = ask(detail.piece, "c1", side="reply", index=0)
    assert len(cut.data) + cut.omitted == len(whole.data) > len(cut.data)


def test_bytes_that_are_not_text_stay_exact(ask):
    record(send(b"\xff\x00ab"))
    [piece] = ask(detail.traffic, "c1").messages["reply"].pieces
    assert (piece.is_binary, base64.b64decode(piece.data)) == (True, b"\xff\x00ab")
    assert base64.b64decode(ask(detail.body, "c1", side="reply")) == b"\xff\x00ab"


def test_a_request_that_was_edited_has_its_original(ask):
    with recording() as session:
        session.play(step := send(task("COMPLETED")))
        sent, original = (Request("POST", "http://peer/", (), body) for body in (step.request_bytes, b"before"))
        session.recorder.begin("peer", time.time(), sent, original_request=original).end(EndReason.UNREACHABLE)
    assert [ask(detail.summary, handle).calls[0].is_rewritten for handle in ("c1", "c2")] == [False, True]
    assert ask(detail.traffic, "c2").messages["original_request"].pieces[0].data == "before"


def test_a_long_gap_stands_out(ask, monkeypatch):
    step = stream(lifecycle("a", "b"))
    now = [time.time()]
    with monkeypatch.context() as patch, recording() as session:
        patch.setattr(time, "time", lambda: now[0])
        writer = session.ask(step)
        for gap, data in zip([0.1, 0.1, 3, 0.1, 0.1], step.chunks, strict=True):
            now[0] += gap
            writer.data(data)
    page = ask(detail.events, "d1", first=2, count=2)
    assert (page.total, page.longest) == (6, 3)
    assert [(row.gap, row.is_long_gap, words(row.line)) for row in page.rows] == [
        (0.1, False, "e2  status  working"),
        (3, True, "e3  artifact  a"),
    ]


def test_an_agent_has_its_card_and_its_address(ask):
    record(fetch_card(card("http://peer/")), send(task("COMPLETED")))
    assert ask(detail.summary, "agent:peer").url == "http://peer"
    assert ask(detail.content, "agent:peer").rows[0].block.card.name == card()["name"]
    assert words(ask(detail.summary, "agent:client").detail.facts[-1].value) == "1 delegation"


def test_a_peer_that_was_not_declared_is_reached_by_its_card(ask):
    with recording() as session:
        session.play(fetch_card(card("http://other/")), peer="other")
    assert ask(detail.summary, "agent:other").url == "http://other/.well-known/agent-card.json"


def test_a_finding_shows_on_every_call_that_has_it(ask):
    record(*[send(b"not JSON")] * 102, send(task("COMPLETED")))

    def findings(handle):
        found = wait_for(lambda: ask(detail.findings, handle, run=1).value, "the findings")
        return {(each.rule, each.calls) for each in found.findings if each.severity.text == "error"}

    assert {calls for _, calls in findings("d102")} == {"c102"}
    assert {rule for rule, _ in findings("agent:peer")} >= {rule for rule, _ in findings("c102")}
    assert findings("c103") == set()


def test_snippets_are_about_the_delegation_and_the_first_call(ask):
    record(stream(lifecycle("yes")))
    assert ask(detail.snippet, "e2", kind="assertion").startswith('some delegation where peer == "peer" and text ==')
    assert "SendStreamingMessage" in ask(detail.snippet, "d1", kind="curl")


@pytest.mark.parametrize(
    "endpoint, handle, more, said",
    [
        (detail.summary, "c9", {}, "there is no call, event, delegation or task c9"),
        (detail.summary, "agent:nobody", {}, "run 1 has no agent named nobody"),
        (detail.events, "agent:peer", {}, "an agent has no traffic"),
        (detail.block, "d1", {"key": "x"}, "no longer there"),
        (detail.body, "c1", {"side": "original_reply"}, "has no original reply"),
        (detail.piece, "c1", {"side": "reply", "index": 1}, "has no frame 1"),
    ],
)
def test_what_is_not_there_is_named(ask, endpoint, handle, more, said):
    record(send(task("COMPLETED")))
    with pytest.raises(BadInput, match=said):
        ask(endpoint, handle, **more)


def test_a_task_and_a_tool_call_of_the_same_name_can_each_be_opened(ask):
    with recording() as session:
        session.play(send(task("COMPLETED", id="t1")), send(task("COMPLETED", id="d1")))
        steps.play(session, "mcp", steps.mcp(steps.tool_request(), [steps.tool_result("1.10")]))
    kinds = [ask(detail.summary, handle).kind for handle in ("t1", "task:t1", "d1", "task:d1")]
    assert kinds == ["tool_call", "task", "delegation", "task"]


def test_the_events_of_a_model_or_a_tool_call_are_in_words(ask):
    def calling(**function):
        return steps.event({"choices": [{"index": 0, "delta": {"tool_calls": [{"index": 0, "function": function}]}}]})

    whole = steps.chat(answer=None, tool_calls=[{"function": {"name": "rate", "arguments": '{"of": "EUR"}'}}])
    pieces = [*steps.deltas("Let me see."), calling(name="rate"), calling(arguments='{"of'), b"data: [DONE]\n\n"]
    with recording() as session:
        steps.play(session, "model", whole, steps.chat_stream(pieces))
        steps.play(session, "mcp", steps.mcp(steps.tool_request(), [steps.tool_result("no rate", isError=True)]))
    said = [[words(row.line) for row in ask(detail.events, handle).rows[1:]] for handle in ("m1", "m2", "t1")]
    assert said == [
        ['asks for  rate({"of":"EUR"})', "tokens  40 in, 7 out"],
        ["text  Let me see.", "asks for  rate()", 'arguments  {"of', "[DONE]"],
        ["error  no rate"],
    ]
