import base64
import json
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest

from a2atap.cassette.writer import write_cassette
from a2atap.model.traffic import EndReason
from support.cli import Tap, forward, in_process
from support.replaying import timed
from support.sockets import sdks
from support.sockets.scripted import scripted
from support.traffic import (
    Step,
    bearer,
    card,
    error,
    fetch_card,
    lifecycle,
    message,
    poll,
    result,
    rpc,
    send,
    stream,
    task,
)
from support.waiting import free_port

CARD = fetch_card(card())
DONE = send(task("COMPLETED", "Sending two reams."))
SECRET = "s3cret-0123456789abcdef"


def recorded(*steps, **options):
    write_cassette(timed(*steps, **options), Path("c.jsonl"))


def verify(*words):
    done = in_process("verify", "c.jsonl", "--json", *words)
    checks = json.loads(done.stdout)["checks"] if done.stdout else []
    done.checks = {check["name"]: check for check in checks}
    done.statuses = [check["status"] for check in checks]
    return done


def against(steps, *words):
    with scripted(*steps) as peer:
        done = verify("--peer", f"peer={peer.url}", *words)
    done.received = peer.received
    done.sent = [json.loads(each.body) for each in peer.received if each.body]
    return done


def with_data(data, **more):
    return task("COMPLETED", artifacts=[{"artifactId": "a", "parts": [{"data": data}]}], **more)


def asks(question, said="hi", **ids):
    return send(task("INPUT_REQUIRED", says=question, **ids), said)


def answer(text):
    return message(text, taskId="t1", contextId="c1")


@pytest.mark.parametrize(
    ("sdk", "dialect"),
    [
        ("py", "jsonrpc 1.0"),
        ("py", "rest 1.0"),
        ("py03", "jsonrpc 0.3"),
        ("py03", "rest 0.3"),
    ],
)
def test_an_official_agent_is_true_to_its_own_cassette(agent, sdk, dialect):
    url, scenarios = agent(sdk), "send stream poll multiturn cancel hello fail parts"
    with Tap("record", *forward(shop=url), "--cassette", "c.jsonl") as tap:
        assert all(each["ok"] for each in sdks.play(sdk, tap.url, scenarios, "--binding", dialect.split()[0]).values())
    done = verify("--peer", "shop", "--timeout", 20)
    assert (done.returncode, done.statuses) == (0, ["passed"] * 9), done.stdout
    assert not any(check["warnings"] for check in done.checks.values())
    assert f"9 messages and 1 cancel to shop at {url}" in done.stderr
    calls = json.loads(in_process("query", 'calls where method != "GetAgentCard"', "--json").stdout)
    assert {f"{call['binding']} {call['version']}" for call in calls} == {dialect}
    assert {call["peer"] for call in calls} == {"shop"}


def test_a_stream_that_was_cancelled_is_cancelled_again(agent):
    working = stream(lifecycle()[:2], "slow 30")
    recorded(working, poll(task("CANCELED"), "CancelTask"))
    done = verify("--peer", f"peer={agent('py')}", "--timeout", 20)
    assert (done.returncode, done.statuses) == (0, ["skipped", "passed"]), done.stdout


def test_another_version_is_used_if_the_recorded_one_went(agent):
    recorded(CARD, stream(lifecycle("a"), "echo b"))
    done = verify("--peer", f"Stationer={agent('py03')}")
    assert done.statuses == ["failed", "passed"]
    assert "recorded JSONRPC 1.0, live only JSONRPC 0.3" in done.checks["peer: card"]["message"]
    assert "recorded jsonrpc 1.0, live jsonrpc 0.3" in done.checks["peer c2: echo b"]["warnings"][0]


def test_a_nested_network_in_format_1_sends_only_to_the_named_peer(agent):
    Path("c.jsonl").write_bytes((sdks.ROOT / "tests/fixtures/format-1.jsonl").read_bytes())
    done = verify("--peer", f"hotels={agent('py')}")
    assert done.returncode == 1
    assert "recorded input-required" in done.checks["hotels c6: Find a room in Lisbon from 3 May"]["message"]
    assert [done.checks[name]["status"] for name in ("planner", "flights")] == ["skipped"] * 2
    sent = json.loads(in_process("query", "delegations", "--json").stdout)
    assert [(each["peer"], each["turns"]) for each in sent] == [("hotels", 1)]
    assert "Another peer began 1 conversation" in verify("--peer", "planner", "--peer", "hotels", "--dry-run").stderr


