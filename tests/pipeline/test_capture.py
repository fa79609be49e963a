"""Which calls besides A2A the pipeline records, replays and rewrites."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from a2atap.cassette.reader import read_cassette
from a2atap.model.traffic import CallKind, EndReason, Frame
from a2atap.replay.replayer import Replayer, replay_setup
from a2atap.rewrite.rewriter import Rewriter
from a2atap.util.errors import BadInput
from support.pipeline import body_of, in_process_tap
from support.recordings import rows
from support.replaying import save
from support.traffic import SSE, Step, encode, result, rpc, send, task

MODEL, MCP, HTTP = ALL = CallKind.MODEL, CallKind.MCP, CallKind.HTTP
ELSEWHERE = "http://elsewhere"


def ask(text="hi", chunks=None, **more):
    answer = {"choices": [{"index": 0, "message": {"role": "assistant", "content": "hello"}}]}
    request = {"model": "tiny", "messages": [{"role": "user", "content": text}]}
    return Step(request, chunks or [encode(answer)], **{"path": "/v1/chat/completions", "headers": {}, **more})


TOOL = Step(rpc("tools/call", {"name": "rate"}, 1), [result({"content": []}, 1)], path="/mcp", headers={})
PAGE = Step(None, [b"<html>"], {"Content-Type": "text/html"}, path="/page", headers={})
OTHER_TASK = Step(None, [b'{"title": "laundry"}'], path="/tasks/7", headers={})
OLD_POLL = Step(None, [encode(task("WORKING"))], path="/v1/tasks/t1", headers={})
EVENTS = Step(None, [b"data: 1\n\n"], SSE, path="/news", headers={"Accept": "text/event-stream"})
MCP_STREAM = replace(EVENTS, chunks=[b"event: end", b"point\ndata: /messages?session_id=1\n\n"], path="/sse")
SOCKET = Step(None, [], status=426, path="/ws", headers={"Connection": "Upgrade", "Upgrade": "websocket"})
STEPS = ask(), TOOL, PAGE, OTHER_TASK, EVENTS, MCP_STREAM, SOCKET


def record(kinds, *steps, **options):
    with in_process_tap({"capture": tuple(kinds), "mode": "proxy"}, capture=frozenset(kinds), **options) as tap:
        tap.replies = [tap.call(step, ELSEWHERE) for step in steps]
    return tap


def replaying(live=(), **options):
    cassette = read_cassette(Path("c.jsonl"))
    setup = replay_setup(cassette)
    replayer = Replayer(cassette, setup, live=live)
    kinds = {"capture": frozenset(setup.capture), "live": frozenset(live)}
    return in_process_tap({"capture": setup.capture}, replayer=replayer, **kinds, **options)


def rewriter(rule):
    made = Rewriter(["peer"], print)
    made.add(made.reader.parse(rule))
    return made


@pytest.mark.parametrize(
    ("kind", "paths"),
    [(MODEL, ["/v1/chat/completions"]), (MCP, ["/mcp", "/sse"]), (HTTP, ["/page", "/tasks/7", "/news"])],
)
def test_each_kind_is_stored_only_if_it_is_named(kind, paths):
    tap = record([kind], *STEPS)
    assert [body_of(reply) for reply in tap.replies] == [step.reply_bytes for step in STEPS]
    cassette = read_cassette(save())
    assert [(each.kind, each.request.url) for each in cassette.captured] == [(kind, ELSEWHERE + each) for each in paths]
    assert cassette.exchanges == []


def test_the_summary_counts_what_was_not_captured():
    note = record([], ask(), ask(), TOOL, PAGE).results.uncaptured_note()
    assert note.startswith("2 model calls and 1 MCP call passed") and "--capture model --capture mcp" in note
    assert record(ALL, ask(), TOOL).results.uncaptured_note() is None


def test_a_replayed_kind_reaches_no_server_even_when_it_misses():
    record(ALL, ask(), PAGE, OTHER_TASK)
    save()
    misses = ask("other"), TOOL, replace(PAGE, path="/new"), replace(OTHER_TASK, path="/tasks/8"), EVENTS
    with replaying(passes_others=True) as tap:
        assert [body_of(tap.call(step, ELSEWHERE)) for step in (PAGE, OTHER_TASK)] == [
            b"<html>",
            OTHER_TASK.reply_bytes,
        ]
        assert all(tap.call(step, ELSEWHERE)[0].status < 500 for step in misses)
    assert tap.sent == [] and len(tap.results.misses) == len(misses)


def test_a_live_kind_leaves_even_when_offline_and_is_counted():
    record([MODEL, MCP], ask(), TOOL)
    save()
    with replaying(live=[MODEL]) as tap:
        statuses = [tap.call(step, ELSEWHERE)[0].status for step in (ask("new"), TOOL, PAGE)]
    assert statuses == [200, 200, 502] and tap.results.left == {"elsewhere:80": 1}
    assert rows("model_calls", "text", "replayed") == [("new", False)]


@pytest.mark.parametrize(
    ("rule", "statuses"),
    [
        ("http=429", [200, 200, 200, 429]),
        ('http=429 when url contains "http"', [200, 200, 200, 429]),
        ('http=429 when kind == "model"', [429, 200, 200, 200]),
        ('http=429 when kind == "mcp" and tool == "rate"', [200, 429, 200, 200]),
        ('http=429 when kind == "model" and text == "other"', [200, 200, 200, 200]),
        ('http=429 times=2 when kind != "a2a"', [429, 429, 200, 200]),
    ],
)
@pytest.mark.parametrize("kinds", [(), ALL])
def test_a_rewrite_reaches_other_kinds_only_if_it_names_kind(rule, statuses, kinds):
    tap = record(kinds, ask(), TOOL, PAGE, send(task("COMPLETED")), rewriter=rewriter(rule))
    assert [reply[0].status for reply in tap.replies] == statuses


def test_cut_counts_the_events_of_a_model_stream():
    lines = b"".join(encode({"message": {"content": word}}) + b"\n" for word in "abc")
    step = ask(chunks=[lines], reply_headers={"Content-Type": "application/x-ndjson"}, path="/api/chat")
    [reply] = record(ALL, step, rewriter=rewriter('cut=2 when kind == "model"')).replies
    assert [json.loads(part.data)["message"]["content"] for part in reply if isinstance(part, Frame)] == ["a", "b"]
    assert reply[-1] is EndReason.PEER_CLOSED and rows("model_calls", "reply") == ["ab"]


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        ('state=failed when kind == "model"', "only for A2A calls"),
        ('drop when model == "tiny"', 'Add kind == "model"'),
        ('drop when kind == "modle"', "model"),
    ],
)
def test_a_rule_that_could_never_fire_is_refused(rule, says):
    with pytest.raises(BadInput, match=says):
        rewriter(rule)


@pytest.mark.parametrize("origin", [ELSEWHERE, "http://peer"])
def test_live_http_lets_out_a_call_that_only_its_reply_can_tell_from_a2a(origin):
    record(ALL, PAGE, send(task("COMPLETED")))
    save()
    with replaying(live=[HTTP]) as tap:
        assert body_of(tap.call(OTHER_TASK, origin)) == OTHER_TASK.reply_bytes
    assert tap.results.misses == [] and rows("http_calls", "replayed") == [False]


@pytest.mark.parametrize(
    ("live", "harmless", "step", "kind"),
    [(HTTP, EVENTS, MCP_STREAM, "MCP"), (MCP, MCP_STREAM, EVENTS, "HTTP"), (HTTP, OTHER_TASK, OLD_POLL, "A2A")],
)
def test_a_call_that_was_let_out_and_is_of_a_replayed_kind_is_a_miss(live, harmless, step, kind):
    record(ALL, PAGE, TOOL)
    save()
    with replaying(live=[live]) as tap:
        assert body_of(tap.call(harmless, ELSEWHERE)) == harmless.reply_bytes and tap.results.misses == []
        tap.call(step, ELSEWHERE)
    [miss] = tap.results.misses
    assert f"turned out to be {kind}" in str(miss)


def test_a_forwarded_miss_is_stored_as_the_kind_that_its_reply_shows():
    record(ALL, PAGE)
    save()
    with replaying(forwards_misses=True) as tap:
        for step in (MCP_STREAM, EVENTS, OTHER_TASK, OLD_POLL):
            assert body_of(tap.call(step, ELSEWHERE)) == step.reply_bytes
    cassette = read_cassette(save("new.jsonl"))
    assert [each.kind for each in cassette.captured] == [MCP, HTTP, HTTP] and len(cassette.exchanges) == 1
    assert tap.results.forwarded == 4


def test_a_websocket_at_a_path_that_a2a_has_too_is_not_stored():
    record(ALL, replace(SOCKET, path="/tasks"))
    assert rows("http_calls") == []
