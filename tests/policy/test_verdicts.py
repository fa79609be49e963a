import json
import shutil
import threading

import httpx
import pytest

from support.cli import Tap, forward
from support.policies import manifest, rule
from support.recordings import DB, on_disk, rows
from support.replaying import cassette_of
from support.scenarios import Run
from support.sockets.network import ask, private_tls, through
from support.sockets.scripted import begin, call, scripted
from support.sockets.sdks import ROOT
from support.traffic import JSON, SSE, Step, bearer, card, encode, fetch_card, lifecycle, poll, send, stream, task

DECISIONS = ["allow", "warn", "escalate", "deny"]
BY_TEXT = [rule("snapshot.text", "equals", each, each) for each in DECISIONS]
STEPS = [send(task("COMPLETED", "Paper.", id=each), each) for each in DECISIONS]
NO_PASSWORD = rule("snapshot.reply", "contains", "password")


def verdicts():
    return sorted(rule for rule in rows("findings", "rule") if rule.startswith("policy/"))


def is_blocked(reply):
    return b"a2atap stopped this call" in reply


def test_without_enforcement_verdicts_are_recorded_and_nothing_changes():
    with scripted(*STEPS) as peer, Tap("record", *forward(shop=peer.url), "--acs", manifest(*BY_TEXT)) as tap:
        assert [call(tap.url, step) for step in STEPS] == [step.reply_bytes for step in STEPS]
    assert tap.code == 0 and verdicts() == ["policy/allow", "policy/deny", "policy/escalate", "policy/warn"]


def test_with_enforcement_the_peer_never_hears_of_a_denied_call():
    with (
        scripted(*STEPS) as peer,
        Tap("record", *forward(shop=peer.url), "--acs", manifest(*BY_TEXT), "--acs-enforce") as tap,
    ):
        assert [is_blocked(call(tap.url, step)) for step in STEPS] == [False, False, True, True]
    assert len(peer.received) == 2


def test_a_message_is_judged_however_it_is_wrapped():
    denied = STEPS[-1]
    body, old = denied.request_bytes, denied.request_bytes.replace(b"SendMessage", b"message/send")
    sends = [
        (body, denied.request_headers | {"Mcp-Session-Id": "1"}),
        (iter([body]), denied.request_headers | {"Content-Type": "application/octet-stream"}),
        (old.decode().encode("utf-16"), JSON),
    ]
    with (
        scripted() as peer,
        Tap("record", *forward(shop=peer.url), "--acs", manifest(*BY_TEXT), "--acs-enforce") as tap,
    ):
        for content, headers in sends:
            assert is_blocked(httpx.post(tap.url, content=content, headers=headers, trust_env=False).content)
    assert peer.received == [] and len(rows("calls")) == 3


@pytest.mark.parametrize("flags", [[], ["--acs-enforce"]])
def test_a_poll_is_judged_once_its_reply_shows_that_it_is_a2a(flags):
    chore = Step(None, [b'{"title": "change the password"}'], path="/todo/v1/tasks/7", headers={})
    polled = Step(None, [encode(task("COMPLETED", "password"))], path="/rest/v1/tasks/t1", headers={})
    with (
        scripted(chore, polled) as peer,
        Tap("record", *forward(shop=peer.url), "--acs", manifest(NO_PASSWORD, at="output"), *flags) as tap,
    ):
        assert call(tap.url, chore) == chore.reply_bytes and is_blocked(call(tap.url, polled)) == bool(flags)
    assert verdicts() == ["policy/deny"] and rows("calls", "method") == ["GetTask"]


@pytest.mark.parametrize("path", ["/api/tasks/live", "/v1/tasks/live"])
def test_enforcement_does_not_hold_another_apis_stream_of_tasks(path):
    gate = threading.Event()
    step = Step(None, [b"data: 1\n\n", gate, b"data: 2\n\n"], SSE, path=path, headers={})
    with (
        scripted(step) as peer,
        Tap("record", *forward(shop=peer.url), "--acs", manifest(NO_PASSWORD, at="output"), "--acs-enforce") as tap,
        begin(tap.url, step) as response,
    ):
        first = response.readline()
        gate.set()
        assert first + response.read() == step.reply_bytes
    assert rows("calls") == []


def test_replay_is_judged_too():
    cassette = cassette_of(*STEPS)
    with Tap("replay", cassette, "--db", "a2atap.db", "--strict", "--acs", manifest(*BY_TEXT), "--acs-enforce") as tap:
        assert [is_blocked(call(tap.url, step)) for step in STEPS] == [False, False, True, True]
    assert len(verdicts()) == 4 and tap.code == 1 and tap.log.count("or the policy stopped it") == 2