def test_live_ids_replace_recorded_ones_and_no_webhook_is_registered():
    first = send(task("INPUT_REQUIRED", says="Colour?", id="task-0001"), message("paper", contextId="c1"))
    first.request["params"]["configuration"] = {
        "taskPushNotificationConfig": {"url": "http://127.0.0.1:9/hook", "token": "[redacted]"}
    }
    first.headers |= {"A2A-Extensions": "urn:pay", "X-Tenant": "acme", "Idempotency-Key": "1", **bearer("[redacted]")}
    second = send(task("COMPLETED", "ok", id="task-0001"), message("blue", taskId="task-0001", contextId="c1"))
    later = message("as in task-0001", contextId="c1", referenceTaskIds=["task-0001"])
    recorded(CARD, first, second, send(task("COMPLETED", "ok", id="t2"), later))
    live = [asks("Shade?", id="L1", contextId="LC"), send(task("COMPLETED", "yes", id="L1", contextId="LC")), DONE]
    done = against([CARD, *live])
    assert done.returncode == 0, done.stdout
    one, two, three = (each["params"]["message"] for each in done.sent)
    assert one["contextId"] != "c1"
    assert (two["taskId"], two["contextId"]) == ("L1", "LC")
    assert (three["contextId"], three["referenceTaskIds"], three["parts"]) == ("LC", ["L1"], [{"text": "as in L1"}])
    assert all(each["messageId"] not in Path("c.jsonl").read_text() for each in (one, two, three))
    assert done.sent[0]["params"]["configuration"] == {}
    headers = done.received[1].headers
    kept = [headers[name] for name in ("A2A-Extensions", "X-Tenant", "Idempotency-Key", "Authorization")]
    assert kept == ["urn:pay", "acme", None, None]
    assert "had authorization" in done.stderr


def test_swapped_questions_fail_before_an_answer_goes_to_the_wrong_one():
    recorded(CARD, asks("Which colour?"), asks("Shall I pay?", answer("blue")), send(task("COMPLETED"), answer("no")))
    done = against([CARD, asks("Shall I pay?")])
    assert (done.returncode, len(done.sent)) == (1, 1)
    assert "which is the question of turn 2" in done.stdout


def test_a_failure_has_its_path_and_ids_that_show_takes():
    recorded(CARD, send(with_data({"items": [{"price": 1}]})))
    done = against([CARD, send(with_data({"items": [{"price": 2.5}, {"price": "free"}]}))], "-o", "r.xml")
    check = done.checks["peer c2: hi"]
    assert "$.items[1].price in the data of the artifacts: recorded a number, live a string" in check["message"]
    old, new = (in_process(*each["summary"].split()[2:]).stdout for each in check["evidence"])
    assert ("price" in old, "free" in old, "free" in new) == (True, False, True)
    assert "<failure" in Path("r.xml").read_text()


def test_a_send_that_does_not_wait_is_polled_within_the_timeout():
    recorded(CARD, send(task("WORKING")), poll(task("COMPLETED", "ok")))
    working = [CARD, send(task("WORKING")), poll(task("WORKING"))]
    assert against([*working, poll(task("COMPLETED", "fine"))]).returncode == 0
    done = against(working + [poll(task("WORKING"))] * 20, "--timeout", 0.5)
    assert (done.returncode, "did not stop within" in done.stdout) == (1, True)


def test_a_follow_up_that_does_not_wait_is_polled_past_the_question_it_answers():
    question, follow_up = task("INPUT_REQUIRED", says="Colour?"), send(task("WORKING"), answer("blue"))
    follow_up.request["params"]["configuration"] = {"returnImmediately": True}
    recorded(CARD, send(question), follow_up, poll(task("COMPLETED", "ok")))
    done = against([CARD, send(question), send(question), poll(task("COMPLETED", "fine"))])
    assert (done.returncode, done.sent[-1]["method"]) == (0, "GetTask")


def test_a_stream_that_now_ends_early_is_pointed_out():
    recorded(CARD, stream(lifecycle("a")))
    done = against([CARD, stream(lifecycle()[:2]), poll(task("COMPLETED", "b"))])
    assert "had to be polled" in done.checks["peer c2: hi"]["warnings"][0]


@pytest.mark.parametrize(("rate", "code"), [("1", 1), ("0.75", 0), ("75%", 0), ("76%", 1)])
def test_the_pass_rate_is_for_each_conversation(rate, code):
    recorded(CARD, DONE, send(task("COMPLETED", "ok", id="t2"), "other"))
    done = against([CARD, send(error(-32603)), *[DONE] * 7], "--trials", 4, "--pass-rate", rate)
    assert (done.returncode, done.statuses) == (code, ["passed", "failed" if code else "warned", "passed"])


