"""Model, MCP and other HTTP calls in a recording."""

import json
import threading
from dataclasses import replace

import pytest

from a2atap import open_recording
from a2atap.model.traffic import CallerIdentity, ClientConnection, EndReason
from a2atap.store.runs import delete_runs
from support.captured.steps import (
    ALL,
    CHAT,
    ask,
    chat,
    chat_stream,
    deltas,
    download,
    event,
    mcp,
    play,
    prompt,
    tool_request,
    tool_result,
    usage,
)
from support.cli import a2atap
from support.recordings import DB, on_disk, recording, rows
from support.traffic import CUT, SSE, Step, bearer, card, encode, error, fetch_card, result, rpc, send, task

DONE = task("COMPLETED")
STREAM_END = [event({"choices": [], **usage((12, 300))}), b"data: [DONE]\n\n"]


def record(kind, *steps):
    with recording(capture=ALL) as session:
        play(session, kind, *steps)


def holds(assertion):
    try:
        open_recording().expect(assertion)
    except AssertionError:
        return False
    return True


def wait_for_commit(session):
    saved = threading.Event()
    session.recorder.when_saved(saved.set)
    assert saved.wait(10)


def test_each_kind_has_its_source_and_a2a_has_the_others():
    wanted = [{"id": "1", "type": "function", "function": {"name": "rate", "arguments": "{}"}}]
    with recording(capture=ALL) as session:
        play(session, "model", chat("Buy paper", "Asking", tool_calls=wanted))
        play(session, "mcp", mcp(rpc("tools/list", {}), [result({"tools": []})]))
        play(session, "mcp", mcp(tool_request(of="EUR"), [tool_result("1.10")]))
        play(session, "http", download(b"plain", "text/plain"))
        session.play(send(DONE))
    fields = ("id", "provider", "model", "text", "reply", "tools", "input_tokens", "output_tokens", "error", "status")
    assert rows("model_calls", *fields) == [
        ("m1", "openai", "tiny-1", "Buy paper", "Asking", ["rate"], 40, 7, None, 200)
    ]
    assert rows("tool_calls", "id", "server", "tool", "arguments", "reply", "error") == [
        ("t1", "mcp.test:81", "rate", {"of": "EUR"}, "1.10", None)
    ]
    assert rows("http_calls", "id", "method", "host", "response") == [
        ("h1", "POST", "mcp.test", json.loads(result({"tools": []}))),
        ("h2", "GET", "http.test", "plain"),
    ]
    assert rows("calls", "method") == ["SendMessage"] and len(rows("events")) == 1
    assert set(rows("findings", "peer")) <= {"peer"}
    assert holds('every model_call has $.messages[0].content == "Buy paper"')
    assert holds('every tool_call has $.params.arguments.of == "EUR" and arguments.of == "EUR"')
    delete_runs(DB, [1])
    assert b"Buy paper" not in on_disk() and b"tiny-1" not in on_disk()


def test_a_long_stream_has_all_its_text_and_its_usage():
    words = [f"{n} " for n in range(300)]
    record("model", chat_stream([b": waiting\n\n"] * 50 + deltas(*words) + STREAM_END))
    [call] = rows("model_calls")
    assert (call["reply"], call["input_tokens"], call["output_tokens"]) == ("".join(words), 12, 300)
    assert len(call["response"]) == 302 and 0 <= call["first_event"] <= call["duration"]


@pytest.mark.parametrize(
    "step",
    [
        chat_stream([*deltas("fine"), CUT]),
        chat_stream([*deltas("fine"), b"data: {oops\n\n", *STREAM_END]),
        chat_stream([*deltas("fine"), b'data: {"choices']),
        Step(prompt("hi"), [b"\xff\x00"], path=CHAT),
        Step(prompt("hi"), [b'{"in": "an unknown shape"}'], path=CHAT),
    ],
)
def test_no_check_passes_on_what_a_reply_may_have_said(step):
    record("model", step)
    assert not holds('no model_call where reply contains "secret plan"')
    assert not holds('no model_call where tools contains "pay"')


def test_no_check_passes_on_a_prompt_that_could_not_be_read():
    record("model", Step(b'{"messages": [{"role": "user", "cont', chat().chunks, path=CHAT))
    assert not holds('no model_call where text contains "plan"')


@pytest.mark.parametrize(("ending", "expected"), [([], None), ([{"finishReason": "STOP"}], 9)])
def test_a_count_of_output_tokens_is_final_only_if_the_model_had_finished(ending, expected):
    counts = {"usageMetadata": {"promptTokenCount": 5, "candidatesTokenCount": 9}}
    step = Step({"contents": []}, [], SSE, path="/v1beta/models/g:streamGenerateContent?alt=sse")
    with recording(capture=ALL) as session:
        call_writer = ask(session, "model", step)
        call_writer.data(event({"candidates": ending, **counts}))
        call_writer.end(EndReason.CLIENT_CLOSED)
    assert rows("model_calls", "input_tokens", "output_tokens", "error") == [(5, expected, None)]


