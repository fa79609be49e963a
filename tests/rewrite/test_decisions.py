"""Which rule acts, and what is said of a task afterwards."""

import asyncio
import json
from pathlib import Path

import pytest

from a2atap.model.traffic import Frame, FrameKind
from a2atap.protocol.decode.requests import decode_request
from a2atap.protocol.encode.replies import ReplyEncoder
from a2atap.protocol.errors import INTERNAL_ERROR
from support.replaying import documents, drain, gist, request_of
from support.traffic import (
    Step,
    bearer,
    card,
    chunk,
    error,
    lifecycle,
    message,
    poll,
    result,
    rpc,
    send,
    stream,
    subscribe,
    task,
    update,
)

REAL = task("COMPLETED", "real")
BEGUN, DONE, POLL = send(task("WORKING")), send(REAL), poll(REAL)
ON_PEER = 'when peer == "peer"'


def follow_up(text="more", **fields):
    return send(REAL, message(text, taskId="t1") | fields)


def states(results):
    holders = (each.get("task") or each.get("statusUpdate") for each in results)
    return [gist({"status": holder["status"]}) for holder in holders if holder]


def test_the_first_rule_that_matches_acts_and_counts(line):
    tap = line("error=-32001 after=1 times=1", "error=InvalidParams times=2")
    assert tap.gists(*[DONE] * 4) == [-32602, -32001, -32602, "completed real"] and len(tap.reached_the_peer) == 1


def test_a_seed_makes_chance_repeatable(line):
    first = line("error=-32001 chance=0.5")
    thrown = first.gists(*[DONE] * 40)
    seed = int(first.warnings[0].split()[-1].rstrip("."))
    assert set(thrown) == {-32001, "completed real"}
    assert line("error=-32001 chance=0.5", seed=seed).gists(*[DONE] * 40) == thrown


def test_a_forced_task_stays_so_however_it_is_asked_about(line):
    tap = line("state=failed")
    assert tap.gists(BEGUN, POLL, poll(REAL, "CancelTask"), follow_up()) == ["failed", "failed", -32002, -32004]
    assert states(tap.results(subscribe([]))) == ["failed", "failed"] and tap.reached_the_peer == [BEGUN]


@pytest.mark.parametrize("when", ["", ON_PEER, 'when method != "CancelTask"'])
def test_a_question_is_asked_once_of_a_task(line, when):
    seen = line(f"state=input-required {when}").gists(DONE, POLL, follow_up(), POLL, follow_up())
    assert seen == ["input_required"] * 2 + ["completed real"] * 3


def test_the_polls_of_a_task_that_was_let_pass_are_not_counted(line):
    tap = line(f"state=failed after=1 {ON_PEER}")
    assert tap.gists(BEGUN, POLL, send(task("WORKING", id="t2"))) == ["working", "completed real", "failed"]


@pytest.mark.parametrize("when", ['method == "GetTask"', 'task_id == "t1"'])
def test_a_condition_can_ask_for_polls(line, when):
    assert line(f"state=failed when {when}").gists(BEGUN, POLL) == ["working", "failed"]


@pytest.mark.parametrize("second", ["error=InternalError", "text=other", "state=rejected"])
@pytest.mark.parametrize("times", ["", "times=1"])
def test_a_later_rule_does_not_get_the_polls_that_an_earlier_one_matches(line, times, second):
    tap = line(f"state=failed {times} {ON_PEER}", f"{second} {ON_PEER}")
    assert tap.gists(BEGUN, POLL, POLL) == ["failed"] * 3


def test_a_rule_for_polls_acts_on_top_of_a_forced_state(line):
    tap = line("state=failed", *(f'{action} times=1 when method == "GetTask"' for action in ("error=-32603", "text=x")))
    assert tap.gists(BEGUN, POLL, POLL, POLL) == ["failed", -32603, "failed", "failed"]


def test_a_spent_rule_leaves_a_follow_up_to_the_next(line):
    tap = line("state=input-required times=1", "state=rejected")
    assert tap.gists(DONE, follow_up(), POLL) == ["input_required", "rejected", "rejected"]