def test_a_rate_of_0_does_not_pass_a_conversation_that_always_fails():
    recorded(CARD, DONE)
    assert against([CARD, send(error(-32603))], "--pass-rate", 0).returncode == 1


def test_assertions_see_one_trial_and_count_towards_the_rate():
    recorded(CARD, DONE)
    Path("a.txt").write_text('every delegation has reply contains "reams"\nat most 1 delegation\n')
    texts = ("reams", "ink", "reams", "reams")
    good = [CARD, *(send(task("COMPLETED", text, id=f"t{n}")) for n, text in enumerate(texts))]
    flags = "--trials", 4, "--assert", "a.txt", "--pass-rate", 0.75
    done = against(good, *flags)
    assert (done.returncode, done.statuses) == (0, ["passed", "warned", "warned", "passed"]), done.stdout + done.stderr
    [evidence] = done.checks['every delegation has reply contains "reams"']["evidence"]
    assert "ink" in in_process("show", evidence["id"]).stdout
    assert against(good, *flags[:4]).returncode == 1
    assert against([*good[:-1], send(task("FAILED", "reams"))], *flags).returncode == 1


IN_A_FILE = message("") | {"parts": [{"raw": base64.b64encode(b"key: [redacted]").decode()}]}


@pytest.mark.parametrize(
    ("step", "changes", "reason"),
    [
        (send(task("COMPLETED", id="t2"), "my key is [redacted]"), {}, "redacted value"),
        (send(task("COMPLETED", id="t2"), IN_A_FILE), {}, "redacted value"),
        (
            Step(b'{"jsonrpc":"2.0","method":"SendMessage","par', [result({"task": task("FAILED", id="t2")})]),
            {},
            "whole",
        ),
        (send(task("COMPLETED", id="t2"), message("more", taskId="t2")), {}, "did not begin"),
        (poll(task("CANCELED", id="t2"), "CancelTask"), {}, "did not begin"),
        (send(task("WORKING", id="t2")), {}, "before its task stopped"),
        (stream(lifecycle(id="t2")[:2]), {"ended": EndReason.PEER_CLOSED}, "before its task stopped"),
        (DONE, {"reply": None, "ended": EndReason.UNREACHABLE}, "broke off"),
        (Step([rpc("SendMessage", {"message": message("hi")})], [b"[]"]), {}, "one readable message"),
    ],
)
def test_what_cannot_be_verified_is_not_sent_and_does_not_pass(step, changes, reason):
    cassette = timed(CARD, send(task("COMPLETED", "ok"), "good"), step)
    cassette.exchanges[-1] = replace(cassette.exchanges[-1], **changes)
    write_cassette(cassette, Path("c.jsonl"))
    done = against([CARD, DONE])
    assert (done.returncode, done.statuses, len(done.sent)) == (2, ["passed", "passed", "error"], 1)
    assert reason in done.stdout


def test_allow_unverified_still_needs_something_to_verify():
    secret = send(task("COMPLETED", id="t2"), "[redacted]")
    recorded(CARD, DONE, secret)
    done = against([CARD, DONE], "--allow-unverified")
    assert (done.returncode, done.statuses) == (0, ["passed", "passed", "skipped"])
    recorded(CARD, secret)
    done = against([], "--allow-unverified")
    assert (done.returncode, done.received) == (2, [])
    recorded(CARD)
    assert "nothing to verify" in against([]).stderr


def test_naming_only_a_peer_without_messages_does_not_pass():
    recorded(CARD, DONE, peers={2: "other"})
    done = against([])
    assert (done.returncode, done.statuses) == (2, ["skipped", "skipped", "error"])


