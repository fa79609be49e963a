"""Legal spellings of one request get one answer, and a reply keeps its own."""

import pytest

from a2atap.model.traffic import Frame
from support.replaying import Client, cassette_of, documents, drain
from support.traffic import CARD_PATH, Step, card, encode, fetch_card, lifecycle, message, send, stream, task

IN_QUERY = {"path": "/?A2A-Version=1.0", "headers": {}}


@pytest.mark.parametrize("length", [1, 1.0, "1"])
def test_a_history_length_in_any_spelling_is_applied(length):
    history = [message("a"), message("b", "AGENT")]
    cassette_of(send(task("COMPLETED", history=history)))
    (client := Client()).send()
    assert client.poll(historyLength=length)["history"] == history[1:]


def test_a_message_matches_whatever_the_spelling_of_its_role_and_integers():
    step = send(task("COMPLETED"))
    step.request["params"]["configuration"] = {"historyLength": 1}
    cassette_of(step)
    params = {"message": message("hi") | {"role": 1, "taskId": None}, "configuration": {"historyLength": "1"}}
    assert Client().call("SendMessage", params)["result"]["task"]["id"] == "t1"


def test_an_empty_event_is_replayed_in_its_place():
    first, *rest = lifecycle("paper")
    cassette_of(step := stream([first, b"data:\r\n\r\n", *rest]))
    frames = [part.data for part in drain(Client().begin(step)) if isinstance(part, Frame)]
    assert len(frames) == 5 and frames[1] == b"data:\r\n\r\n"


def test_a_rest_call_matches_with_its_version_in_the_query_or_the_header():
    cassette_of(Step(None, [encode(task("COMPLETED"))], path="/v1/tasks/t1"))
    response_stream = drain(Client().begin(Step(None, [], path="/v1/tasks/t1?A2A-Version=1.0", headers={})))
    assert b'"TASK_STATE_COMPLETED"' in response_stream[1].data


@pytest.mark.parametrize(("recorded", "live"), [(IN_QUERY, {}), ({}, IN_QUERY)])
def test_a_json_rpc_call_matches_with_its_version_in_the_query_or_the_header(recorded, live):
    cassette_of(send(task("COMPLETED"), **recorded))
    assert Client().call("SendMessage", {"message": message("hi")}, **live)["result"]["task"]["id"] == "t1"


def test_each_version_in_a_query_gets_its_own_card():
    fetches = [fetch_card(card(name=each), f"{CARD_PATH}?A2A-Version={each}", headers={}) for each in ("0.3", "1.0")]
    cassette_of(*fetches)
    client = Client()
    assert [documents(drain(client.begin(each)))[0]["name"] for each in reversed(fetches)] == ["1.0", "0.3"]
