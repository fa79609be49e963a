"""A reply that was recorded for the same request is preferred to one built from the model of the task."""

import pytest

from a2atap.replay.matching.misses import Miss
from support.replaying import Client, gist, timed
from support.traffic import Step, error, message, poll, result, rpc, send, subscribe, task


def page(*tasks, after="", total=None, **params):
    body = {"tasks": list(tasks), "nextPageToken": after, "pageSize": 1, "totalSize": total or len(tasks)}
    return Step(rpc("ListTasks", params), [result(body)])


def started(*steps, **sent):
    client = Client(timed(*steps), clock=lambda: 0)
    client.send(**sent)
    return client


def listed(client, **params):
    found = client.call("ListTasks", params)["result"]
    return [gist(each) for each in found["tasks"]], found["nextPageToken"], found["totalSize"]


def test_recorded_pages_keep_their_tokens_and_their_total():
    pages = page(task("COMPLETED"), after="p2", total=7), page(task("FAILED", id="t0"), total=7, pageToken="p2")
    client = started(send(task("COMPLETED")), *pages)
    for _ in range(2):
        assert [listed(client), listed(client, pageToken="p2")] == [(["completed"], "p2", 7), (["failed"], "", 7)]
    assert isinstance(client.call("ListTasks", {"pageToken": "p3"}), Miss)


def test_a_listing_by_context_follows_the_live_one():
    opener = send(task("COMPLETED"), message("hi", contextId="c1"))
    client = started(opener, page(task("COMPLETED"), total=3, contextId="c1"), contextId="mine")
    found = client.call("ListTasks", {"contextId": "mine"})["result"]
    assert (found["tasks"][0]["contextId"], found["totalSize"]) == ("mine", 3)


def test_pages_come_in_order_and_move_the_task_on():
    client = started(send(task("SUBMITTED")), page(task("WORKING")), page(task("COMPLETED")))
    assert [listed(client)[0], listed(client)[0], gist(client.poll())] == [["working"], ["completed"], "completed"]


@pytest.mark.parametrize("method, state", [("CancelTask", "canceled"), ("GetTask", "completed")])
def test_a_page_never_contradicts_what_the_client_has_been_told(method, state):
    client = started(send(task("WORKING")), page(task("WORKING"), after="p2", total=5), poll(task("COMPLETED")))
    client.call(method, {"id": "t1"})
    assert listed(client) == ([state], "p2", 5)


def test_a_page_that_is_asked_for_again_gains_the_tasks_that_came_since():
    client = Client(timed(page(task("FAILED", id="t0")), send(task("COMPLETED"))))
    assert listed(client) == (["failed"], "", 1)
    client.send()
    assert listed(client) == (["completed", "failed"], "", 2)


@pytest.mark.parametrize(
    "since, found",
    [("10:00:05.000Z", 1), ("10:00:05.5Z", 0), ("12:00:04+02:00", 1), ("09:00:06-01:00", 0)],
)
def test_timestamps_are_instants(since, found):
    client = started(send(task("COMPLETED", second=5)))
    assert listed(client, statusTimestampAfter=f"2026-01-05T{since}")[2] == found


def test_a_recorded_listing_is_found_by_another_spelling_of_its_parameters():
    client = started(send(task("COMPLETED")), page(total=9, pageSize=1, statusTimestampAfter="2026-01-05T10:00:00Z"))
    assert listed(client, pageSize="1", statusTimestampAfter="2026-01-05T10:00:00.000Z")[2] == 9


@pytest.mark.parametrize("params, code", [({"historyLength": -1}, -32602), ({"tenant": "other"}, -32001)])
def test_a_poll_that_was_refused_for_its_parameters_is_refused_for_those_only(params, code):
    refused = Step(rpc("GetTask", {"id": "t1", **params}), [error(code)])
    client = started(send(task("WORKING")), refused, poll(task("COMPLETED")))
    assert [gist(client.poll()), client.poll(**params), client.poll(**params)] == ["completed", code, code]


def test_a_task_is_not_given_to_a_tenant_that_never_asked_for_it():
    assert isinstance(started(send(task("COMPLETED"))).call("GetTask", {"id": "t1", "tenant": "other"}), Miss)


def test_each_length_of_history_gets_what_the_peer_gave_for_it():
    history = [message("1"), message("2")]
    short = Step(rpc("GetTask", {"id": "t1", "historyLength": 1}), [result(task("COMPLETED", history=history[:1]))])
    client = started(send(task("WORKING")), poll(task("COMPLETED", history=history)), short)
    assert [client.poll(**params)["history"] for params in ({"historyLength": 1}, {}, {})] == [
        history[:1],
        *[history] * 2,
    ]


def test_a_subscription_and_a_cancel_after_the_end_get_the_peers_own_answers():
    cancel = Step(rpc("CancelTask", {"id": "t1"}), [error(-32050)])
    client = started(send(task("WORKING")), poll(task("COMPLETED")), subscribe([{"task": task("COMPLETED")}]), cancel)
    client.poll()
    for _ in range(2):
        assert gist(client.call("SubscribeToTask", {"id": "t1"})[0]["result"]["task"]) == "completed"
    assert [client.call("CancelTask", {"id": "t1"})["error"]["code"] for _ in range(2)] == [-32050] * 2


def test_a_finished_task_is_shown_before_the_peer_forgets_it():
    gone = Step(rpc("GetTask", {"id": "t1"}), [error(-32001)])
    client = started(send(task("COMPLETED")), poll(task("COMPLETED")), gone)
    assert [gist(client.poll()) for _ in range(2)] == ["completed", -32001]
