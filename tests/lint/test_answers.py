"""Other forms of a lost answer or of a contradiction, and like traffic that loses nothing."""

from dataclasses import replace

import pytest
from lint.cases import answer_rules
from lint.cases.answer_rules import OLD_HOOK, WORDS, answered, appended, holding, not_found, old_update, saying
from lint.cases.steps import (
    DONE,
    FINISH,
    HOOK,
    IDS,
    OLD_TASK,
    asking,
    call,
    configured,
    hooked,
    listing,
    old_send,
    pushed,
    rest,
    started,
    work,
)

from a2atap.analysis.task_result import TaskResult
from a2atap.lint.linter import lint
from a2atap.protocol.decode.replies import Event
from support.linting import exchanges, findings
from support.traffic import chunk, error, message, poll, result, send, stream, subscribe, task, update

RULES = {*answer_rules.CASES, "task/no-artifact", "task/changed-after-end", "push/shape", "push/newer-shape"}
EMPTY = task("COMPLETED")
QUESTION = task("INPUT_REQUIRED", says="which?", second=5)
ANSWER = message("blue", **IDS)


def with_parts(*parts):
    return EMPTY | {"artifacts": [{"artifactId": "a1", "parts": parts}]}


def asked_anew(number, said, **ids):
    context = ids.get("contextId", f"c{number}")
    return send(task("INPUT_REQUIRED", id=f"t{number}", says="which?", contextId=context), message(said, **ids))


def found(steps):
    return [each for each in findings(*steps) if each.rule in RULES]


FAULTS = [
    ("task/duplicate-artifact", '["x","z"]', [send(holding(("a", "x"), ("b", "y"), ("a", "z")))]),
    ("task/duplicate-artifact", '"a"', [listing({"includeArtifacts": True}, holding(("a", "x"), ("a", "z")))]),
    ("stream/overwritten-text", 'left with ""', [work(*appended(*WORDS), chunk("", lastChunk=True), FINISH)]),
    ("stream/overwritten-text", '"Five "', [hooked(), pushed(chunk("Five ")), pushed(chunk("x")), pushed(FINISH)]),
    ("stream/doubled-text", '"II aI am"', [work(*appended("I", "I a", "I am", "I am here"), FINISH)]),
    ("stream/doubled-text", "sheetsFive", [work(*appended(*WORDS, "Five hundred sheets"), FINISH)]),
    ("stream/scattered-chunks", "3 artifacts", [send(holding(*zip("abc", WORDS, strict=True)))]),
    ("stream/scattered-chunks", "100 artifacts", [work(*(chunk("word ", f"a{n}") for n in range(100)), FINISH)]),
    ("stream/tokens-in-status", "4 status", [work(*saying(*"五百枚だ"), chunk("500"), FINISH)]),
    ("stream/tokens-in-status", "3 status", [work(*saying("Fi", "v", "e"), chunk("Five"), FINISH)]),
    ("stream/tokens-in-status", "history", [send(DONE | {"history": [message(each, "AGENT") for each in WORDS]})]),
    ("task/answer-twice", 'artifact "a2"', [work(*appended(*WORDS), chunk("".join(WORDS), "a2"), FINISH)]),
    ("task/empty-answer", '["a1"], are empty', [send(with_parts({"text": " "}, {"data": {}}))]),
    ("task/empty-answer", '["a1"], are empty', [work(chunk(""), FINISH)]),
    ("task/empty-answer", 'has "500"', [send(task("COMPLETED", "", says="500"))]),
    ("task/empty-answer", '"500"', [send(EMPTY | {"history": [message("hi"), message("500", "AGENT")]})]),
    ("task/empty-answer", '{"result":"500"}', [send(EMPTY | {"metadata": {"result": "500"}})]),
    ("task/empty-answer", "empty message", [send(result({"message": message("", "AGENT")}))]),
    ("task/empty-answer", "no artifact", [old_send()]),
    ("task/empty-answer", "no artifact", [started(), poll(EMPTY), poll(EMPTY)]),
    ("task/no-artifact", '"500", in the state working', [work(*saying("500"), FINISH)]),
    ("task/empty-question", "no status message", [work(update("INPUT_REQUIRED"))]),
    ("task/artifact-lost", "closes the stream lacks", [work(chunk("500"), {"task": EMPTY})]),
    ("task/artifact-lost", 'has "Five "', [work(*appended(*WORDS), {"task": task("COMPLETED", "Five ")})]),
    ("task/artifact-lost", "GetTask lacks", [send(DONE), poll(EMPTY)]),
    ("task/repeated-question", '"blue"', [asking(), stream([update("INPUT_REQUIRED", says="which?")], ANSWER)]),
    ("task/repeated-question", "no taskId", [asking(), asked_anew(2, "blue", contextId="c1")]),
    ("task/repeated-question", "3 times", [asked_anew(n, f"answer {n}") for n in (1, 2, 3)]),
    ("task/vanished", "CancelTask", [started(), not_found("CancelTask")]),
    ("task/vanished", "SubscribeToTask", [started(), not_found("SubscribeToTask")]),
    ("task/vanished", "input-required", [asking(), send(error(-32001), ANSWER)]),
    ("task/vanished", "Create", [started(), not_found("CreateTaskPushNotificationConfig", taskId="t1", url=HOOK)]),
    ("task/vanished", "tasks", [started(), listing({})]),
    ("task/vanished", "after it was completed", [send(DONE), not_found()]),
    ("task/vanished", "InternalError", [started(), call("GetTask", {"id": "t1"}, error(-32603, "No such task"))]),
    ("task/vanished", "GetTask", [started(), rest({"detail": "Not Found"}, 404)]),
    ("task/vanished", "HTTP 404", [started(), replace(rest({}, 404), chunks=[])]),
    ("task/other-caller", '"acme"', [started(), not_found(id="t1", tenant="acme")]),
    ("task/stale-state", "stale state working", [work(update("INPUT_REQUIRED", says="?")), poll(task("WORKING"))]),
    ("task/stale-state", "stale state submitted", [send(QUESTION), poll(task("SUBMITTED", second=1))]),
    ("task/stale-state", "SubscribeToTask", [asking(), subscribe([{"task": task("WORKING")}])]),
    ("task/stale-state", "ListTasks", [send(task("COMPLETED", "x", second=5)), listing({}, task("WORKING", second=1))]),
    ("push/bare-update", "bare artifact-update", [OLD_HOOK, pushed(chunk("x")["artifactUpdate"])]),
    ("push/bare-update", "bare status-update", [pushed(old_update("completed", True))]),
    ("push/shape", "bare Task", [hooked(), pushed(DONE)]),
    ("push/shape", "not a Task. It is wrapped", [OLD_HOOK, pushed(result(OLD_TASK))]),
]


