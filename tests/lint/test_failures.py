"""Every failed call has a finding that says why, and the side that is at fault gets it."""

import gzip
import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lint.cases.failure_rules import ANSWER, CRASH, NOT_FOUND, REQUEST, encoded, refused, unanswered
from lint.cases.steps import (
    DONE,
    FINISH,
    NEEDS_A_TOKEN,
    OLD_MESSAGE,
    OLD_TASK,
    call,
    interface,
    listing,
    old_send,
    old_stream,
    pushed,
    rest,
    served,
    started,
    work,
)

from a2atap.analysis.batch import analyse
from a2atap.lint.catalogue import RULES
from a2atap.lint.linter import lint
from a2atap.lint.rules.failure import evidence, fallback
from a2atap.model.findings import grouped
from a2atap.model.traffic import EndReason, Frame, FrameKind, Request
from a2atap.protocol.decode.requests import decode_request
from a2atap.protocol.routing.classifier import Classification, Endpoints
from support.linting import CLIENT_LEAVES, HERE, RUN_ENDS, UNREACHABLE, at, exchanges, findings
from support.traffic import JSON, SSE, Step, encode, error, frames, message, poll, rpc, send, subscribe, task

EXPLAINING = fallback.EXPLAIN_AN_ERROR.union(
    *fallback.EXPLAIN.values(), evidence.REQUEST_FAULTS, ["task/stalled", "stream/silent"]
)
FALLBACKS = {"rpc/call-failed", "http/broke-off", "http/unanswered", "tap/rewritten", "tap/replay-miss"}
WORKING = task("WORKING")
GRPC = {"Content-Type": "application/grpc"}
CALLS = [
    send(DONE),
    send(DONE, message("hi", taskId="t1")),
    send(DONE, headers={}),
    work(),
    poll(DONE),
    poll(DONE, "CancelTask"),
    subscribe([]),
    listing({}),
    served(),
    pushed(),
    old_send(),
    old_stream(final=True),
    rest(DONE),
    refused([REQUEST]),
    refused(b"{"),
    call("acme/Quote", {}, {}),
    Step(rpc("DeleteTaskPushNotificationConfig", {"taskId": "t1", "id": "p"}, None), []),
    Step({"message": message("hi")}, [], path="/message:stream"),
    Step({"message": OLD_MESSAGE}, [], path="/v1/message:send", headers={}),
    Step({"message": message("hi")}, [], path="/lf.a2a.v1.A2AService/SendMessage", headers=GRPC),
    Step({"name": "tasks/t1"}, [], path="/a2a.v1.A2AService/TaskSubscription", headers=GRPC),
]
BODIES = [
    *frames([{"task": WORKING}, FINISH, OLD_TASK]),
    *(error(code) for code in (-32001, -32004, -32009, -32600, -32602, -32603, 7)),
    *map(encode, (None, [], "x", {}, {"detail": "no"}, {"error": {}}, {"code": 5, "message": "no"})),
    error(-32603, "a2atap replay: no"),
    *(ANSWER, ANSWER[:20], gzip.compress(ANSWER), CRASH, b"data: {\n\n", b": ping\n\n", b"<html>", 2),
]
HEADS = [JSON, SSE, JSON | {"Content-Encoding": "gzip"}, GRPC | {"grpc-status": "14"}, GRPC | {"grpc-status": "16"}]
STEPS = st.builds(
    lambda step, status, head, body, end: replace(step, status=status, reply_headers=head, chunks=[*body, end]),
    st.sampled_from(CALLS),
    st.sampled_from([200, 200, 200, 200, None, 204, 307, 400, 401, 404, 405, 429, 500, 504]),
    st.sampled_from(HEADS),
    st.lists(st.sampled_from(BODIES), max_size=3),
    st.sampled_from([EndReason.OK, *(each for each in EndReason if each is not EndReason.OPEN)]),
)


@settings(max_examples=300)
@given(st.lists(st.tuples(STEPS, st.sampled_from([None, None, None, "a rule"])), min_size=1, max_size=3), st.booleans())
def test_every_failed_call_has_a_finding_that_explains_it(steps, has_card):
    steps = [(served(), None)] * has_card + steps
    played = zip(exchanges([step for step, _ in steps]), steps, strict=True)
    numbered = [(number, replace(exchange, rewritten=rule)) for (number, exchange), (_, rule) in played]
    found = list(lint(numbered, is_over=True))
    for number, each in enumerate(analyse([exchange for _, exchange in numbered]).calls, start=1):
        rules = {finding.rule for finding in found if finding.call == number}
        assert rules & (EXPLAINING | FALLBACKS) if each.failure else not rules & FALLBACKS


def test_the_rules_that_explain_a_failure_exist():
    assert set(RULES) >= EXPLAINING


def lost(task_id, method="GetTask"):
    return call(method, {"id": task_id}, NOT_FOUND)


