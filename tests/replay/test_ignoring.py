import pytest

from a2atap.replay.matching.misses import Miss
from support.replaying import Client, advised, gist, said, timed
from support.traffic import Step, error, message, poll, result, rpc, send, task

TEXT = "$.message.parts[0].text"
UUIDS = [f"{digit * 8}-aaaa-4bbb-8ccc-{digit * 12}" for digit in "1234"]


def numbered(*messages):
    return timed(*(send(task("COMPLETED", str(n), id=f"t{n}"), each) for n, each in enumerate(messages, start=1)))


@pytest.mark.parametrize(
    "recorded, live, served",
    [
        (["Lisbon on Monday", "Porto on Monday"], ["Porto on Tuesday", "Lisbon on Friday", "Porto, again"], "212"),
        (["Lisbon to Porto", "Porto to Lisbon"], ["Porto to Lisbon today"], "2"),
        (["Porto airport", "Porto"], ["Porto", "Porto airport"], "21"),
        (["北京天气", "上海天气"], ["明天上海天气"], "2"),
        (["Lisbon 1", "Porto 2", "Porto 3"], ["Porto 7", "Porto 8", "Lisbon 9"], "231"),
        (["Lisbon 2026-05-01T09:00:00Z", "Porto 2026-05-01T09:00:01Z"], ["Porto 2026-05-01T09:00:00Z"], "2"),
        # None is clearly nearer.
        (["weather in the city of Lisbon", "weather Porto"], ["weather Oslo", "weather Rome"], "12"),
        (["Lisbon on Monday", "Porto on Friday"], ["Porto on Monday"], "1"),
        # Only ids and times differ.
        (["at 2026-05-01T09:00:01Z", "at 2026-05-01T09:00:02Z"], ["at 2026-05-01T09:00:02Z", "at 10:00"], "12"),
        (["at 1767600001", "at 1767600002"], ["at 1767600002", "at 1767600003"], "12"),
        (["Mon, 28 Dec 2026 23:59:59", "Tue, 29 Dec 2026 00:00:01"], ["Tue, 29 Dec 2026 09:00:00", "now"], "12"),
        (["January 5th, 2026", "January 6th, 2026"], ["March 6th, 2026", "March 7th, 2026"], "12"),
        (["01/05/2026", "01/06/2026"], ["02/06/2026", "02/07/2026"], "12"),
        (["20260105T100001Z", "20260105T100002Z"], ["20260105T100002Z", "20260105T100003Z"], "12"),
        (UUIDS[:2], [UUIDS[1][:-1] + "9", UUIDS[0][:-1] + "9"], "12"),
    ],
)
def test_the_nearest_by_what_was_ignored_is_served_with_a_warning(recorded, live, served):
    client = Client(numbered(*recorded), ignore=[TEXT])
    assert "".join(said(client.send(text)) for text in live) == served
    [warning] = client.replayer.warnings
    assert "can't be told apart" in warning and "calls 1" in warning


@pytest.mark.parametrize(
    "field, served", [("requestId", "12"), ("seq", "12"), ("trace", "12"), ("sent_at", "12"), ("guests", "21")]
)
def test_a_number_is_evidence_unless_it_is_an_id_or_a_time(field, served):
    client = Client(numbered(*(message("hi", metadata={field: n}) for n in (1, 2))), ignore=["$.message.metadata"])
    assert "".join(said(client.send(metadata={field: n})) for n in (2, 3)) == served


def test_calls_that_ignoring_leaves_distinct_or_that_were_identical_get_no_warning():
    stamped = [message(text, metadata={"at": at}) for text, at in (("a", 1), ("a", 1), ("b", 2))]
    client = Client(numbered(*stamped), ignore=["$.message.metadata.at"], strict=True)
    assert [said(client.send(text, metadata={"at": 9})) for text in "baa"] == ["3", "1", "2"]
    assert client.replayer.warnings == []


def test_the_nearest_opener_chooses_the_conversation():
    turns = [("I am Ann", "A"), ("I am Bob", "B"), ("who?", "A"), ("who?", "B")]
    steps = (
        send(task("COMPLETED", c, id=f"t{n}", contextId=c), message(t, contextId=c)) for n, (t, c) in enumerate(turns)
    )
    client = Client(timed(*steps), ignore=[TEXT])
    assert [said(client.send(text, contextId="x")) for text in ("I am Bob!", "who, then?")] == ["B", "B"]


HOOK = {"id": "hook", "url": "http://hook/"}


@pytest.mark.parametrize(
    "method, params, path",
    [
        ("GetTask", lambda id_: {"id": id_}, "$.id"),
        ("CancelTask", lambda id_: {"id": id_}, "$.id"),
        ("SubscribeToTask", lambda id_: {"id": id_}, "$.id"),
        ("SendMessage", lambda id_: {"message": message("hi", taskId=id_)}, "$.message.taskId"),
        ("GetTaskPushNotificationConfig", lambda id_: {"taskId": id_, "id": "hook"}, "$.taskId"),
        ("CreateTaskPushNotificationConfig", lambda id_: {"taskId": id_, **HOOK}, "$.taskId"),
    ],
)
def test_a_miss_on_an_unknown_task_names_a_path_that_makes_it_match(method, params, path):
    own = [send(task("INPUT_REQUIRED")), send(task("COMPLETED"), message("hi", taskId="t1")), poll(task("COMPLETED"))]
    cassette = timed(*own, Step(rpc(method, params(UUIDS[0])), [error(-32001, f"no task {UUIDS[0]}")]))
    assert advised(Client(cassette).call(method, params(UUIDS[1]))) == [path]
    client = Client(cassette, ignore=[path])
    reply = client.call(method, params(UUIDS[1]))
    assert (reply[0] if isinstance(reply, list) else reply)["error"] == {
        "code": -32001,
        "message": f"no task {UUIDS[1]}",
    }
    assert [gist(client.send()), gist(client.send(taskId="t1")), gist(client.poll())][1:] == ["completed"] * 2


def test_ignoring_the_id_also_finds_tasks_that_were_there_before_the_recording():
    cassette = timed(
        *(poll(task(state, id=id_)) for state, id_ in (("WORKING", "a1"), ("FAILED", "a2"), ("COMPLETED", "a1")))
    )
    client = Client(cassette, ignore=advised(Client(cassette).call("GetTask", {"id": "b1"})))
    polled = [client.poll(id_) for id_ in ("b1", "b2", "b1")]
    assert [(each["id"], gist(each)) for each in polled] == [("b1", "working"), ("b2", "failed"), ("b1", "completed")]


def test_no_path_is_advised_where_it_would_not_help():
    more = Step(rpc("SendMessage", {"message": message("blue", taskId="t1")}), [result({"task": task("COMPLETED")})])
    client = Client(timed(send(task("INPUT_REQUIRED")), poll(task("INPUT_REQUIRED")), more))
    misses = [client.call("GetTask", {"id": id_}) for id_ in ("t1", "t9")] + [client.send("blue", taskId="t9")]
    assert all(isinstance(miss, Miss) and not advised(miss) for miss in misses)
    assert "Call 1 begins it" in str(misses[0]) and "--ignore '$.id' would not help" in str(misses[1])