def test_a_call_that_failed_has_an_error():
    refused = Step(prompt("hi"), [b'{"error": {"message": "slow down"}}'], status=429, path=CHAT)
    with recording(capture=ALL) as session:
        play(session, "model", refused, Step(prompt("hi"), [], status=None, path=CHAT))
        play(session, "http", download(b"", status=404))
        play(session, "mcp", mcp(tool_request(), [tool_result("no rate", isError=True)]), mcp(tool_request(), [b"<p>"]))
        play(session, "mcp", mcp(rpc("prompts/list", {}), [error(-32601, "no prompts")]))
    assert rows("model_calls", "error") == ["slow down", "peer-closed"]
    assert rows("http_calls", "error") == ["HttpError", "no prompts"]
    assert rows("tool_calls", "error") == ["no rate", "no answer"]
    assert not holds('no tool_call where reply contains "1.10"')


def test_each_tool_call_of_a_batch_is_a_row():
    batch = [tool_request("a", 1), rpc("ping", {}, 2), tool_request("b", 3)]
    record("mcp", mcp(batch, [b"[%s,%s,%s]" % (tool_result("B", 3), result({}, 2), tool_result("A", 1))]))
    assert rows("tool_calls", "id", "tool", "reply") == [("t1", "a", "A"), ("t2", "b", "B")]


def test_an_answer_on_the_older_transports_stream_ends_its_tool_call():
    with recording(capture=ALL) as session:
        stream = ask(session, "mcp", mcp(None, [], "/sse", reply_headers=SSE))
        stream.data(b"event: endpoint\ndata: /messages\n\n")
        for name, number in (("a", 1), ("b", 2)):
            play(session, "mcp", mcp(tool_request(name, number), [], "/messages", status=202))
        wait_for_commit(session)
        assert not holds("every tool_call has error == null")
        stream.data(event(tool_result("A", 1)))
        stream.end(EndReason.CLIENT_CLOSED)
    assert rows("tool_calls", "reply", "error") == [("A", None), (None, "the session's stream ended")]
    assert rows("http_calls", "method", "error") == [("GET", None)]


def test_a_secret_that_is_learnt_late_leaves_captured_calls_and_their_columns():
    secret = "late-5f0c1b7e93a2"
    refused = Step(prompt(secret, model=secret), [encode({"error": f"bad {secret}"})], status=401, path=CHAT)
    with recording(capture=ALL) as session:
        play(session, "model", refused, chat_stream(deltas(secret[:8], secret[8:]) + STREAM_END))
        play(session, "mcp", mcp(tool_request(secret, key=secret), [tool_result(secret, isError=True)]))
        play(session, "http", download(secret.encode(), "text/plain"))
        wait_for_commit(session)
        assert secret.encode() in on_disk()
        session.play(send(DONE, headers=bearer(secret)))
    assert secret.encode() not in on_disk()
    assert secret not in str([rows(source) for source in ("model_calls", "tool_calls", "http_calls")])


def test_a_call_is_linked_by_its_trace_or_its_listener_and_never_by_overlap_alone():
    traced = {"traceparent": f"00-{'ab' * 16}-{'1' * 16}-01"}
    from_listener = ClientConnection("1", "127.0.0.1", 1, CallerIdentity("peer", is_step=False))
    with recording(capture=ALL) as session:
        play(session, "model", chat("before"))
        delegation = session.ask(step := send(DONE, headers=traced))
        play(session, "model", chat("traced", headers=traced), chat("overlapping"))
        play(session, "model", chat("listener"), client=from_listener)
        session.finish(delegation, step)
    assert rows("model_calls", "caller", "parent") == [(None, None), ("peer", "d1"), (None, None), ("peer", "d1")]
    assert holds('no model_call where text == "before" and caller == "peer"')
    assert not holds('no model_call where text == "overlapping" and caller == "peer"')
    assert not holds('no model_call where text == "overlapping" and parent == "d1"')


def test_the_agent_is_the_name_on_the_peers_card():
    with recording("peer", "other") as session:
        session.play(send(DONE), fetch_card(card(name="Flights")))
        session.play(send(DONE), peer="other")
    for source in ("calls", "events", "delegations", "tasks", "transitions"):
        assert set(rows(source, "peer", "agent")) == {("peer", "Flights"), ("other", None)}
    assert rows("cards", "agent") == ["Flights"]
    assert not holds('no delegation where agent == "Hotels"')


def test_a_misspelt_agent_is_an_error_and_one_that_got_no_calls_is_not():
    with recording("peer") as session:
        session.play(send(DONE), fetch_card(card(name="Flight Agent")))
    assert holds('no delegation where agent == "Hotel Agent"')
    for name, hint in (("Flihgt Agent", 'Did you mean "Flight Agent"'), ("peer", 'write peer == "peer"')):
        done = a2atap("assert", f'no delegation where agent in ["{name}"]')
        assert done.returncode == 2 and hint in done.stderr
    assert a2atap("assert", "--peer=Flight Agent 2", 'no call where agent == "Flight Agent 2"').returncode == 0


def test_a_model_call_whose_redirect_is_not_followed_has_failed():
    record("model", replace(chat(), status=307, chunks=[], reply_headers={"Location": "/v2" + CHAT}), chat("other"))
    assert [bool(error) for error in rows("model_calls", "error")] == [True, False] and not rows("http_calls")


def test_the_lines_of_a_models_stream_are_not_called_protobuf():
    line = encode({"message": {"role": "assistant", "content": "hi"}, "done": True}) + b"\n"
    record("model", Step(prompt("hi"), [line, line], {"Content-Type": "application/x-ndjson"}, path="/api/chat"))
    shown = a2atap("show", "m1", "--raw").stdout
    assert shown.count('"done"') == 2 and "protobuf" not in shown
