import pytest

from a2atap.replay.matching.misses import Miss
from support.replaying import Client, gist, said, timed
from support.traffic import Step, error, message, poll, rpc, send, task


def turn(number, text, reply, context="c1", named=True, **more):
    sent = message(text, **({"contextId": context} if named else {}), **more)
    return send(task("COMPLETED", reply, id=f"t{number}", contextId=context), sent)


CITIES = [turn(1, "Lisbon", "ok"), turn(2, "weather?", "sunny"), turn(3, "Oslo", "ok"), turn(4, "weather?", "snow")]


def talk(client, *texts, context="x"):
    return [said(client.send(text, contextId=context)) for text in texts]


def test_turns_in_order_get_no_warning():
    client = Client(timed(*CITIES), strict=True)
    assert talk(client, "Lisbon", "weather?", "Oslo", "weather?") == ["ok", "sunny", "ok", "snow"]
    assert client.replayer.warnings == []


def test_under_strict_a_turn_out_of_order_is_a_miss_that_uses_nothing_up():
    client = Client(timed(*CITIES), strict=True)
    assert "call 1 was recorded before it" in str(client.send("Oslo", contextId="x"))
    assert talk(client, "Lisbon", "Oslo", "weather?", "Oslo") == ["ok", "miss", "sunny", "ok"]


@pytest.mark.parametrize(
    "texts, replies",
    [
        ("Oslo weather? Lisbon weather?", "ok snow ok sunny"),
        ("Lisbon Oslo weather?", "ok ok snow"),
        ("Lisbon weather? Oslo Lisbon", "ok sunny ok ok"),
    ],
)
def test_without_strict_a_turn_out_of_order_is_served_with_one_warning(texts, replies):
    client = Client(timed(*CITIES))
    assert talk(client, *texts.split()) == replies.split()
    [warning] = client.replayer.warnings
    assert "out of order" in warning


def test_turns_that_overlapped_are_free_but_not_those_around_them():
    cassette = timed(*(turn(n, text, text) for n, text in enumerate("abcd")), spans={2: (2, 3.7)})
    assert talk(Client(cassette, strict=True), *"acbd") == list("acbd")
    assert talk(Client(cassette, strict=True), *"acd") == ["a", "c", "miss"]


def test_tasks_that_were_at_work_together_overlapped():
    sends = [send(task("WORKING", id=id_), message(id_, contextId="c1")) for id_ in "ab"]
    client = Client(timed(*sends, *(poll(task("COMPLETED", id=id_)) for id_ in "ab")), strict=True)
    assert [client.send(text, contextId="x")["id"] for text in "ba"] == ["b", "a"]


def test_a_follow_up_to_a_task_is_a_turn_of_its_conversation():
    asks = send(task("INPUT_REQUIRED"), message("book", contextId="c1"))
    client = Client(
        timed(asks, send(task("COMPLETED"), message("yes", taskId="t1")), turn(2, "bill?", "9")), strict=True
    )
    client.send("book", contextId="x")
    assert talk(client, "bill?") == ["miss"]
    client.send("yes", taskId="t1")
    assert talk(client, "bill?") == ["9"]


def test_order_does_not_count_where_conversations_are_ignored():
    client = Client(timed(*CITIES), strict=True, ignore=["$.message.contextId"])
    assert talk(client, "Oslo", "Lisbon") == ["ok", "ok"]


def test_a_new_conversation_is_paired_with_one_that_begins_so():
    client = Client(timed(turn(1, "a", "1"), turn(2, "b", "2"), turn(3, "b", "3", "c2")), strict=True)
    assert talk(client, "b") + talk(client, "a", "b", context="y") == ["3", "1", "2"]


def alike(named):
    """Two conversations with one opener. The later turns cite the opener's task."""
    steps = []
    for start, context, city in ((0, "c1", "Lisbon"), (10, "c2", "Porto")):
        steps += [turn(start, "hi", "hello", context, named)]
        steps += [turn(start + 1, f"to {city}", city, context, referenceTaskIds=[f"t{start}"])]
        steps += [turn(start + 2, "where?", city, context)]
    return timed(*steps)


