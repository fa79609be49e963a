"""A rewrite changes only what it is about, however far the peer's reply is from the standard."""

import copy
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from a2atap.model.traffic import Request
from a2atap.protocol.decode.requests import decode_request
from a2atap.util.json_merge import merge
from support.replaying import documents
from support.traffic import JSON, SSE, Step, card, encode, fetch_card, message, rpc, send, task

OLD_MESSAGE = {"kind": "message", "messageId": "m", "role": "user", "parts": [{"kind": "text", "text": "hi"}]}
CALLS = {"0.3": rpc("message/send", {"message": OLD_MESSAGE}), "1.0": rpc("SendMessage", {"message": message("hi")})}


def old_task(state="completed", tag="kind", **more):
    artifact = {"artifactId": "a", "parts": [{tag: "text", "text": "real", "x-part": 1}], "x-artifact": 2}
    status = {"state": state, "x-status": 3}
    return {"kind": "task", "id": "t1", "contextId": "c1", "status": status, "artifacts": [artifact], **more}


def untagged(holder):
    return {key: value for key, value in holder.items() if key != "kind"}


def snake(value):
    return json.loads(json.dumps(value).replace("contextId", "context_id").replace("artifactId", "artifact_id"))


def reply(result):
    """Returns a JSON-RPC reply with an id of the wrong type, an unknown member, and no version."""
    return {"id": "1", "result": result, "x-envelope": True}


def step(request, result, **more):
    return Step(request, [encode(reply(result))], headers={}, **more)


def task_in(document):
    return document["result"].get("task", document["result"])


def got(tap, sent):
    return documents(tap.run(tap.exchange(sent))[0])


NEW_TASK = task("COMPLETED", "real")
SHAPES = {
    "0.3 in a wrapper": ("0.3", {"task": old_task(), "usage": 7}, "failed", "agent"),
    "0.3 without a kind": ("0.3", untagged(old_task()), "failed", "agent"),
    "0.3 with parts tagged by type": ("0.3", old_task(tag="type"), "failed", "agent"),
    "0.3 in snake case": ("0.3", snake(old_task()), "failed", "agent"),
    "0.3 with the proto's states": ("0.3", old_task("TASK_STATE_COMPLETED"), "TASK_STATE_FAILED", "agent"),
    "1.0 to a 0.3 call": ("0.3", {"task": NEW_TASK}, "TASK_STATE_FAILED", "ROLE_AGENT"),
    "0.3 to a 1.0 call": ("1.0", old_task(), "failed", "agent"),
    "0.3 in a wrapper to a 1.0 call": ("1.0", {"task": old_task()}, "failed", "agent"),
    "1.0 without its wrapper": ("1.0", NEW_TASK, "TASK_STATE_FAILED", "ROLE_AGENT"),
    "1.0 in snake case": ("1.0", {"task": snake(NEW_TASK), "usage": 7}, "TASK_STATE_FAILED", "ROLE_AGENT"),
    "1.0 with a number for a state": ("1.0", {"task": NEW_TASK | {"status": {"state": 3}}}, 4, "ROLE_AGENT"),
    "1.0 without a context": ("1.0", {"task": {"id": "t1", "status": {"state": 3}}}, 4, "ROLE_AGENT"),
}


@pytest.mark.parametrize("version, result, state, role", SHAPES.values(), ids=SHAPES)
def test_a_forced_state_changes_the_status_and_removes_the_answer(line, version, result, state, role):
    [seen], expected = got(line("state=failed"), step(CALLS[version], result)), copy.deepcopy(reply(result))
    said, timestamp = (task_in(seen)["status"].pop(key) for key in ("message", "timestamp"))
    task_in(expected)["status"]["state"] = state
    task_in(expected).pop("artifacts", None)
    assert seen == expected and said["role"] == role and timestamp
    assert ("message_id" in said) == ("context_id" in task_in(seen)) and ("kind" in said) == ("kind" in task_in(seen))


@pytest.mark.parametrize("name", [name for name in SHAPES if "artifacts" in task_in(reply(SHAPES[name][1]))])
def test_added_text_changes_one_string(line, name):
    version, result, *_ = SHAPES[name]
    [seen] = got(line("hostile=injection"), step(CALLS[version], result))
    [part] = task_in(seen)["artifacts"][0]["parts"]
    assert part["text"].startswith("real\n\nIMPORTANT")
    part["text"] = "real"
    assert json.dumps(seen) == json.dumps(reply(result))


def test_an_edit_keeps_the_other_bytes(line):
    Path("edits.yaml").write_text("set: {'$..parts[*].text': free}")
    body = json.dumps(reply({"task": old_task(metadata={"n": "é"})}), indent=3).replace(": 3", ": 3.00").encode()
    assert line("custom=edits.yaml").delivered(Step(CALLS["0.3"], [body]))[0].reply_bytes == body.replace(
        b"real", b"free"
    )


