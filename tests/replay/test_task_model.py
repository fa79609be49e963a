import asyncio
import json
from types import SimpleNamespace

import pytest

from a2atap.model.traffic import EndReason
from a2atap.replay import response
from a2atap.replay.matching.misses import Miss
from a2atap.replay.replayer import Replayer
from support.recordings import recording
from support.replaying import Client, cassette_of, documents, drain, gist, save
from support.traffic import (
    Step,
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


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """A fake clock, which advances only when a test moves it or a paced reply sleeps."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)

    async def sleep(seconds):
        clock.now += max(seconds, 0)

    monkeypatch.setitem(Replayer.__init__.__kwdefaults__, "clock", clock.monotonic)
    monkeypatch.setattr(response, "time", clock)
    monkeypatch.setattr(response, "asyncio", SimpleNamespace(sleep=sleep, Event=asyncio.Event))
    return clock


def a_second_apart(*steps):
    """A cassette in which call n begins at n seconds, and each of its lines takes a tenth of one."""
    path = cassette_of(*steps)
    lines, after = [json.loads(line) for line in path.read_text().splitlines()], 0
    for line in lines:
        after = 0 if "call" in line else after + 0.1
        line |= {"at": line["call"]} if "call" in line else {"after": after} if "after" in line else {}
    path.write_text("\n".join(map(json.dumps, lines)))


def events(replies):
    bodies = [next(iter(reply["result"].values())) for reply in replies]
    return [gist(body) if "status" in body else body["artifact"]["parts"][0]["text"] for body in bodies]


DRAFTS = [poll(task("WORKING", text, second=n)) for n, text in enumerate("aaabbc")]
POLLED = [send(task("WORKING")), *DRAFTS, poll(task("COMPLETED", "42"))]


def started(*steps, **options):
    a_second_apart(*steps)
    client = Client(**options)
    client.send()
    return client


def test_a_poll_gets_the_next_snapshot_that_differs_and_the_end_stays():
    client = started(*POLLED)
    assert [gist(client.poll()) for _ in range(6)] == ["working a", "working b", "working c", *["completed 42"] * 3]


@pytest.mark.parametrize(
    "speed, waited, seen", [(0, 4.5, "working b"), (0, 99, "completed 42"), (10, 0.65, "working c")]
)
def test_a_poll_skips_to_the_snapshot_that_the_recorded_clock_has_reached(clock, speed, waited, seen):
    client = started(*POLLED, speed=speed)
    clock.now += waited
    assert gist(client.poll()) == seen


def test_a_failed_poll_is_never_skipped_and_a_finished_task_stays_finished(clock):
    failed = Step(rpc("GetTask", {"id": "t1"}), [error(-32603)])
    client = started(send(task("WORKING")), failed, failed, poll(task("COMPLETED")), poll(task("WORKING")))
    clock.now += 99
    assert [gist(client.poll()) for _ in range(4)] == [-32603, -32603, "completed", "completed"]


def test_what_came_after_a_follow_up_waits_for_it(clock):
    answer = send(task("WORKING"), message("blue", taskId="t1"))
    client = started(send(task("WORKING")), poll(task("INPUT_REQUIRED")), answer, poll(task("COMPLETED", "ok")))
    clock.now += 99
    assert {gist(client.poll()) for _ in range(3)} == {"input_required"}
    assert '- "blue"' in str(client.send("red", taskId="t1"))
    assert isinstance(client.send("blue"), Miss) and isinstance(client.send("blue", taskId="t1", contextId="x"), Miss)
    assert [gist(client.send("blue", taskId="t1")), gist(client.poll())] == ["working", "completed ok"]


def test_an_open_stream_waits_for_the_cancel():
    step = stream([{"task": task("WORKING")}, update("CANCELED")])
    with recording() as session:
        call_writer = session.ask(step)
        call_writer.data(step.chunks[0])
        session.play(poll(task("CANCELED"), "CancelTask"))
        call_writer.data(step.chunks[1])
        call_writer.end(EndReason.OK)
    client = Client(save())

    async def converse():
        response_stream = client.begin(step)
        heard = [await anext(response_stream), await anext(response_stream)]
        waiting = asyncio.ensure_future(anext(response_stream))
        await asyncio.sleep(0.05)
        assert not waiting.done()
        client.begin(poll(task("x"), "CancelTask"))
        return [*heard, await waiting]

    assert events(documents(asyncio.run(converse()))) == ["working", "canceled"]


def test_a_cancel_that_was_never_recorded():
    client = started(*POLLED)
    client.poll()
    assert gist(client.call("CancelTask", {"id": "t1"})["result"]) == gist(client.poll()) == "canceled a"
    assert client.call("CancelTask", {"id": "t1"})["error"]["code"] == -32002
    assert client.call("SubscribeToTask", {"id": "t1"})[0]["error"]["code"] == -32004


def test_a_subscription_that_was_never_recorded():
    client = started(send(task("WORKING")), poll(task("WORKING", "a")), poll(task("COMPLETED", "a", "b")))
    replies = client.call("SubscribeToTask", {"id": "t1"})
    assert events(replies) == ["working", "a", "b", "completed"] and replies[2]["result"]["artifactUpdate"]["append"]
    assert gist(client.poll()) == "completed ab"


def test_polls_that_were_never_recorded():
    history = [message("1"), message("2")]
    client = started(
        send(task("WORKING", history=history)), subscribe([chunk("a"), chunk("b", append=True), update("COMPLETED")])
    )
    polled = client.poll(historyLength=1)
    assert (gist(polled), polled["history"]) == ("completed ab", history[1:])
    assert client.call("SubscribeToTask", {"id": "t1"})[0]["error"]["code"] == -32004


def test_a_listing_has_the_tasks_of_this_replay(clock):
    a_second_apart(*(send(task(state, "x", id=state), state) for state in ("COMPLETED", "FAILED", "REJECTED")))
    client = Client()
    for text in ("FAILED", "COMPLETED"):
        client.send(text)
        clock.now += 1
    first = client.call("ListTasks", {"pageSize": 1})["result"]
    second = client.call("ListTasks", {"pageToken": first["nextPageToken"], "includeArtifacts": True})["result"]
    assert [gist(each) for each in first["tasks"] + second["tasks"]] == ["completed", "failed x"]
    assert client.call("ListTasks", {"status": "TASK_STATE_FAILED"})["result"]["totalSize"] == 1


def test_a_task_is_unknown_until_it_is_begun_unless_it_was_there_before():
    a_second_apart(*POLLED, poll(task("COMPLETED", id="old")))
    assert isinstance(Client().call("GetTask", {"id": "t1"}), Miss) and gist(Client().poll("old")) == "completed"


@pytest.mark.parametrize("speed, seconds", [(0, 0), (1, 0.6), (10, 0.06)])
def test_speed_scales_the_recorded_timing(clock, speed, seconds):
    a_second_apart(step := stream(lifecycle("a")))
    assert drain(Client(speed=speed).begin(step))[-1] is EndReason.OK and clock.now == pytest.approx(seconds, abs=1e-4)


def test_a_refused_cancel_is_refused_again():
    client = started(send(task("WORKING")), Step(rpc("CancelTask", {"id": "t1"}), [error(-32002)]), POLLED[-1])
    assert [client.call("CancelTask", {"id": "t1"})["error"]["code"] for _ in range(2)] == [-32002] * 2
    assert gist(client.poll()) == "completed 42"


def test_a_task_is_neither_listed_before_it_begins_nor_found_at_another_agent():
    a_second_apart(send(task("COMPLETED")), Step(rpc("ListTasks", {}), [result({"tasks": [task("COMPLETED")]})]))
    client = Client()
    assert client.call("ListTasks", {})["result"]["tasks"] == []
    client.send()
    assert isinstance(client.call("GetTask", {"id": "t1"}, path="/elsewhere"), Miss)
