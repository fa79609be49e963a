"""Versions that can't meet, fields of another version, and the severity that each requirement has in the spec."""

import re
from dataclasses import replace

import pytest
from lint.cases.steps import (
    DONE,
    EXTENSION,
    HOOK,
    NEEDS_A_TOKEN,
    OLD_CARD,
    OLD_MESSAGE,
    OLD_TASK,
    SKILL,
    call,
    configured,
    envelope,
    hooked,
    interface,
    listing,
    old_card,
    old_send,
    old_stream,
    pushed,
    rest,
    rest_error,
    served,
)

from a2atap.protocol.schema.objects import V0_3, V1_0
from a2atap.protocol.schema.renames import IN_0_3, IN_1_0
from support.cli import Tap, forward
from support.linting import alarms, at, findings
from support.recordings import rows
from support.sockets.scripted import scripted
from support.sockets.sdks import play
from support.traffic import JSON, card, error, fetch_card, message, poll, rpc, send, task

OTHER = "http://127.0.0.1:9001"
DUAL = OLD_CARD | {"supportedInterfaces": card()["supportedInterfaces"]}
SCHEMES = {"securitySchemes": NEEDS_A_TOKEN["securitySchemes"]}
OLD_SECURITY = {"security": [{"b": []}]}


def messages_of(rule, steps):
    return " ".join(each.message for each in findings(*steps) if each.rule == rule)


def test_the_official_0_3_client_stops_at_a_1_0_card_and_lint_says_why():
    with scripted(fetch_card(card())) as peer, Tap("record", *forward(peer=peer.url)) as tap:
        assert not play("py03", tap.url, "send")["send"]["ok"]
    [found] = [each for each in rows("findings") if each["severity"] != "note"]
    assert found["rule"] == "version/none-in-common" and found["calls"] == [rows("calls")[0]["id"]]
    assert "0.3" in found["message"] and "1.0" in found["message"]


@pytest.mark.parametrize(
    "steps, rules",
    [
        ([fetch_card(OLD_CARD)], ["version/none-in-common"]),
        ([served(**interface(version="2.0"))], ["version/none-in-common"]),
        ([fetch_card(card(**interface(version="0.3")), headers={})], ["version/none-in-common"]),
        ([fetch_card(card(), headers={}), at(OTHER, old_send(), "other")], ["version/none-in-common"]),
        ([served(**interface("HTTP+JSON")), at(OTHER, send(DONE), "other")], ["card/no-common-binding"]),
        ([served(**interface("HTTP+JSON")), at(OTHER, rest(DONE), "other")], []),
        ([fetch_card(OLD_CARD), at(OTHER, old_send(headers={"A2A-Version": "0.3"}), "other")], []),
        ([fetch_card(DUAL, headers={})], []),
        ([fetch_card(DUAL)], []),
        ([fetch_card(card(), headers={"User-Agent": "curl/8.5.0"})], []),
        ([fetch_card(OLD_CARD, headers={"A2A-Version": "1.0", "User-Agent": "a2atap/1"})], []),
        ([send(DONE), fetch_card(card(), headers={})], []),
    ],
)
def test_a_card_that_is_fetched_and_never_used(steps, rules):
    assert [rule for rule, _ in alarms(*steps)] == rules


def old_configured(**configuration):
    return call("message/send", {"message": OLD_MESSAGE, "configuration": configuration}, OLD_TASK, headers={})


@pytest.mark.parametrize(
    "step, words",
    [
        (served(**SCHEMES, **OLD_SECURITY), r'card.security is \[{"b":\[\]}\].*no credentials.*securityRequirements'),
        (served(skills=[SKILL | OLD_SECURITY]), r"skills\[0\].security"),
        (served(supportsAuthenticatedExtendedCard=True), "never asks for the extended card"),
        (served(additionalInterfaces=[{"url": HOOK, "transport": "GRPC"}]), "never calls those URLs"),
        (old_card(securityRequirements=NEEDS_A_TOKEN["securityRequirements"]), "0.3 has security"),
        (old_card(capabilities={"extendedAgentCard": True}), "supportsAuthenticatedExtendedCard"),
        (old_card(authentication={"schemes": ["Bearer"]}), "field of 0.1"),
        (fetch_card(DUAL | SCHEMES | OLD_SECURITY), "A 1.0 reader"),
        (fetch_card(DUAL | NEEDS_A_TOKEN), "A 0.3 reader"),
        (configured(DONE, blocking=False), "blocking is false.*returnImmediately"),
        (configured(DONE, pushNotificationConfig={"url": HOOK}), "no push is sent"),
        (hooked(authentication={"schemes": ["Bearer"]}), "schemes is"),
        (old_configured(returnImmediately=True), "0.3 has blocking"),
        (old_configured(taskPushNotificationConfig={"url": HOOK}), "no push is sent"),
        (send(DONE, message("", parts=[{"url": HOOK, "mimeType": "a/b"}])), '"a/b".*mediaType'),
        (old_send(OLD_TASK | {"contextId": None, "sessionId": "s1"}), '"s1".*loses the conversation'),
        (send(DONE, headers={"A2A-Version": "1.0", "X-A2A-Extensions": EXTENSION}), "1.0 has A2A-Extensions"),
        (old_send(headers={"A2A-Extensions": EXTENSION}), "0.3 has X-A2A-Extensions"),
    ],
)
def test_a_field_of_another_version_says_what_is_lost(step, words):
    assert re.search(words, messages_of("version/leftover-field", [step]))


