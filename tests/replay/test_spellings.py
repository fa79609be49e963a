"""Legal spellings of one request get one answer, and a reply keeps its own."""

import pytest

from a2atap.model.traffic import Frame
from support.replaying import Client, cassette_of, drain
from support.traffic import Step, encode, lifecycle, message, send, stream, task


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
    frames = [beat.data for beat in drain(Client().begin(step)) if isinstance(beat, Frame)]
    assert len(frames) == 5 and frames[1] == b"data:\r\n\r\n"


def test_a_rest_call_matches_with_its_version_in_the_query_or_the_header():
    cassette_of(Step(None, [encode(task("COMPLETED"))], path="/v1/tasks/t1"))
    beats = drain(Client().begin(Step(None, [], path="/v1/tasks/t1?A2A-Version=1.0", headers={})))
    assert b'"TASK_STATE_COMPLETED"' in beats[1].data
