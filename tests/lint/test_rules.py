"""For each rule, traffic that breaks it, and like traffic that raises no alarm at all."""

import base64
from dataclasses import replace

import pytest
from lint.cases import CASES
from lint.cases.steps import (
    AUTHENTICATION,
    DONE,
    EXTENSION,
    FINISH,
    IDS,
    LEGACY,
    NEEDS_A_TOKEN,
    OLD_TASK,
    WITH_A_TOKEN,
    asking,
    call,
    extension,
    hooked,
    listing,
    old_card,
    old_send,
    pushed,
    rest,
    served,
    started,
    work,
)

from a2atap.lint.catalogue import RULES
from support.linting import alarms, findings
from support.traffic import (
    CUT,
    SSE,
    Step,
    bearer,
    card,
    chunk,
    encode,
    error,
    fetch_card,
    frames,
    lifecycle,
    message,
    poll,
    result,
    send,
    status,
    stream,
    task,
    update,
)

# These need keys, manifests, a probe or a policy. Other test files check when they fire and when they do not.
ELSEWHERE = {
    "test_cards.py": """security/signature-invalid security/own-key security/unsigned-fields extension/params
        extension/no-manifest extension/bad-manifest""",
    "test_artefacts.py": "extension/artefact extension/artefact-unchecked extension/artefact-unseen",
    "test_failures.py": "tap/rewritten",
    "../probe/test_probe.py": "push/undelivered",
    "test_streams_of_one_task.py": "stream/diverged",
    "../policy/test_verdicts.py": "policy/allow policy/warn policy/escalate policy/deny",
}


def test_every_rule_has_its_cases(request):
    for file, rules in ELSEWHERE.items():
        assert [rule for rule in rules.split() if rule not in (request.path.parent / file).read_text()] == []
    assert sorted([*CASES, *" ".join(ELSEWHERE.values()).split()]) == sorted(RULES)


@pytest.mark.parametrize("rule", CASES)
def test_it_fires_with_the_actual_values(rule):
    steps, words, _ = CASES[rule]
    assert [each.rule for each in findings(*steps) if words in each.message and each.rule == rule], findings(*steps)


@pytest.mark.parametrize("rule", CASES)
def test_it_keeps_still_at_like_traffic_that_is_right(rule):
    steps = CASES[rule][2]
    assert rule not in [each.rule for each in findings(*steps)] and alarms(*steps) == []


@pytest.mark.parametrize(
    "steps, expected",
    [
        ([send(error(-32009), headers={})], [("version/missing-header", "error", "client", "A2A 1.0 §3.6.1")]),
        ([work()], [("stream/early-end", "error", "peer", "A2A 1.0 §3.1.2")]),
        ([send(DONE), poll(task("FAILED"))], [("task/changed-after-end", "error", "peer", "A2A 1.0 §3.1.1")]),
        ([send(error(-32602), message("hi", role="user"))], [("shape/enum", "error", "client", "A2A 1.0 §5.5")]),
        ([old_send({"task": DONE})], [("version/mixed-shapes", "error", "peer", "A2A 0.3 §6")]),
        (
            [
                old_send(
                    OLD_TASK | {"status": status("FAILED") | {"state": "failed", "timestamp": "2026-01-05T10:00:00"}}
                )
            ],
            [("shape/not-utc", "warning", "peer", "A2A 0.3 §6.2")],
        ),
        ([fetch_card(card(), LEGACY)], [("card/legacy-path", "warning", "client", "A2A 0.3 §5.3")]),
        (
            [served(defaultInputModes=None, default_input_modes=["a/b"])],
            [("shape/casing", "error", "peer", "A2A 1.0 §5.5")],
        ),
        (
            [call("GetTask", {"id": "t9"}, error(-32603, "Task t9 not found"))],
            [("rpc/wrong-error", "error", "peer", "A2A 1.0 §3.3.2")],
        ),
        (
            [asking(), send(task("COMPLETED", id="t2"), message("a", contextId="c1"))],
            [("task/left-behind", "warning", "client", "A2A 1.0 §3.4.3")],
        ),
    ],
)
def test_one_cause_gets_one_finding_with_its_side_and_its_versions_severity(steps, expected):
    assert [
        (each.rule, each.severity, each.side, each.spec) for each in findings(*steps) if each.severity != "note"
    ] == expected


def with_data(number):
    return DONE | {"artifacts": [{"artifactId": "a1", "parts": [{"data": {"n": number}}]}]}


def follow_up(*events):
    return stream([*events, FINISH], message("a", **IDS))


def with_bytes(*pieces):
    return DONE | {
        "artifacts": [{"artifactId": "a1", "parts": [{"raw": base64.b64encode(each).decode()} for each in pieces]}]
    }


def old_rest(reply):
    said = {"messageId": "m1", "role": "ROLE_USER", "content": [{"text": "hi"}]}
    return Step({"message": said}, [encode(reply)], path="/v1/message:send", headers={})


def in_session(step, cookie):
    return replace(step, headers=step.headers | {"Cookie": f"lb=node-12345678; session={cookie}"})


BY_COOKIE = served(securitySchemes={"s": {"apiKeySecurityScheme": {"location": "cookie", "name": "session"}}})
ANSWER, OLD_NEWS = message("a", **IDS), {"task": task("INPUT_REQUIRED")}
QUESTION = send(task("INPUT_REQUIRED"), message("a", contextId="c1"))
OPEN_AGENT = fetch_card(card("ORIGIN/b"), "/b/.well-known/agent-card.json")
GUARDED_AGENT = fetch_card(card("ORIGIN/a", **NEEDS_A_TOKEN), "/a/.well-known/agent-card.json")
WITH_A_COOKIE = bearer("token-123456") | {"Cookie": "lb=node-12345678"}
WRONG_TOKEN = {"Authorization": "Bearer hook-secret-1234", "X-A2A-Notification-Token": "tok-87654321"}