@pytest.mark.parametrize(
    "step",
    [
        served(**NEEDS_A_TOKEN, **OLD_SECURITY),
        served(security=[], supportsAuthenticatedExtendedCard=False),
        fetch_card(DUAL | NEEDS_A_TOKEN | OLD_SECURITY),
        fetch_card(DUAL | SCHEMES | OLD_SECURITY, reply_headers=JSON | {"Vary": "A2A-Version"}),
        old_send(headers={"A2A-Extensions": EXTENSION, "X-A2A-Extensions": EXTENSION}),
    ],
)
def test_a_field_of_another_version_that_loses_nothing_is_no_alarm(step):
    assert alarms(step) == []


@pytest.mark.parametrize("renames, schema", [(IN_1_0, V1_0), (IN_0_3, V0_3)])
def test_each_renamed_field_is_one_that_the_schemas_object_lacks(renames, schema):
    assert [(name, key) for name, key in renames if key in schema.objects[name]] == []


SINCE = {"statusTimestampAfter": "2026-01-05T10:00:05Z"}


@pytest.mark.parametrize(
    "step, rule, words",
    [
        (rest(rest_error(404, domain="acme.example"), 404), "rpc/error-info", '"acme.example"'),
        (rest(rest_error(404, domain=None), 404), "rpc/error-info", "no domain"),
        (rest(rest_error(404, None), 404), "rpc/error-info", "reason null"),
        (rest(rest_error(400), 404), "rpc/error-status", "error.code is 400, and the HTTP status is 404"),
        (listing(SINCE, task("COMPLETED", second=4)), "task/list-filter", "10:00:04Z"),
        (listing({}, *(task("FAILED", id=f"t{n}") for n in range(51))), "task/list-paging", "at most 50"),
        (listing({"pageSize": 150}), "rpc/lax-validation", "served, though pageSize is 150"),
        (envelope(result={"task": DONE}, error=None), "rpc/envelope", '"error": null'),
        (envelope(result=None, error={"code": -32603, "message": "x"}), "rpc/envelope", '"result": null'),
        (replace(poll(DONE), request=rpc("GetTask", {"id": "t1"}, {"n": 1})), "rpc/envelope", 'the id {"n":1}'),
        (listing({"pageSize": 0}), "shape/range", "pageSize is 0"),
        (call("GetTask", {"id": "t1", "historyLength": -5}, error(-32602)), "shape/range", "is -5"),
    ],
)
def test_other_forms_of_a_broken_requirement(step, rule, words):
    assert words in messages_of(rule, [step])


def test_the_time_filter_keeps_a_task_of_that_very_time():
    assert alarms(listing(SINCE, task("COMPLETED", second=5))) == []


def test_a_vendors_error_info_is_left_alone():
    assert not messages_of("rpc/error-info", [rest(rest_error(429, "quota", "acme.example"), 429)])


def test_an_agent_that_reuses_a_message_id_is_the_one_at_fault():
    def saying(text):
        status = {"state": "TASK_STATE_FAILED", "message": message(text, "AGENT", messageId="m7")}
        return send(task("FAILED", id=text) | {"status": status})

    found = [each for each in findings(saying("a"), saying("b")) if each.rule == "task/message-id-reused"]
    assert [each.side for each in found] == ["peer"]


OLD_STREAM = old_stream(final=True)
AS_TEXT = {"reply_headers": {"Content-Type": "text/plain"}}


@pytest.mark.parametrize(
    "steps, rule, severity, spec",
    [
        ([hooked(), pushed(answer=500)], "push/unacknowledged", "error", "A2A 1.0 §4.3.3"),
        ([hooked(), pushed(answer=403)], "push/unacknowledged", "warning", "A2A 1.0 §4.3.3"),
        ([hooked(token="tok-12345678"), pushed()], "push/token", "warning", ""),
        ([listing({"pageSize": 150})], "rpc/lax-validation", "error", "A2A 1.0 §3.3.2"),
        ([served(), rest(DONE)], "card/undeclared-binding", "error", "A2A 1.0 §8.3.2"),
        ([replace(OLD_STREAM, chunks=OLD_STREAM.chunks[:1])], "stream/early-end", "warning", ""),
        ([send(DONE, **AS_TEXT)], "http/content-type", "error", "A2A 1.0 §9.1"),
        ([old_send(**AS_TEXT)], "http/content-type", "error", "A2A 0.3 §3.2"),
        ([replace(served(), **AS_TEXT)], "http/content-type", "warning", "A2A 1.0 §9.1"),
        ([send(error(-32001), message("hi", taskId="t9"))], "task/unknown-id", "error", "A2A 1.0 §3.4.2"),
        ([send(DONE), call("GetTask", {"id": "t9"}, error(-32001))], "task/unknown-id", "warning", "A2A 1.0 §3.4.2"),
        (
            [replace(old_card(), headers={"A2A-Version": "1.0"}), send(DONE)],
            "version/undeclared-served",
            "error",
            "A2A 1.0 §3.6.2",
        ),
        ([replace(old_card(), headers={}), send(DONE)], "version/undeclared-served", "warning", "A2A 1.0 §3.6.2"),
        ([served(), old_send()], "version/undeclared-served", "warning", "A2A 1.0 §3.6.2"),
    ],
)
def test_a_must_is_an_error_where_the_traffic_proves_it(steps, rule, severity, spec):
    assert [(each.severity, each.spec) for each in findings(*steps) if each.rule == rule] == [(severity, spec)]