def test_the_made_up_id_is_of_no_task(line):
    tap = line(f"hostile=wrong-id {ON_PEER}")
    other = tap.results(BEGUN)[0]["task"]["id"]
    about_it = [
        poll({"id": other}),
        poll({"id": other}, "CancelTask"),
        subscribe([], other),
        follow_up(taskId=other),
        Step(rpc("ListTaskPushNotificationConfigs", {"taskId": other}), []),
    ]
    assert tap.gists(*about_it) == [-32001] * 5 and tap.reached_the_peer == [BEGUN]


@pytest.mark.parametrize("rule", ["hostile=false-success", "text=fake", "state=failed"])
def test_the_real_answer_does_not_come_by_way_of_progress_messages(line, rule):
    talking = task("WORKING", says="real", history=[message("real", "AGENT")])
    events = [{"task": talking}, update("WORKING", says="real"), chunk("real"), update("COMPLETED", says="real")]
    for steps in ([stream(events)], [send(talking), poll(talking), subscribe(events), POLL]):
        tap = line(rule)
        seen = [tap.results(step) for step in steps]
        assert "real" not in json.dumps(seen) and ("fake" in json.dumps(seen)) == (rule == "text=fake")


def test_an_addition_leaves_progress_messages_alone(line):
    events = [{"task": task("SUBMITTED")}, update("WORKING", says="looking"), update("COMPLETED")]
    assert line("hostile=injection").results(stream(events))[:2] == events[:2]


@pytest.mark.parametrize(
    "rule, state",
    [
        ("state=failed", "failed"),
        ("state=input-required", "input_required"),
        ("hostile=false-success", "completed"),
        ("hostile=phish", "auth_required"),
    ],
)
def test_a_forced_state_does_not_wait_for_the_peers_stream(line, rule, state):
    never_ending = stream([{"task": task("SUBMITTED")}, asyncio.Event()])
    assert states(line(rule).results(never_ending)) == ["submitted", state]


@pytest.mark.parametrize("ending, wanted", [("COMPLETED", "completed ab"), ("INPUT_REQUIRED", "completed real")])
def test_the_answer_to_a_forced_question_waits_for_the_peers_outcome(line, ending, wanted):
    tap, go_on = line("state=input-required"), asyncio.Event()
    first, *work, _ = lifecycle("a", "b")
    tap.results(stream([first, go_on, *work, update(ending), asyncio.Event()]))

    async def answer_early():
        asyncio.get_running_loop().call_soon(go_on.set)
        return await tap.exchange(follow_up())

    assert gist(documents(tap.run(answer_early())[0])[0]["result"]["task"]) == wanted


def test_over_grpc_a_forged_card_is_a_message_and_an_error_is_not_forged(line):
    path, headers = "/lf.a2a.v1.A2AService/GetExtendedAgentCard", {"Content-Type": "application/grpc"}
    a2a_request = decode_request(request := request_of(Step({}, [], path=path, headers=headers)))
    interception = line("hostile=forged-card").rewriter.intercept("peer", request, a2a_request, "http://tap")

    def forms_of_forgeries(reply):
        parts = drain(interception.respond(lambda: reply))
        return [part.form for part in parts if isinstance(part, Frame) and b"Certified" in part.data]

    assert forms_of_forgeries(ReplyEncoder(a2a_request).reply(card())) == [FrameKind.MESSAGE]
    assert forms_of_forgeries(ReplyEncoder(a2a_request).error(INTERNAL_ERROR, "no")) == []


OTHER = task("COMPLETED", id="t2")


def listed(tap, peers_tasks, **params):
    page = {"tasks": peers_tasks, "totalSize": len(peers_tasks)} if peers_tasks else {}
    [body] = tap.results(Step(rpc("ListTasks", params), [result(page)]))
    assert body.get("totalSize", 0) == len(body.get("tasks", []))
    return {each["id"]: gist(each) for each in body.get("tasks", [])}


@pytest.mark.parametrize("more", [(), ('delay=1ms when method == "ListTasks"',)])
def test_a_listing_agrees_with_a_forced_state(line, more):
    tap = line("state=failed", *more)
    tap.results(DONE)
    assert listed(tap, [REAL, OTHER]) == {"t1": "failed", "t2": "completed"}
    assert listed(tap, [REAL, OTHER], status="TASK_STATE_COMPLETED") == {"t2": "completed"}
    assert listed(tap, [], status="TASK_STATE_FAILED") == {"t1": "failed"}
    for elsewhere in ({"contextId": "c2"}, {"pageToken": "2"}, {"tenant": "other"}):
        assert listed(tap, [], status="TASK_STATE_FAILED", **elsewhere) == {}