@pytest.mark.parametrize(
    "steps, rules",
    [
        ([stream(lifecycle("a")), poll(task("COMPLETED", "other"))], ["task/changed-after-end"]),
        ([send(task("COMPLETED")), poll(DONE)], ["task/changed-after-end"]),
        ([send(with_data(1)), poll(with_data(2))], ["task/changed-after-end"]),
        ([send(with_data(1)), poll(with_data(1.0))], []),
        ([asking(), follow_up(chunk("x")), poll(task("COMPLETED", "earlier", "x"))], []),
        ([asking(), follow_up(chunk("x", append=True))], ["stream/stray-append"]),
        (
            [asking(), send(result({"message": message("a", "AGENT", taskId="t9")}), message("a", **IDS))],
            ["task/id-changed"],
        ),
        ([started(), started(), poll(DONE)], ["task/id-reused"]),
        ([hooked(authentication=AUTHENTICATION), pushed(Authorization="Basic hook-secret-1234")], ["push/credentials"]),
        ([hooked(authentication=AUTHENTICATION, token="tok-12345678"), pushed(**WRONG_TOKEN)], ["push/token"]),
        ([call("GetTask", {"id": "t9"}, error(-32602, "Task not found"))], ["rpc/wrong-error"]),
        ([rest({"code": -32001, "message": "no"}, 404)], ["rpc/error-shape"]),
        ([stream([5, *lifecycle(*"x" * 100)])], ["stream/buffered"]),
        ([WITH_A_TOKEN, listing({}, task("COMPLETED"))], ["security/other-credentials"]),
        ([WITH_A_TOKEN, replace(poll(DONE), headers=WITH_A_COOKIE)], []),
        (
            [served(**NEEDS_A_TOKEN), send(DONE, headers=WITH_A_TOKEN.headers | {"Authorization": "Basic YTpi"})],
            ["security/served-without-auth"],
        ),
        ([OPEN_AGENT, GUARDED_AGENT, send(DONE, path="/b")], []),
        ([GUARDED_AGENT, OPEN_AGENT, send(DONE, path="/a")], ["security/served-without-auth"]),
        (
            [
                extension(),
                send(result({"message": message("a", "AGENT", contextId="c1", extensions=[f"{EXTENSION}0"])})),
            ],
            ["extension/undeclared"],
        ),
        ([listing({"status": "TASK_STATE_UNSPECIFIED"})], []),
        ([replace(send(DONE), chunks=frames([{"task": DONE}]), reply_headers=SSE)], ["http/not-json"]),
        ([call("a2atapProbeNoSuchMethod", {}, b"", status=204)], ["rpc/not-refused"]),
        ([hooked(), replace(pushed(), verb="PUT")], ["push/shape"]),
        ([hooked(), pushed(**{"Content-Type": "text/plain"})], ["http/content-type"]),
        ([hooked(), pushed(**{"Content-Type": "application/a2a+json"})], []),
        ([send(task("COMPLETED", "x", second=9)), poll(task("WORKING", second=1))], ["task/changed-after-end"]),
        ([send(with_bytes(b"ab")), poll(with_bytes(b"ac"))], ["task/changed-after-end"]),
        ([send(with_bytes(b"ab")), poll(with_bytes(b"a", b"b"))], []),
        ([asking(), stream([OLD_NEWS, chunk("x"), CUT], ANSWER)], ["stream/early-end"]),
        ([asking(), stream([OLD_NEWS, chunk("x"), update("INPUT_REQUIRED")], ANSWER)], []),
        ([stream([*lifecycle("a"), b": bye\n"])], []),
        ([asking(), send(DONE, ANSWER), send(DONE, ANSWER)], []),
        ([QUESTION, QUESTION], []),
        ([HOOKED := hooked(), replace(HOOKED, chunks=[result({"task": DONE | {"id": "t2"}})]), pushed()], []),
        ([old_rest({"task": DONE})], []),
        ([old_rest(DONE)], ["shape/one-of"]),
        ([old_rest({"code": -32001, "message": "no"})], ["rpc/error-as-result"]),
        ([rest({"error": {"code": 404, "message": "Task not found"}}, 404)], ["rpc/error-details", "http/error-page"]),
        ([BY_COOKIE, in_session(send(DONE), "ann-12345678"), in_session(poll(DONE), "ann-12345678")], []),
        (
            [BY_COOKIE, in_session(send(DONE), "ann-12345678"), in_session(poll(DONE), "bob-12345678")],
            ["security/other-credentials"],
        ),
        (
            [
                send(DONE, headers=WITH_A_TOKEN.headers | {"X-CSRF-Token": "abc-12345678"}),
                replace(poll(DONE), headers=WITH_A_TOKEN.headers),
            ],
            [],
        ),
        (
            [
                old_card(securitySchemes={"token": {"type": "http", "scheme": "bearer"}}, security=[{"token": []}]),
                old_send(),
            ],
            ["security/served-without-auth"],
        ),
    ],
)
def test_other_forms_of_a_fault_and_their_innocent_twins(steps, rules):
    assert [rule for rule, _ in alarms(*steps)] == rules


def test_a_finding_never_quotes_the_key_that_it_found():
    key = "sk-" + "A1b2" * 10
    found = findings(send(task("COMPLETED", says=f"your key is {key}")))
    assert {each.rule for each in found} == {"security/secret-in-message", "task/no-artifact"}
    assert key[:8] not in str(found)