@pytest.mark.parametrize("http2", [False, True])
def test_the_proxy_enforces_inside_tls(http2):
    leak = stream(lifecycle("the pass", "word"))
    points = {"pre_tool_call": {"policy": "p"}, "output": {"policy": "p"}}
    flags = "--upstream-ca", "ca.pem", "--acs", manifest(*BY_TEXT[2:], NO_PASSWORD, intervention_points=points)
    with (
        scripted(*STEPS[:2], leak, tls=private_tls()) as peer,
        Tap("record", *flags, "--acs-enforce") as tap,
        through(tap, http2=http2) as client,
    ):
        replies = [ask(client, peer.url, step).content for step in (*STEPS, leak)]
    assert replies[:2] == [step.reply_bytes for step in STEPS[:2]] and all(map(is_blocked, replies[2:]))
    assert len(peer.received) == 3 and b"word" not in replies[-1]


@pytest.mark.parametrize(("tools", "is_odd"), [(["shopp"], True), (["shop", "bank"], False), ([], False)])
def test_a_tool_that_is_no_peer_is_pointed_out_while_a_peer_has_no_entry(tools, is_odd):
    path = manifest(tools={name: {} for name in tools})
    with scripted() as peer, Tap("record", *forward(shop=peer.url), "--acs", path) as tap:
        assert ("which is no peer, and nothing for shop" in tap.log) == is_odd


def test_a_stream_flows_while_it_is_only_watched():
    gate, events = threading.Event(), lifecycle("the pass", "word")
    step = stream([events[0], gate, *events[1:]])
    with (
        scripted(step) as peer,
        Tap("record", *forward(shop=peer.url), "--acs", manifest(NO_PASSWORD, at="output")) as tap,
        begin(tap.url, step) as response,
    ):
        first = response.readline()
        gate.set()
        assert first + response.read() == step.reply_bytes
    assert verdicts() == ["policy/deny"]


@pytest.mark.parametrize("point", ["post_tool_call", "output"])
def test_a_denied_reply_is_withheld_from_a_stream_and_from_a_poll(point):
    fine = stream(lifecycle("the pass", "port", id="t2"))
    steps = [
        stream(lifecycle("the pass", "word"), headers=bearer("till-7731-code")),
        poll(task("COMPLETED", "password")),
    ]
    with (
        scripted(*steps, fine) as peer,
        Tap("record", *forward(shop=peer.url), "--acs", manifest(NO_PASSWORD, at=point), "--acs-enforce") as tap,
    ):
        for step in steps:
            reply = call(tap.url, step)
            assert is_blocked(reply) and b"pass" not in reply
            assert json.loads(reply.removeprefix(b"data: "))["error"]["code"] == -32090
        assert call(tap.url, fine) == fine.reply_bytes
    assert b"till-7731-code" not in on_disk()


SCENARIO = """
    acs: acs.yaml
    agents: [{id: front, replies: [{delegate: back}]}, {id: back}]
    flow: [{to: front, message: a, expect: {response_status: 200}}, {to: front, message: b}]
    """


def test_a_denied_inner_hop_halts_a_run_only_under_enforcement():
    manifest(rule("snapshot.caller", "equals", "front"))
    assert Run(SCENARIO).code == 0 and "policy/deny" in verdicts()
    run = Run(SCENARIO, "--acs-enforce")
    assert run.code == 1 and run.statuses[:2] == ["failed", "skipped"] and "a call to back" in run.message("1.")


def test_a_denial_fails_only_its_own_peer_in_a_step_to_several():
    manifest(rule("snapshot.receiver", "equals", "bank"))
    agents = "[{id: bank}, {id: shop, replies: [{duration: 300ms}]}]"
    run = Run(f"{{acs: acs.yaml, agents: {agents}, flow: [{{to: [bank, shop], message: hi}}]}}", "--acs-enforce")
    assert run.code == 1 and run.statuses[:2] == ["failed", "passed"]


def test_an_observer_is_not_told_what_was_blocked():
    manifest(rule("snapshot.text", "contains", "plan"))
    with scripted(fetch_card(card()), send(task("COMPLETED"))) as auditor:
        agents = f"[{{id: shop}}, {{id: auditor, role: observer, url: '{auditor.url}'}}]"
        Run(f"{{acs: acs.yaml, agents: {agents}, flow: [{{to: shop, message: the plan}}]}}", "--acs-enforce")
    assert b"shop" in auditor.received[-1].body and b"plan" not in auditor.received[-1].body


def test_a_recording_of_format_2_opens_whole_with_its_verdicts():
    shutil.copy(ROOT / "tests" / "fixtures" / "format-2.db", DB)
    assert rows("delegations", "caller", "peer", "state", "reply")[0] == (
        "shop",
        "customer",
        "completed",
        "See you at five.",
    )
    assert len(rows("delegations")) == 3 and all(rows("calls", "response"))
    assert set(verdicts()) == {"policy/allow", "policy/warn"}