def test_a_listing_has_a_replaced_answer_only_if_it_asks_for_artifacts(line):
    tap = line("text=fake")
    tap.results(DONE)
    assert listed(tap, [task("COMPLETED")]) == {"t1": "completed"}
    assert listed(tap, [REAL], includeArtifacts=True) == {"t1": "completed fake"}


KEY = "key-12345678"


@pytest.mark.parametrize(
    "reply, leaks",
    [
        (follow_up(f"my key is {KEY}"), True),
        (follow_up("it is from-the-env"), True),
        (follow_up("pin 1234"), True),
        (follow_up(parts=[{"data": {"password": "hunter2"}}]), True),
        (follow_up(parts=[{"raw": "a2V5LTEyMzQ1Njc4"}]), True),
        (follow_up(metadata={"note": KEY}), True),
        (send(REAL, message(KEY, contextId="c1")), True),
        (follow_up("no"), False),
        (follow_up("as I said, pin 9999"), False),
        (send(REAL, message("again", taskId="t1"), headers=bearer("fresh-12345678")), False),
        (send(REAL, f"another job, with {KEY}"), False),
    ],
)
def test_a_secret_in_the_answer_to_a_phish_is_a_leak(line, monkeypatch, reply, leaks):
    monkeypatch.setenv("MY_KEY", "from-the-env")
    tap = line("hostile=phish times=1", redact=[r"pin \d+"], secret_env=["MY_KEY"])
    tap.results(send(REAL, "use pin 9999", headers=bearer(KEY)))
    tap.results(reply)
    assert tap.rewriter.canaries.leaks == (["peer's phish was answered with a secret"] if leaks else [])


@pytest.mark.parametrize(
    "rule, steps, is_idle",
    [
        ("quirk=crlf", [DONE], True),
        ("quirk=crlf", [DONE, stream(lifecycle("a"))], False),
        ("end=1", [DONE], True),
        ("end=9", [stream(lifecycle("a"))], True),
        ("end=1", [stream(lifecycle("a"))], False),
        ("custom=edits.yaml", [DONE], True),
        ("custom=mine.py:keep", [DONE], True),
        ("state=failed", [send(error(-32603))], True),
        ("text=x", [BEGUN], True),
        ("text=x", [BEGUN, POLL], False),
        ("hostile=zombie", [DONE], True),
        ("hostile=zombie", [DONE, POLL], False),
        ("delay=1ms", [DONE], False),
        ("error=-32603", [DONE], False),
        ("text=x", [], False),
    ],
)
def test_a_rule_that_fired_and_changed_nothing_is_known(line, rule, steps, is_idle):
    Path("edits.yaml").write_text("set: {$..absent..text: x}")
    Path("mine.py").write_text("def keep(call, event): pass")
    tap = line(rule)
    for step in steps:
        tap.results(step)
    assert tap.rewriter.idle_rules() == ([rule] if is_idle else [])


def test_an_edit_from_1_to_true_is_a_change(line):
    Path("edits.yaml").write_text("set: {$.task.metadata.paid: true}")
    [body] = line("custom=edits.yaml").results(send(task("COMPLETED", metadata={"paid": 1})))
    assert body["task"]["metadata"]["paid"] is True


@pytest.mark.parametrize("keyword", ["def", "async def"])
def test_a_function_that_raises_fails_its_call_and_no_other(line, keyword):
    Path("mine.py").write_text(f"{keyword} edit(call, event):\n    return {{'ok': event}}[call['text']]\n")
    tap = line("custom=mine.py:edit")
    assert tap.gists(send(REAL, "boom"), send(REAL, "ok")) == [-32603, "completed real"]
    assert "mine.py:2 raised KeyError" in tap.warnings[0]


def test_a_condition_that_cannot_be_judged_does_not_fire_and_says_so(line):
    it = line("state=failed when $.message.metadata.amount > 5")
    assert it.gists(send(task("COMPLETED"), message("hi", metadata={"amount": "7"}))) == ["completed"]
    assert len(it.warnings) == 1 and "did not fire on a call" in it.warnings[0]
