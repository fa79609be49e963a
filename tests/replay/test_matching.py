import shlex
from dataclasses import replace

import pytest

from a2atap.protocol.decode.requests import decode_request
from a2atap.replay.matching.misses import Miss
from support.replaying import Client, cassette_of, documents, drain, gist, request_of
from support.traffic import Step, bearer, card, error, fetch_card, message, result, rpc, send, task


def answers(text, id="t1", **sent):
    return send(
        task("COMPLETED", text, id=id, contextId=sent.get("contextId", "c1")), message(sent.pop("to", "hi"), **sent)
    )


def test_what_changes_between_runs_is_left_out_and_follows_the_live_client():
    def params(n):
        said = message(f"key secret-key-{n}", messageId=f"message-0000000{n}", contextId=f"ctx{n}")
        said["parts"].append({"data": {"amount": [3, 3.0][n]}})
        said["metadata"] = {"traceparent": f"00-{n}", "a2a.trace": {"spanId": n}, "copy": f"message-0000000{n}"}
        hook = {"url": f"http://127.0.0.1:{9000 + n}/hook", "token": f"tk{n}"}
        return {
            "message": said,
            "configuration": {"taskPushNotificationConfig": hook, **[{}, {"returnImmediately": False}][n]},
        }

    reply = task("COMPLETED", "about message-00000000", "ctx0", contextId="ctx0", history=[params(0)["message"]])
    cassette_of(Step(rpc("SendMessage", params(0)), [result({"task": reply})], headers=bearer("secret-key-0")))
    got = Client().call("SendMessage", params(1), "rpc-9", headers=bearer("secret-key-1"))
    served = got["result"]["task"]
    assert (got["id"], served["contextId"], gist(served)) == ("rpc-9", "ctx1", "completed about message-00000001ctx0")
    assert (served["history"][0]["messageId"], served["history"][0]["contextId"]) == ("message-00000001", "ctx1")


@pytest.mark.parametrize(
    "change",
    [
        {"parts": [{"text": "Hi"}]},
        {"parts": [{"text": "hi"}, {"text": "more"}]},
        {"parts": [{"text": "hi"}, {"data": {"go": 0}}]},
        {"parts": [{"text": "hi"}, {"data": {}}]},
        {"metadata": {"a.b": {"when": 1}}},
        {"metadata": {"checked_baggage": 2, "baggage": "2 bags"}},
    ],
)
def test_any_other_change_is_a_miss_whose_hint_works(change):
    recorded = {"parts": [{"text": "hi"}, {"data": {"go": False}}]}
    cassette_of(send(task("COMPLETED", "x"), message("") | recorded), answers("y", to="something else entirely"))
    live = {"message": message("") | recorded | change}
    miss = Client().call("SendMessage", live)
    assert isinstance(miss, Miss)
    ignore = shlex.split(str(miss).rpartition("add: ")[2])[1::2]
    assert not isinstance(Client(ignore=ignore).call("SendMessage", live), Miss)


def test_a_miss_shows_the_nearest_and_no_secret():
    cassette_of(answers("1", to="rent a car in Porto"), answers("2", to="fly to Lisbon on Monday"))
    miss = str(
        Client().call(
            "SendMessage", {"message": message("fly to Oslo on Monday key-12345")}, headers=bearer("key-12345")
        )
    )
    assert "call 2" in miss and '- "fly to Lisbon' in miss and '+ "fly to Oslo' in miss and "key-12345" not in miss


def test_the_cassettes_own_rules_redact_live_requests():
    cassette_of(answers("x", to="card 4111", metadata={"pin": "1"}), redact=(r"\d{4}", "$.message.metadata.pin"))
    assert gist(Client().send("card 5500", metadata={"pin": "2"})) == "completed x"
    assert isinstance(Client().send("card none", metadata={"pin": "2"}), Miss)


def test_identical_calls_come_in_order_and_then_the_last_as_a_fresh_task():
    cassette_of(answers("first"), answers("other", "t2", to="other"), answers("second", "t3"))
    client = Client()
    served = [client.send(text) for text in ("other", "hi", "hi", "hi", "hi")]
    assert [gist(each).split()[1] for each in served] == ["other", "first", "second", "second", "second"]
    assert len({each["id"] for each in served}) == 5 and client.poll(served[-1]["id"])["id"] == served[-1]["id"]


def test_strict_refuses_a_repeat_but_for_cards_and_names_what_was_unused():
    cassette_of(fetch_card(card()), answers("a"), answers("b", "t2", to="unused"))
    client = Client(strict=True)
    assert not any(isinstance(client.begin(fetch_card({})), Miss) for _ in range(3))
    assert [isinstance(client.send(), Miss) for _ in range(2)] == [False, True]
    assert [call.a2a_request.text for call in client.replayer.unused()] == ["unused"]