def test_a_rewritten_reply_is_compared_as_the_peer_gave_it(agent):
    with Tap("record", *forward(shop=agent("py")), "--cassette", "c.jsonl", "--rewrite", "state=failed") as tap:
        assert sdks.play("py", tap.url, "send")["send"]["states"] == ["failed"]
    done = verify("--peer", "shop")
    assert (done.returncode, done.statuses) == (0, ["passed", "passed"]), done.stdout


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([], "no peer is named"),
        (["--peer", "pere=URL"], "Did you mean peer?"),
        (["--peer", "URL"], "takes NAME=URL"),
        (["--peer", "peer="], "has no URL"),
        (["--peer", "peer", "--dry-run"], "--allow-host peer"),
        (["--peer", "peer=URL", "--pass-rate", "80"], "--pass-rate 80"),
        (["--peer", "peer=URL", "--assert", "a.txt"], "a.txt:1"),
        (["--peer", "peer=URL", "--peer", "other=URL", "-H", f"X-Key: {SECRET}"], "Say whose it is"),
        (["--peer", "peer=URL", "-H", f"other=X-Key: {SECRET}"], "no --peer names"),
        (["--peer", "peer=URL", "-H", f"127.0.0.1:1=X-Key: {SECRET}"], "no --peer names"),
        (["--config", "s.toml"], "can't be a setting"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_sent(words, said):
    recorded(CARD, DONE, DONE, peers={3: "other"})
    Path("a.txt").write_text("every delegation hass")
    with scripted() as peer:
        Path("s.toml").write_text(f'[verify]\npeer = ["peer={peer.url}"]')
        done = verify(*(word.replace("URL", peer.url) for word in words))
    assert (done.returncode, peer.received) == (2, [])
    assert said in done.stderr
    assert SECRET not in done.stderr


def test_each_peer_gets_only_its_own_credentials_and_none_is_kept():
    cassette = timed(CARD, DONE, DONE, peers={3: "other"})
    write_cassette(replace(cassette, setup=replace(cassette.setup, redact=(r"PIN-\d+",))), Path("c.jsonl"))
    with scripted(CARD, send(task("FAILED", says=f"bad {SECRET} PIN-4242"))) as one, scripted(CARD, DONE) as two:
        peers = "--peer", f"peer={one.url}", "--peer", f"other={two.url}"
        done = verify(*peers, "-H", f"Stationer=X-Office: {SECRET}", "-H", "*=X-Team: blue", "-o", "r.html")
    assert done.statuses == ["passed", "failed", "skipped", "passed"]
    sent = [[(each.headers["X-Office"], each.headers["X-Team"]) for each in peer.received] for peer in (one, two)]
    assert sent == [[(SECRET, "blue")] * 2, [(None, "blue")] * 2]
    written = (done.stdout + done.stderr).encode() + b"".join(path.read_bytes() for path in Path().iterdir())
    assert (SECRET.encode() in written, b"PIN-4242" in written, b"bad [redacted" in written) == (False, False, True)
    assert len(json.loads(in_process("runs", "--json").stdout)) == 1


def test_an_unreachable_peer_is_exit_3_and_the_others_are_still_verified():
    recorded(CARD, DONE, DONE, peers={3: "other"})
    done = against([CARD, DONE], "--peer", f"other=http://127.0.0.1:{free_port()}", "--pass-rate", 0)
    assert (done.returncode, done.statuses) == (3, ["passed", "passed", "error", "skipped"])
    moved = fetch_card(card(f"http://127.0.0.1:{free_port()}/"))
    assert against([moved], "--trials", 2, "--pass-rate", 0).returncode == 3


def test_an_interface_on_another_host_is_not_called():
    recorded(CARD, DONE)
    with scripted(CARD) as peer:  # the wildcard address leads to this machine, but is not the card's host
        peer.pending[:] = [fetch_card(card(f"http://0.0.0.0:{peer.server_port}/"))]
        done = verify("--peer", f"peer={peer.url}")
    assert (done.returncode, len(peer.received)) == (1, 1)
    assert "--allow-host" in done.checks["peer"]["message"]


def test_a_peer_without_a_card_is_called_at_the_named_url():
    missing = fetch_card({}, status=404)
    recorded(send(task("COMPLETED", "ok"), path="/a2a"))
    done = against([missing, missing, DONE])
    assert (done.returncode, done.received[-1].path) == (0, "/a2a")
    recorded(CARD, DONE)
    assert against([missing, missing, DONE]).statuses == ["failed", "passed"]


def test_a_dry_run_calls_nobody():
    recorded(CARD, DONE)
    done = against([], "--dry-run", "--trials", 3)
    assert (done.returncode, done.received, done.statuses, Path("a2atap.db").exists()) == (0, [], ["skipped"], False)
    assert "3 messages to peer at" in done.stderr


def test_progress_names_each_conversation():
    recorded(CARD, DONE)
    with mock.patch("a2atap.ui.terminal.progress.StageProgress.update") as update:
        assert against([CARD, DONE]).returncode == 0
    update.assert_called_once_with("peer c2: hi", 0, 1)