@pytest.mark.parametrize("rule, words, steps", FAULTS)
def test_a_fault_is_named_once_with_its_value(rule, words, steps):
    (finding,) = [each for each in found(steps) if each.rule == rule]
    assert words in finding.message


@pytest.mark.parametrize(
    "steps",
    [
        [work(chunk("Five"), chunk("Five hundred"), chunk("Five hundred sheets"), FINISH)],
        [work(*appended(*WORDS), chunk("Five hundred sheets\n"), FINISH)],
        [work(*appended(*["same "] * 50), FINISH)],
        [work(*saying(*["Working"] * 9), chunk("500"), FINISH)],
        [work(*saying(*(f"{done}%" for done in range(0, 100, 20))), chunk("500"), FINISH)],
        [work(*saying("Planning", "Searching", "Reading", "Writing"), chunk("500"), FINISH)],
        [work(chunk("500"), {"task": holding(("renamed", "500"))})],
        [work(chunk("draft"), update("INPUT_REQUIRED", says="ok?")), stream([chunk("final"), FINISH], ANSWER)],
        [send(with_parts({"data": {"n": 0}}))],
        [send(with_parts({"url": "https://files.example/a.pdf"}))],
        [send(task("FAILED"))],
        [started(), subscribe([FINISH])],
        [hooked(), pushed({"task": EMPTY})],
        [send(QUESTION), stream([{"task": QUESTION}, chunk("x"), FINISH], ANSWER)],
        [asking(), answered("how many?"), answered("which?")],
        [asking(), send(task("INPUT_REQUIRED", "a result", says="which?"), ANSWER)],
        [asked_anew(n, "hi") for n in (1, 2, 3)],
        [asking(), send(task("WORKING"), ANSWER), poll(task("WORKING")), poll(DONE)],
        [started(), not_found("GetTaskPushNotificationConfig", taskId="t1", id="p1")],
        [started(), listing({}, token="more"), listing({"contextId": "c2"}), listing({"pageToken": "more"})],
    ],
)
def test_traffic_that_loses_nothing_gets_no_finding(steps):
    assert found(steps) == []


def test_the_old_question_in_a_reply_that_does_not_wait_is_not_asked_again():
    hurried = configured(QUESTION, returnImmediately=True)
    hurried.request["params"]["message"] = ANSWER
    assert found([send(QUESTION), hurried, poll(QUESTION), poll(task("WORKING", second=6)), poll(DONE)]) == []


@pytest.mark.parametrize("began, rules", [(-0.5, []), (0.1, ["task/stale-state"])])
def test_a_poll_that_overlaps_the_stream_may_show_an_earlier_state(began, rules):
    (_, streamed), (_, polled) = exchanges([work(1, update("INPUT_REQUIRED", says="which?")), poll(task("WORKING"))])
    frames = [replace(frame, at=streamed.ended_at + 1) for frame in polled.reply.frames]
    polled = replace(
        polled, at=streamed.ended_at + began, ended_at=streamed.ended_at + 1, reply=replace(polled.reply, frames=frames)
    )
    assert [each.rule for each in lint([(1, streamed), (2, polled)], is_over=True) if each.rule in RULES] == rules


def test_the_reply_keeps_both_artifacts_that_share_an_id():
    snapshot = holding(("a", "Blue"), ("b", "ruled"), ("a", "paper"))
    reply = TaskResult.of_one_call([Event("task", snapshot, snapshot)]).reply
    assert all(word in reply for word in ("Blue", "ruled", "paper"))