def page(status, **more):
    return send(b"<html><h1>Not here</h1></html>", status=status, **more)


def rest_send(path):
    return Step({"message": message("hi")}, [b""], status=404, path=path)


REST = served(**interface("HTTP+JSON"))
MOVED = send(b"", status=307, reply_headers={"Location": "/b/"})
OLD_SAID = {"messageId": "m1", "role": "ROLE_USER", "content": [{"text": "hi"}]}
OLD_REST_404 = Step(
    {"message": OLD_SAID}, [b'{"message":"Not Found"}'], status=404, path="/v1/message:send", headers={}
)
ROUTINE = ("card/no-caching", "security/no-provider", "security/unsigned")


@pytest.mark.parametrize(
    "steps, rule, side, words",
    [
        ([send(DONE), lost("c1")], "task/unknown-id", "client", "which is a contextId"),
        ([send(DONE, message("a", messageId="m7")), lost("m7")], "task/unknown-id", "client", "a messageId"),
        ([send(DONE), lost("t9", "CancelTask")], "task/unknown-id", "client", '"t9", which the peer never issued'),
        ([at("http://127.0.0.1:1", send(DONE), "ink"), lost("t1")], "task/unknown-id", "client", 'peer, "ink"'),
        ([listing({}, task("COMPLETED")), lost("t1")], "task/not-found", "peer", "in a listing"),
        ([refused("hi")], "rpc/envelope", "client", "is a string"),
        ([refused(b"null")], "rpc/envelope", "client", "is null"),
        ([refused([])], "rpc/envelope", "client", "is an array"),
        ([refused(b"")], "rpc/envelope", "client", "empty body"),
        ([refused({"message": message("hi")})], "rpc/envelope", "client", "HTTP+JSON"),
        ([send(b"null")], "http/not-json", "peer", "is null"),
        ([send(gzip.compress(ANSWER))], "http/content-encoding", "peer", "is gzip, and has no Content-Encoding"),
        ([encoded(gzip.compress(gzip.compress(ANSWER)), "gzip")], "http/content-encoding", "peer", "twice"),
        ([encoded(ANSWER, "br")], "http/content-encoding", "peer", '"br"'),
        ([work(CRASH, CLIENT_LEAVES)], "stream/error", "peer", "KeyError"),
        ([work(CLIENT_LEAVES)], "task/unfinished", "client", "last seen working"),
        ([work(2, CLIENT_LEAVES)], "task/stalled", "peer", "until the client gave up"),
        ([work(2, RUN_ENDS)], "task/stalled", "peer", "until the run ended"),
        ([send(error(-32603), message("a", taskId="t9"))], "rpc/call-failed", "peer", '"t9", which the peer never'),
        ([served(**interface("HTTP+JSON", "0.3")), OLD_REST_404], "http/error-page", "peer", "The card gave that URL"),
        ([started(), *[poll(WORKING)] * 3], "task/stalled", "peer", "3 polls"),
        ([started(), *(poll(task("WORKING", says=each)) for each in "abc")], "task/unfinished", "client", "working"),
        ([started(), call("GetTask", {"id": "t1"}, error(-32603, "Busy"))], "rpc/call-failed", "peer", '"Busy"'),
        ([send(task("REJECTED"))], "task/failed", "peer", "gives no reason"),
        ([unanswered(2, RUN_ENDS)], "http/unanswered", "peer", "silent for 2.00s"),
        ([replace(send(DONE), chunks=[ANSWER[:9], 2, CLIENT_LEAVES])], "http/gave-up", "client", "only part"),
        ([served(), page(403)], "security/denied", "peer", "declares no securitySchemes"),
        ([served(**NEEDS_A_TOKEN), page(403)], "security/denied", "client", "no credentials"),
        ([page(502)], "http/error-page", "peer", '"Not here"'),
        ([served(), page(404)], "http/error-page", "peer", "The card gave that URL"),
        ([served(), page(200)], "http/not-json", "peer", "The card gave that URL"),
        ([served(), MOVED], "card/redirected-endpoint", "peer", "The card gave that URL"),
        ([served(), unanswered(UNREACHABLE)], "http/unreachable", "peer", "The card gave that URL"),
        ([served(), send(DONE), page(404)], "http/error-page", "peer", "had answered before"),
        ([served(), page(200, path="/ui")], "card/other-url", "client", '9000/"'),
        ([served(), replace(MOVED, path="/b")], "card/other-url", "client", '9000/"'),
        ([REST, rest_send("/message:send")], "http/error-page", "peer", "The card gave that URL"),
        ([REST, rest_send("/a/message:send")], "card/other-url", "client", '9000/"'),
    ],
)
def test_one_failure_gets_one_finding_against_the_side_at_fault(steps, rule, side, words):
    found = [each for each in findings(*steps) if each.rule not in ROUTINE]
    assert [(each.rule, each.side) for each in found] == [(rule, side)]
    assert words in found[0].message