@pytest.mark.parametrize("named", [True, False], ids=["by the client", "by the peer"])
@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("ignore", [[], ["$.message.parts[0].text"]])
def test_conversations_with_one_opener_may_cross(named, together, ignore):
    client = Client(alike(named), strict=True, ignore=ignore)
    openers = (client.send("hi", **({"contextId": name} if named else {})) for name in "xy")
    seen = []
    for first, city in zip(list(openers) if together else openers, ("Porto", "Lisbon"), strict=True):
        context = first["contextId"]
        reply = client.send(f"to {city}", contextId=context, referenceTaskIds=[first["id"]])
        assert (said(reply), reply["contextId"], talk(client, "where?", context=context)) == (city, context, [city])
        assert client.poll(first["id"])["contextId"] == context
        seen += [context, first["id"]]
    assert len(set(seen)) == 4 and client.replayer.unused() == []
    assert ignore or client.replayer.warnings == []


def booking(id_, city, asks="INPUT_REQUIRED"):
    done = task("COMPLETED", city, id=id_, contextId=f"c-{id_}")
    return [send(task(asks, id=id_, contextId=f"c-{id_}"), "book"), send(done, message(city, taskId=id_)), poll(done)]


@pytest.mark.parametrize("together", [True, False])
def test_tasks_with_one_opener_may_cross(together):
    client = Client(timed(*booking("t1", "Lisbon"), *booking("t2", "Porto")), strict=True)
    openers = (client.send("book") for _ in range(2))
    seen = set()
    for first, city in zip(list(openers) if together else openers, ("Porto", "Lisbon"), strict=True):
        for reply in (client.send(city, taskId=first["id"], contextId=first["contextId"]), client.poll(first["id"])):
            assert (said(reply), reply["id"], reply["contextId"]) == (city, first["id"], first["contextId"])
        seen.add(first["id"])
    assert len(seen) == 2 and client.replayer.unused() == []


@pytest.mark.parametrize("strict, second", [(True, "miss"), (False, "Porto")])
def test_a_conversation_that_is_taken_can_be_had_again_only_without_strict(strict, second):
    client = Client(timed(*booking("t1", "Lisbon"), *booking("t2", "Porto")), strict=strict)
    ids = [client.send("book")["id"] for _ in range(2)]
    assert [said(client.send("Porto", taskId=id_)) for id_ in reversed(ids)] == ["Porto", second]


def test_tasks_that_the_peer_left_in_different_states_do_not_cross():
    client = Client(timed(*booking("t1", "Lisbon"), *booking("t2", "Porto", asks="AUTH_REQUIRED")))
    assert said(client.send("Porto", taskId=client.send("book")["id"])) == "miss"


REFUSED = send(error(-32602, "wrong context"), message("blue", taskId="t1", contextId="other"))
ACCEPTED = send(task("COMPLETED", "ok"), message("blue", taskId="t1", contextId="c1"))


@pytest.mark.parametrize("contexts", [("mine", "c1"), ("c1", "mine"), ("c1",)])
def test_a_refusal_of_the_wrong_context_goes_to_that_request_only(contexts):
    client = Client(timed(send(task("INPUT_REQUIRED")), REFUSED, ACCEPTED), strict=True)
    client.send()
    for context in contexts:
        reply = client.call("SendMessage", {"message": message("blue", taskId="t1", contextId=context)})
        assert gist(reply["result"]["task"]) == "completed ok" if context == "c1" else reply["error"]["code"] == -32602


def test_a_refused_turn_need_not_be_sent_before_the_next():
    refused = Step(rpc("SendMessage", {"message": message("bad", contextId="c1")}), [error(-32602)])
    client = Client(timed(CITIES[0], refused, CITIES[1]), strict=True)
    assert talk(client, "Lisbon", "weather?") == ["ok", "sunny"]
    assert not isinstance(client.call("SendMessage", {"message": message("bad", contextId="x")}), Miss)