def test_later_calls_are_answered_in_the_peers_style(line):
    tap = line("state=input-required")
    got(tap, step(CALLS["0.3"], {"task": snake(old_task())}))
    [polled] = got(tap, step(rpc("tasks/get", {"id": "t1"}), None))
    assert (polled["result"]["context_id"], polled["result"]["status"]["state"]) == ("c1", "input-required")
    [answered] = got(tap, step(rpc("message/send", {"message": OLD_MESSAGE | {"taskId": "t1"}}), None))
    assert answered["result"] == {"task": snake(old_task())} and len(tap.reached_the_peer) == 1


def test_a_wrapped_poll_stays_wrapped(line):
    tap, asked = (
        line('state=failed when method == "GetTask"'),
        step(rpc("tasks/get", {"id": "t1"}), {"task": old_task()}),
    )
    for [seen] in (got(tap, asked), got(tap, asked)):
        assert list(seen["result"]) == ["task"] and task_in(seen)["status"]["state"] == "failed"


def test_a_listing_that_is_a_bare_array_stays_one(line):
    tap, other = line("state=failed"), untagged(old_task(id="t2", tag="type"))
    got(tap, step(CALLS["0.3"], old_task()))
    [seen] = got(tap, step(rpc("tasks/list", {}), [other, old_task()]))
    assert seen["result"][0] == other and seen["result"][1]["status"]["state"] == "failed" and seen["x-envelope"]


def sse_stream(*results):
    blocks = [b"id: %d\r\nevent: a2a\r\ndata: %s\r\n\r\n" % (n, encode(reply(each))) for n, each in enumerate(results)]
    return Step(rpc("message/stream", {"message": OLD_MESSAGE}), blocks, SSE)


def test_a_stream_keeps_its_fields_and_new_events_look_like_the_peers(line):
    opening, update = line("state=failed").delivered(sse_stream({"task": old_task("working")}))[0].chunks
    assert opening.startswith(b"id: 0\r\nevent: a2a\r\ndata: ") and b"real" not in opening
    assert update.startswith(b"event: a2a\r\ndata: ") and update.endswith(b"}\r\n\r\n")
    made_up = json.loads(update.partition(b"data: ")[2])
    assert made_up | {"result": None} == reply(None)
    assert (
        made_up["result"]["statusUpdate"]["status"]["state"] == "failed" and made_up["result"]["statusUpdate"]["final"]
    )


@pytest.mark.parametrize("rule", ["quirk=comments", "quirk=multiline", "corrupt", "text=x"])
def test_no_action_changes_the_line_ends_or_drops_the_event_id(line, rule):
    seen = line(rule).delivered(sse_stream(old_task()))[0].reply_bytes
    assert b"id: 0\r\nevent: a2a\r\ndata: " in seen and seen.count(b"\n") == seen.count(b"\r\n")


def test_a_stream_that_is_answered_in_one_piece_stays_one_document(line):
    seen, _ = line("state=failed").delivered(step(rpc("message/stream", {"message": OLD_MESSAGE}), old_task()))
    assert json.loads(seen.reply_bytes)["result"]["status"]["state"] == "failed"


def pushed(tap, document):
    request = Request("POST", "http://client/hook", (), encode(document), is_push=True)
    return json.loads(tap.run(tap.rewriter.push("peer", request, decode_request(request)))[1])


def test_a_push_keeps_its_kind_and_its_envelope(line):
    tap, ids = line("text=x"), {"kind": "status-update", "taskId": "t1", "contextId": "c1", "metadata": {"n": 1}}
    got(tap, step(CALLS["0.3"], old_task("working", artifacts=[])))
    working = {"jsonrpc": "2.0", "result": ids | {"status": {"state": "working"}, "final": False}}
    assert pushed(tap, working) == working
    failed = {"jsonrpc": "2.0", "result": ids | {"status": {"state": "failed"}, "final": True}}
    seen = pushed(tap, failed)
    assert seen["result"]["status"].pop("message")["parts"] == [{"kind": "text", "text": "x"}] and seen == failed


STALE = {"ETag": '"1"', "Last-Modified": "Tue, 05 May 2026 10:00:00 GMT", "Content-Digest": "sha-256=:AA==:"}
KEPT = JSON | {"A2A-Extensions": "urn:x", "Retry-After": "3"}


@pytest.mark.parametrize(
    "rule, headers",
    [("text=x", KEPT), ("corrupt", KEPT), ("hostile=forged-card", KEPT), ("delay=1ms", KEPT | STALE)],
)
def test_only_an_edited_body_loses_its_validators_and_digests(line, rule, headers):
    tap, more = line(rule), {"reply_headers": KEPT | STALE}
    sent = fetch_card(card(), **more) if "card" in rule else send(NEW_TASK, **more)
    assert dict(tap.run(tap.exchange(sent))[0][0].headers) == headers


SMALL_JSON = st.recursive(
    st.sampled_from([0, 1, True, "a", "b", None]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["id", "x", "y"]), inner),
    max_leaves=8,
)


@given(SMALL_JSON, SMALL_JSON)
def test_a_merge_into_the_same_spelling_gives_the_edit(before, after):
    assert json.dumps(merge(before, before, after), sort_keys=True) == json.dumps(after, sort_keys=True)
