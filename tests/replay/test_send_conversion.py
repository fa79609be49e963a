from dataclasses import replace

import pytest

from a2atap.analysis.task_result import TaskResult
from a2atap.model.traffic import EndReason
from a2atap.protocol import operations as op
from a2atap.protocol.decode.replies import decode_event
from a2atap.protocol.decode.requests import decode_request
from a2atap.protocol.encode.requests import RequestTarget, compose
from a2atap.replay.matching.misses import Miss
from support.replaying import Client, drain, gist, said, timed
from support.traffic import (
    Step,
    card,
    chunk,
    error,
    fetch_card,
    lifecycle,
    message,
    poll,
    result,
    rpc,
    send,
    stream,
    task,
    update,
)

AT_ONCE = {"returnImmediately": True}
DIALECTS = [op.Dialect(binding, version) for binding in ("jsonrpc", "rest", "grpc") for version in ("1.0", "0.3")]


def streamed(client, text="hi", **fields):
    documents = client.call("SendStreamingMessage", {"message": message(text, **fields)})
    return documents if isinstance(documents, Miss) else [each.get("result") or each["error"] for each in documents]


def outline(events):
    """Summarises each event as its kind and its state or text."""
    lines = []
    for [(kind, body)] in (event.items() for event in events):
        lines.append(f"{kind} {body['artifact']['parts'][0]['text'] if 'artifact' in body else gist(body)}")
    return lines


def not_waiting(reply):
    return Step(rpc("SendMessage", {"message": message("hi"), "configuration": AT_ONCE}), [result({"task": reply})])


def test_a_stream_answers_a_send_with_the_whole_task():
    events = [*lifecycle("a", "b")[:-1], update("WORKING", says="nearly"), update("COMPLETED", says="done")]
    client = Client(timed(stream(events)), strict=True)
    got = client.send(messageId="live")
    assert gist(got) == gist(client.poll()) == "completed ab"
    assert [each["parts"][0]["text"] for each in got["history"]] == ["hi", "nearly"]
    assert got["history"][0]["messageId"] == "live"
    assert client.replayer.never_made() == []
    assert "more often than was recorded" in str(streamed(client))


def test_a_send_answers_a_stream_with_updates():
    events = streamed(Client(timed(send(task("COMPLETED", "ab")))))
    assert outline(events) == ["task working", "artifactUpdate ab", "statusUpdate completed"]
    assert events[1]["artifactUpdate"]["lastChunk"]


def test_a_stream_runs_through_what_the_recording_polled():
    steps = not_waiting(task("SUBMITTED")), poll(task("WORKING", "a")), poll(task("COMPLETED", "a", "b"))
    assert outline(streamed(Client(timed(*steps)))) == [
        "task submitted",
        "artifactUpdate a",
        "statusUpdate working",
        "artifactUpdate b",
        "statusUpdate completed",
    ]


def test_a_send_that_does_not_wait_polls_through_a_recorded_stream():
    client = Client(timed(stream(lifecycle("a"))), clock=lambda: 0)
    reply = client.call("SendMessage", {"message": message("hi"), "configuration": AT_ONCE})
    assert [gist(each) for each in (reply["result"]["task"], client.poll(), client.poll())] == [
        "submitted",
        "working",
        "completed a",
    ]


def test_two_unary_sends_still_differ_by_whether_they_wait():
    assert "$.configuration.returnImmediately" in str(Client(timed(not_waiting(task("SUBMITTED")))).send())


def test_follow_ups_cross_too():
    answer = message("Lisbon", taskId="t1")
    asks = [{"task": task("SUBMITTED")}, chunk("draft"), update("INPUT_REQUIRED", says="Where?")]
    ends = [{"task": task("INPUT_REQUIRED", "draft")}, chunk("!", append=True), update("COMPLETED")]
    client = Client(timed(stream(asks), stream(ends, answer)), strict=True)
    assert gist(client.send()) == gist(client.poll()) == "input_required draft"
    assert said(client.send("Porto", taskId="t1")) == "miss"
    assert gist(client.send("Lisbon", taskId="t1")) == "completed draft!"

    client = Client(timed(send(task("INPUT_REQUIRED", "draft")), send(task("COMPLETED", "draft", "!"), answer)))
    assert outline(streamed(client))[-1] == "statusUpdate input_required"
    events = streamed(client, "Lisbon", taskId="t1")
    assert outline(events) == ["task working draft", "artifactUpdate !", "statusUpdate completed"]


def test_a_direct_message_crosses_as_it_is():
    direct = {"message": message("hello", "AGENT")}
    assert streamed(Client(timed(send(result(direct))))) == [direct]
    assert Client(timed(stream([direct]))).call("SendMessage", {"message": message("hi")})["result"] == direct


@pytest.mark.parametrize("code", [-32005, -32050])
def test_errors_keep_their_code(code):
    [refusal] = streamed(Client(timed(send(error(code, "no way")))))
    assert (refusal["code"], refusal["message"]) == (code, "no way")
    client = Client(timed(stream([{"task": task("WORKING")}, b"data: " + error(code) + b"\n\n"])))
    assert client.call("SendMessage", {"message": message("hi")})["error"]["code"] == code


def test_an_http_failure_and_a_broken_stream_stay_failures():
    head, body, _ = drain(Client(timed(send(b"busy", status=503))).begin(stream([])))
    assert (head.status, body.data) == (503, b"busy")
    cassette = timed(stream(lifecycle("a")[:-1]))
    broken = replace(cassette, exchanges=[replace(cassette.exchanges[0], ended=EndReason.PEER_CLOSED)])
    assert drain(Client(broken).begin(send(b""))) == [EndReason.PEER_CLOSED]


def test_a_stream_with_an_unreadable_event_is_not_made_whole():
    events = lifecycle("a")
    assert "can't be converted" in str(Client(timed(stream([*events[:2], b"data: {oops\n\n", *events[2:]]))).send())


def test_a_recording_of_the_same_method_comes_first():
    cassette = timed(send(task("COMPLETED", "unary", id="t0")), stream(lifecycle("streamed")))
    client = Client(cassette)
    assert "artifactUpdate streamed" in outline(streamed(client))
    assert [said(client.send()) for _ in range(2)] == ["unary", "unary"]
    client = Client(cassette, strict=True)
    assert [said(client.send()) for _ in range(3)] == ["unary", "streamed", "miss"]


@pytest.mark.parametrize("dialect", DIALECTS, ids=str)
@pytest.mark.parametrize("method", op.SENDS)
def test_every_dialect_gets_the_result(method, dialect):
    recorded = stream(lifecycle("a", "b")) if method == op.SEND else send(task("COMPLETED", "a", "b"))
    interfaces = [{"url": "http://peer/", "protocolBinding": each} for each in ("JSONRPC", "HTTP+JSON", "GRPC")]
    client = Client(timed(fetch_card(card(supportedInterfaces=interfaces)), recorded))
    request = compose(RequestTarget("http://peer", dialect), method, {"message": message("hi")})
    live = decode_request(request)
    head, *frames, end = drain(client.replayer.answer("peer", request, live, ()))
    whole = TaskResult.of_one_call(decode_event(live, head.status, frame) for frame in frames)
    assert (live.dialect, gist(whole.task), end) == (dialect, "completed ab", EndReason.OK)
    assert len(frames) == (1 if method == op.SEND else 3)
