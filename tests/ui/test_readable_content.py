"""Messages and artifacts read as their author meant them: texts apart, streamed text whole, and calls as calls."""

import pytest

from a2atap.analysis.fragments import paragraphs
from a2atap.store.read.recording import Recording
from a2atap.viewmodel.content.passages import passages
from a2atap.viewmodel.diagrams.arrows import arrows
from support.cli import a2atap
from support.recordings import DB, record, rows
from support.traffic import Step, chunk, lifecycle, message, poll, result, rpc, send, stream, subscribe, task, update


def adk(kind, marks=None, **data):
    return {"data": data, "metadata": {"adk_type": kind, **(marks or {})}}


def says(state, *parts):
    event = update(state)
    event["statusUpdate"]["status"]["message"] = message("", "AGENT", parts=list(parts))
    return event


def section(title):
    return a2atap("show", "d1").stdout.partition(f"\n{title}\n")[2].partition("\n\n")[0].splitlines()


def arrow_labels():
    with Recording.open(DB) as opened:
        return [arrow.label for arrow in arrows(opened)]


@pytest.mark.parametrize(
    "texts, expected",
    [
        (["Blue", "paper"], ["Blue", "paper"]),
        (["It", " is", " sun", "ny", " in", " Os", "lo", "."], ["It is sunny in Oslo."]),
        (["Done", ".", " Next", " one", "!"], ["Done. Next one!"]),
        (["The", " U", ".", "S", ".", " rate"], ["The U.S. rate"]),
        (["今日", "は", "晴れ", "です"], ["今日は晴れです"]),
        (["step 1", "step 2", "step 3"], ["step 1", "step 2", "step 3"]),
        (["Searching...", "Found 3.", "The", " best", " one"], ["Searching...", "Found 3.", "The best one"]),
        (["Looking it up", "It", " rains", ".", "Saving the file"], ["Looking it up", "It rains.", "Saving the file"]),
        (["", "a", ""], ["a"]),
        ([], []),
    ],
)
def test_fragments_are_joined_and_whole_texts_are_not(texts, expected):
    assert list(paragraphs(texts)) == expected


@pytest.mark.parametrize(
    "part, expected",
    [
        (adk("function_call", id="1", name="find", args={"city": "Oslo", "n": 2}), 'calls find(city="Oslo", n=2)'),
        (adk("function_call", {"adk_is_long_running": True}, name="approve"), "calls approve(), long-running"),
        (adk("function_call", name="f", willContinue=True), 'calls f()  {"willContinue":true}'),
        (adk("function_response", name="find", response={"result": "rain"}), 'find returned "rain"'),
        (adk("function_response", name="find", response={"c": 4}), 'find returned {"c":4}'),
        (adk("executable_code", language="PYTHON", code="print(1)\n"), "runs python:\nprint(1)"),
        (adk("code_execution_result", outcome="OUTCOME_OK", output="1\n"), "the code ended ok:\n1"),
        ({"data": {"name": "f"}, "metadata": {"kagent_type": "function_call"}}, "calls f()"),
        ({"text": "Hm", "metadata": {"adk_thought": True}}, "thinks: Hm"),
        ({"text": "Hm", "metadata": {"type": "thinking"}}, "thinks: Hm"),
        ({"text": "Hm", "metadata": {"adk_thought": False}}, "Hm"),
        ({"data": {"name": "f", "args": {}}}, '{"data":{"name":"f","args":{}}}'),
        (
            adk("function_call", name="f", args=3),
            '{"data":{"name":"f","args":3},"metadata":{"adk_type":"function_call"}}',
        ),
        (7, "7"),
        ({"data": None}, '{"data":null}'),
    ],
)
def test_an_agents_own_steps_are_put_in_words(part, expected):
    assert [each.text for each in passages([part])] == [expected]


def test_parts_and_artifacts_are_set_apart_and_the_reply_field_is_exact():
    artifacts = [
        {"artifactId": "a", "parts": [{"text": "Blue"}, {"text": "paper"}]},
        {"artifactId": "b", "parts": [{"text": "Ink"}]},
    ]
    record(send(task("COMPLETED", artifacts=artifacts), message("", parts=[{"text": "Buy"}, {"text": "today"}])))
    shown = a2atap("show").stdout
    assert '"Buy today"' in shown and '← "Blue paper Ink"' in shown
    assert section("Artifact a") == ["Blue", "paper"]
    assert arrow_labels()[-1] == "completed: Blue paper Ink"
    assert rows("delegations", "reply") == ["BluepaperInk"]


def test_appended_chunks_join_with_nothing_between_even_after_a_poll():
    record(stream(lifecycle("Ab", "cd", "Ef")), poll(task("COMPLETED", "Ab", "cd", "Ef")))
    assert '← "AbcdEf"' in a2atap("show").stdout and section("Artifact a1") == ["AbcdEf"]


@pytest.mark.parametrize("final", [None, "It is very very wet."])
def test_tokens_in_status_messages_are_one_paragraph(final):
    texts = "Looking it up...", "It", " is", " very", " very", " wet", "."
    events = [{"task": task("WORKING")}, *(update("WORKING", says=text) for text in texts)]
    events.append(update("COMPLETED", says=final))
    record(stream(events), subscribe(events[-1:]))
    assert section("Conversation") == ["→ hi", "← Looking it up...", "← It is very very wet."]
    assert '← "It is very very wet."' in a2atap("show").stdout and not section("Reply")
    assert "completed: It is very very wet." in arrow_labels()


def test_a_second_stream_does_not_repeat_the_tokens():
    events = [{"task": task("WORKING")}, *(update("WORKING", says=text) for text in ("It", " is", " wet"))]
    record(stream(events), subscribe(events))
    assert section("Conversation") == ["→ hi", "← It is wet"]


def test_function_calls_read_as_calls_and_stay_text():
    call = adk("function_call", name="get\x1b[2J[bold]", args={"city": "Oslo"})
    thought = {"text": "Hm.", "metadata": {"adk_thought": True}}
    steps = says("WORKING", thought, call), says("WORKING", adk("function_response", name="get", response={"c": 4}))
    record(stream([{"task": task("WORKING")}, *steps, chunk("Cold."), update("COMPLETED")]))
    _, thinks, calls, returned = section("Conversation")
    assert (thinks, returned) == ("← thinks: Hm.", '← get returned {"c":4}')
    assert calls.endswith('[bold](city="Oslo")') and "\x1b" not in calls


def test_a_long_running_call_in_0_3_is_what_the_task_waits_for():
    part = {"kind": "data", **adk("function_call", {"adk_is_long_running": True}, name="approve", args={"eur": 9})}
    asked = {"kind": "message", "messageId": "m", "role": "user", "parts": [{"kind": "text", "text": "hi"}]}
    status = {"state": "input-required", "message": asked | {"role": "agent", "messageId": "n", "parts": [part]}}
    reply = {"kind": "task", "id": "t", "contextId": "c", "status": status}
    record(Step(rpc("message/send", {"message": asked}), [result(reply)], headers={}))
    assert '← "calls approve(eur=9), long-running"' in a2atap("show").stdout
    assert arrow_labels()[-1] == "input-required: calls approve(eur=9), long-running"


def test_an_empty_token_does_not_split_a_paragraph():
    assert [each.text for each in passages({"text": text} for text in ("It", "", " is"))] == ["It is"]