@pytest.fixture
def _conversations():
    said = [
        ("I am Ann", "A", "hello"),
        ("I am Bob", "B", "hello"),
        ("who am I?", "A", "Ann"),
        ("who am I?", "B", "Bob"),
    ]
    cassette_of(*(answers(reply, f"t{n}", to=text, contextId=context) for n, (text, context, reply) in enumerate(said)))


@pytest.mark.usefixtures("_conversations")
def test_conversations_do_not_swap_answers_and_can_be_had_again():
    client = Client()
    for context, name in {"x": "Bob", "y": "Ann", "z": "Ann"}.items():
        client.send(f"I am {name}", contextId=context)
    served = [client.send("who am I?", contextId=context) for context in "xyz"]
    assert [(each["contextId"], gist(each).split()[1]) for each in served] == [("x", "Bob"), ("y", "Ann"), ("z", "Ann")]
    for lost in ({"contextId": "new"}, {}):
        assert "conversation" in str(client.send("who am I?", **lost))
    assert isinstance(client.send("I am Bob", contextId="y"), Miss)


def test_a_conversation_that_the_peer_began_must_be_kept():
    cassette_of(answers("hello"), answers("again", "t2", to="more", contextId="c1"))
    client = Client()
    for _ in range(2):
        context = client.send()["contextId"]
        assert isinstance(client.send("more", contextId="made-up"), Miss)
        assert client.send("more", contextId=context)["contextId"] == context


def test_agents_at_two_paths_of_one_peer_are_kept_apart():
    cassette_of(*(send(task("COMPLETED", name, id=name), path=f"/a2a/{name}?key=key-12345") for name in "ab"))
    got = [Client().call("SendMessage", {"message": message("hi")}, path=f"/a2a/{name}") for name in "bc"]
    assert gist(got[0]["result"]["task"]) == "completed b" and "address" in str(got[1])


def test_each_version_gets_its_own_card():
    cassette_of(fetch_card(card(name="new")), fetch_card(card(name="old"), headers={}))
    client = Client()
    asked = [fetch_card({}, headers=headers) for headers in ({}, {"A2A-Version": "1.0"}, {})]
    assert [documents(drain(client.begin(step)))[0]["name"] for step in asked] == ["old", "new", "old"]


def test_a_wrong_rpc_id_and_an_error_stay_as_they_were():
    cassette_of(send(result({"task": task("COMPLETED")}, rpc_id=77)), send(error(-32050, "busy"), "again"))
    client = Client()
    assert client.call("SendMessage", {"message": message("hi")}, 5)["id"] == 77
    assert client.call("SendMessage", {"message": message("again")}, 6) == {
        "jsonrpc": "2.0",
        "id": 6,
        "error": {"code": -32050, "message": "busy"},
    }


def test_push_configs_follow_the_live_webhook():
    def config(name):
        return {"taskId": "t1", "id": name, "url": f"http://{name}/"}

    create, get = "CreateTaskPushNotificationConfig", "GetTaskPushNotificationConfig"
    stored = [result(config("old"))]
    cassette_of(
        answers("x"), Step(rpc(create, config("old")), stored), Step(rpc(get, {"taskId": "t1", "id": "old"}), stored)
    )
    client = Client()
    client.send()
    assert client.call(create, config("new"))["result"] == config("new")
    assert client.call(get, {"taskId": "t1", "id": "new"})["result"] == config("new")


def test_a_context_id_that_is_a_word_still_counts_in_the_prompt():
    cassette_of(answers("owes 5", to="balance of customer-alice", contextId="customer-alice"))
    assert isinstance(Client().send("balance of customer-bob", contextId="customer-bob"), Miss)


def test_a_redacted_field_of_data_must_still_be_there():
    cassette_of(send(task("COMPLETED"), message("") | {"parts": [{"data": {"card": "4111"}}]}), redact=("$..card",))
    served = [Client().send("", parts=[{"data": data}]) for data in ({"card": "5500"}, {})]
    assert [isinstance(each, Miss) for each in served] == [False, True]


def test_what_was_not_kept_whole_is_a_miss():
    unreadable = {"Content-Type": "application/json", "Content-Encoding": "compress"}
    step = send(b"\x1f\x9d\x90\x00\xff", reply_headers=unreadable)
    cassette_of(step)
    replayer, request = Client().replayer, request_of(step)
    assert "is not whole in the cassette" in str(replayer.answer("peer", request, decode_request(request), ()))
    request = replace(request, truncated=True)
    assert "too large to be matched" in str(replayer.answer("peer", request, decode_request(request), ()))
