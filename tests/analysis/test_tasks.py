import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from a2atap.analysis import tracker
from a2atap.query.sources import SOURCES
from support.recordings import record, recording, rows
from support.strategies import documents
from support.traffic import (
    CUT,
    Step,
    bearer,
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
from support.waiting import wait_for

ANSWER = message("blue", taskId="t1")


def test_one_timeline_from_sends_polls_streams_and_cancels():
    record(
        send(task("SUBMITTED")),
        poll(task("WORKING")),
        poll(task("WORKING")),
        subscribe([{"task": task("WORKING")}, update("INPUT_REQUIRED")]),
        poll(task("CANCELED"), "CancelTask"),
    )
    assert rows("transitions", "from", "to", "via") == [
        (None, "submitted", "send"),
        ("submitted", "working", "poll"),
        ("working", "input-required", "stream"),
        ("input-required", "canceled", "cancel"),
    ]
    assert rows("tasks", "state", "polls", "context_id") == [("canceled", 2, "c1")]
    assert set(rows("calls", "delegation", "task_id")) == {("d1", "t1")}


@pytest.mark.parametrize("seconds", [(None, None), (1, 2), (2, 2), (3, 2)])
def test_an_overtaken_poll_changes_nothing(seconds):
    slow = poll(task("WORKING", "draft", second=seconds[0]))
    with recording() as session:
        session.play(send(task("WORKING")))
        call_writer = session.ask(slow)
        session.play(poll(task("COMPLETED", "final", second=seconds[1])))
        session.finish(call_writer, slow)
    assert rows("tasks", "states", "text") == [(["working", "completed"], "final")]


def test_a_snapshot_that_is_older_by_the_peers_clock_is_stale():
    record(send(task("WORKING", second=5)), poll(task("SUBMITTED", second=4)))
    assert rows("tasks", "states") == [["working"]]


def test_a_task_that_really_goes_backwards_is_shown_so():
    record(send(task("COMPLETED", second=1)), poll(task("WORKING", second=2)))
    assert rows("tasks", "states") == [["completed", "working"]]


def test_the_order_of_one_stream_outranks_its_timestamps():
    record(stream([{"task": task("WORKING", second=9)}, update("COMPLETED", second=1)]))
    assert rows("tasks", "states") == [["working", "completed"]]


@pytest.mark.parametrize("lag", [0, 1, 3, 9])
def test_two_subscribers_do_not_double_the_chunks_or_the_states(lag):
    first, second = stream(lifecycle("a", "b", "c")), subscribe(lifecycle("a", "b", "c"))
    with recording() as session:
        call_writers = session.ask(first), session.ask(second)
        decoded_frames = [(n + lag * who, who, block) for who in (0, 1) for n, block in enumerate(first.chunks)]
        for _, who, block in sorted(decoded_frames):
            call_writers[who].data(block)
    assert rows("tasks", "states", "text") == [(["submitted", "working", "completed"], "abc")]


def test_a_poll_in_the_middle_of_a_stream_does_not_double_a_chunk():
    step = stream(lifecycle("a", "b", "c"))
    with recording() as session:
        call_writer = session.ask(step)
        call_writer.data(b"".join(step.chunks[:3]))
        session.play(poll(task("WORKING", "a", "b")))
        call_writer.data(b"".join(step.chunks[3:]))
    assert rows("tasks", "text") == ["abc"]


def test_artifacts_are_appended_replaced_and_resumed():
    record(
        stream([{"task": task("WORKING")}, chunk("draft"), chunk("x", "a2"), chunk("fin"), CUT]),
        subscribe([chunk("al", append=True), chunk("y", "a2", append=True), update("COMPLETED")]),
    )
    [found] = rows("tasks")
    assert found["text"] == "finalxy"
    assert found["artifacts"][0] == {"artifactId": "a1", "parts": [{"text": "fin"}, {"text": "al"}]}


def test_what_begins_a_delegation():
    record(
        send(error(-32603), "try"),
        send(task("INPUT_REQUIRED", says="which?"), "try"),
        send(task("COMPLETED", "done"), ANSWER),
        send(result({"message": message("hello", "AGENT", taskId="never-made")}), "hi"),
        send(error(-32001), message("more", taskId="unseen")),
        send(task("FAILED", id="t2", says="no luck"), "fail"),
    )
    assert rows("delegations", "text", "turns", "state", "error", "reply") == [
        ("try", 1, None, "InternalError", None),
        ("try", 2, "completed", None, "done"),
        ("hi", 1, None, None, "hello"),
        ("more", 1, None, "TaskNotFound", None),
        ("fail", 1, "failed", None, "no luck"),
    ]
    assert rows("tasks", "id") == ["t1", "t2"]


def test_a_delegation_that_nobody_saw_stop_has_no_duration():
    record(send(task("WORKING")), send(task("INPUT_REQUIRED", id="t2")), send(error(-32603)))
    assert [duration is not None for duration in rows("delegations", "duration")] == [False, True, True]


def test_tasks_are_keyed_by_peer_and_id():
    with recording("a", "b") as session:
        session.play(send(task("COMPLETED")), peer="a")
        session.play(send(task("FAILED")), peer="b")
    assert rows("tasks", "peer", "states") == [("a", ["completed"]), ("b", ["failed"])]


def test_a_listing_updates_known_tasks_only():
    listing = {"tasks": [task("COMPLETED"), task("WORKING", id="theirs")]}
    record(send(task("WORKING")), Step(rpc("ListTasks", {}), [result(listing)]))
    assert rows("tasks", "id", "state") == [("t1", "completed")]


def test_a_task_that_left_memory_is_recalled(monkeypatch):
    monkeypatch.setattr(tracker, "TASKS_IN_MEMORY", 2)
    with recording() as session:
        session.play(send(task("INPUT_REQUIRED")), *(send(task("COMPLETED", id=f"x{n}")) for n in range(5)))
        wait_for(lambda: len(rows("tasks", "id")) == 6, "the commit")
        session.play(send(task("COMPLETED", "ok"), ANSWER))
    assert rows("tasks", "states")[0] == ["input-required", "completed"]
    assert rows("delegations", "turns", "reply")[:2] == [(2, "ok"), (1, None)]


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from(["SendMessage", "message/stream", "GetTask"]), documents), max_size=12))
def test_no_shape_trips_the_recorder_or_the_reader(calls):
    steps = [
        Step(rpc(method, {"message": document}), [result({key: document})], headers=bearer("token-1234"))
        for method, value in calls
        for document in [value, {"id": "t1", "taskId": "t1", **value} if isinstance(value, dict) else [value]]
        for key in ("task", "artifactUpdate")
    ]
    record(*steps, redact=("$..name",))
    found = {source: rows(source) for source in SOURCES}
    assert len(found["calls"]) == len(found["events"]) == len(steps)


@pytest.mark.parametrize("state", ["COMPLETED", "INPUT_REQUIRED"])
def test_a_new_state_from_a_later_call_counts_though_the_peers_clock_lags(state):
    record(send(task("WORKING", second=5)), poll(task(state, second=4)))
    assert len(rows("tasks", "states")[0]) == 2


def test_a_later_snapshot_may_take_parts_and_artifacts_away():
    notes = {"artifactId": "notes", "parts": [{"text": "thinking"}]}
    working = task("WORKING", "draft", "TODO")
    record(send(working | {"artifacts": [notes, *working["artifacts"]]}), poll(task("COMPLETED", "draft")))
    assert rows("tasks", "text") == ["draft"]


def test_snake_case_is_decoded_and_a_users_own_keys_are_left():
    artifact = {"artifact_id": "a", "parts": [{"text": "x"}, {"data": {"task_id": 1}}]}
    done = {"task_id": "t1", "status": {"state": "TASK_STATE_COMPLETED"}}
    record(stream([{"artifact_update": {"task_id": "t1", "artifact": artifact}}, {"status_update": done}]))
    assert rows("tasks", "id", "state", "artifacts") == [
        ("t1", "completed", [{"artifactId": "a", "parts": artifact["parts"]}])
    ]
