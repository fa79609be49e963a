"""How a rule whose condition names pushes changes them."""

import json
from pathlib import Path

import pytest

from a2atap.model.traffic import Request
from a2atap.protocol.decode.requests import decode_request
from support.replaying import gist
from support.traffic import encode, send, task

ON_PUSHES = 'when method == "PushNotification"'
REAL = {"task": task("COMPLETED", "real")}
OLD = {"kind": "task", "id": "t1", "status": {"state": "completed"}}
OLD |= {"artifacts": [{"artifactId": "a1", "parts": [{"kind": "text", "text": "real"}]}]}


@pytest.fixture(autouse=True)
def _files(_in_an_empty_folder):
    Path("free.yaml").write_text("set: {'$..parts[*].text': free}")
    Path("idle.yaml").write_text("delete: [$..absent]")
    Path("mine.py").write_text("def tag(call, event): return {'task': event['task'] | {'metadata': {'seen': True}}}")


def pushed(tap, event):
    request = Request("POST", "http://hook/", (), encode(event), is_push=True)
    _, body = tap.run(tap.rewriter.push("peer", request, decode_request(request)))
    return body and json.loads(body)


def test_edits_change_a_push_in_its_own_version(line):
    tap = line(f"custom=free.yaml {ON_PUSHES}")
    assert gist(pushed(tap, REAL)["task"]) == "completed free"
    assert pushed(tap, OLD)["artifacts"][0]["parts"] == [{"kind": "text", "text": "free"}]


def test_a_function_gets_the_push_as_an_earlier_rule_left_it(line):
    tap = line("text=fake", f"custom=mine.py:tag {ON_PUSHES}")
    tap.results(send(task("WORKING")))
    told = pushed(tap, REAL)["task"]
    assert (gist(told), told["metadata"]) == ("completed fake", {"seen": True})


@pytest.mark.parametrize(
    "action, is_idle", [("custom=idle.yaml", True), ("custom=free.yaml", False), ("delay=1ms", False), ("drop", False)]
)
def test_a_rule_that_left_every_push_as_it_was_is_known(line, action, is_idle):
    tap = line(rule := f"{action} {ON_PUSHES}")
    pushed(tap, REAL)
    assert tap.rewriter.idle_rules() == ([rule] if is_idle else [])