def test_a_reply_that_was_encoded_twice():
    assert "http/double-encoded" in [each.rule for each in findings(send(json.dumps(ANSWER.decode()).encode()))]


def test_a_note_about_something_else_does_not_explain_a_failure():
    step = send(error(-32603), headers={"A2A-Version": "1.0", "Expect": "100-continue"})
    assert [each.rule for each in findings(step)] == ["tap/expect-answered", "rpc/call-failed"]


def test_each_cause_is_quoted_and_its_repeats_are_counted():
    texts = ("No paper for job 84213", "No ink", "No paper for job 99120")
    groups = grouped(findings(*(send(error(-32603, text)) for text in texts)))
    assert [(group.calls, group.first.message.partition(": ")[2]) for group in groups] == [
        ([1, 3], '"No paper for job 84213".'),
        ([2], '"No ink".'),
    ]


def test_a_retry_is_reported_on_both_calls_even_if_it_is_seen_before_the_close():
    said = message("hi")
    (_, first), (_, second) = exchanges([unanswered(2, CLIENT_LEAVES, said=said), send(DONE, said)])
    for began, calls in ((second.at, [1, 2]), (first.ended_at - 0.01, [1, 2]), (first.at + 0.1, [])):
        found = lint([(1, first), (2, replace(second, at=began))], is_over=True)
        assert sorted(each.call for each in found if "the same messageId" in each.message) == calls


def test_a_failure_that_a_rewrite_made_is_not_the_peers():
    ((_, exchange),) = exchanges([page(503)])
    found = lint([(1, replace(exchange, rewritten="http:503"))], is_over=True)
    assert [(each.rule, each.side) for each in found] == [("tap/rewritten", "client")]


def test_a_fault_in_the_request_does_not_excuse_a_card_with_a_wrong_url():
    found = {each.rule: each for each in findings(served(), page(404, headers={}))}
    assert found["version/missing-header"].side == "client"
    assert found["http/error-page"].side == "peer" and "The card gave that URL" in found["http/error-page"].message


@pytest.mark.parametrize(
    "body, headers, is_a2a",
    [
        (json.dumps(REQUEST), {}, True),
        ([], {"A2A-Version": "1.0"}, True),
        (REQUEST["params"], {"A2A-Version": "1.0"}, True),
        (REQUEST["params"], {}, False),
        (json.dumps(rpc("tools/list", {})), {}, False),
        ({"message": "hi"}, {"A2A-Version": "1.0"}, False),
    ],
)
def test_a_malformed_call_to_a_peers_url_is_recorded_without_a_card(body, headers, is_a2a):
    request = Request("POST", f"{HERE}/", tuple(headers.items()), encode(body))
    assert (Endpoints(HERE).judge(request, decode_request(request)) is Classification.A2A) == is_a2a


@pytest.mark.parametrize(
    "reason, cure",
    [
        ("Certificate verify failed: self-signed certificate", "--upstream-ca"),
        ("The remote server does not speak TLS.", "speaks TLS"),
        ("[Errno -2] Name or service not known", "host name that resolves"),
        ("[Errno 111] Connect call failed", "is running"),
    ],
)
def test_the_cure_for_an_unreachable_peer_fits_the_reason(reason, cure):
    [(number, exchange)] = exchanges([replace(send(b""), status=None, chunks=[UNREACHABLE])])
    [found] = lint([(number, replace(exchange, reason=reason))], is_over=True)
    assert found.rule == "http/unreachable" and reason.rstrip(".") in found.message and cure in found.cure


@pytest.mark.parametrize(
    "code, name, rule, side",
    [
        (4, "DEADLINE_EXCEEDED", "rpc/call-failed", "client"),
        (8, "RESOURCE_EXHAUSTED", "http/rate-limited", "client"),
        (14, "UNAVAILABLE", "rpc/call-failed", "peer"),
        (16, "UNAUTHENTICATED", "security/denied", "client"),
    ],
)
def test_a_grpc_status_is_blamed_on_the_side_that_caused_it(code, name, rule, side):
    grpc = {"Content-Type": "application/grpc"}
    step = Step({}, [], grpc, path="/lf.a2a.v1.A2AService/ListTasks", headers=grpc | {"A2A-Version": "1.0"})
    [(number, exchange)] = exchanges([step])
    # A recording has a gRPC status as a last message, in JSON.
    status = encode({"error": {"code": code, "status": name, "message": "not now"}})
    reply = replace(exchange.reply, frames=[Frame(exchange.at, status, FrameKind.MESSAGE)])
    [found] = lint([(number, replace(exchange, reply=reply))], is_over=True)
    assert (found.rule, found.side) == (rule, side) and name in found.message and "not now" in found.message
