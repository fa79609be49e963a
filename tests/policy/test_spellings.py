"""A rule holds in whichever version's spelling it was written, and whichever version is spoken."""

from pathlib import Path

import pytest

from a2atap.cli import tap_options
from a2atap.policy.manifest import read_manifest
from support.policies import MICROSOFTS, manifest, needs_opa, policy_decision, rule
from support.traffic import Step, lifecycle, message, result, rpc, send, stream, task

METHOD = "snapshot.tool_call.method"
OLD_MESSAGE = {"kind": "message", "messageId": "m", "role": "user", "parts": [{"kind": "text", "text": "hi"}]}
OLD_TASK = {"kind": "task", "id": "t1", "contextId": "c1", "status": {"state": "completed"}}
SENDS = [
    send(task("COMPLETED")),
    Step(rpc("message/send", {"message": OLD_MESSAGE}), [result(OLD_TASK)], headers={}),
]


def decisions(path, *steps):
    return [policy_decision(path, step).decision for step in steps]


@pytest.mark.parametrize(
    ("op", "opposite", "value"),
    [
        *(("equals", "not_equals", each) for each in ("message/send", "SendMessage", "tasks/send", "/message:send")),
        ("in", "not_in", ["tasks/get", "message/send"]),
        ("contains", "not_contains", "/send"),
        ("startswith", None, "message/se"),
        ("endswith", None, "send"),
    ],
)
def test_a_method_in_any_spelling_under_every_operator(op, opposite, value):
    steps = *SENDS, stream(lifecycle("a"))
    assert decisions(path := manifest(rule(METHOD, op, value)), *steps) == ["deny", "deny", "allow"]
    assert read_manifest(path).remarks == []
    if opposite:
        assert decisions(manifest(rule(METHOD, opposite, value)), *steps) == ["allow", "allow", "deny"]


def test_a_prefix_of_the_task_methods_does_not_let_a_message_through():
    policy = {"rules": [rule(METHOD, "startswith", "tasks/", "allow")], "default_decision": "deny"}
    assert decisions(manifest(policy=policy), *SENDS) == ["deny", "deny"]


@pytest.mark.parametrize(
    ("field", "matching", "other"),
    [
        ("snapshot.request.method", "message/send", "message/stream"),
        ("policy_target.value.input.method", "message/send", "message/stream"),
        ("snapshot.tool_call.args.message.role", "user", "agent"),
        ("snapshot.output.task.status.state", "completed", "failed"),
        ("snapshot.tool_call.result.status.state", "completed", "input-required"),
        ("snapshot.response.result.status.state", "TASK_STATE_COMPLETED", "TASK_STATE_CANCELLED"),
        ("snapshot.output.kind", "task", "message"),
        ("snapshot.request.params.message.parts.0.kind", "text", "file"),
        ("snapshot.tool_call.args.configuration.blocking", True, False),
    ],
)
def test_states_roles_and_fields_of_0_3(field, matching, other):
    assert decisions(manifest(rule(field, "equals", matching), at="output"), *SENDS) == ["deny", "deny"]
    assert decisions(manifest(rule(field, "equals", other), at="output"), *SENDS) == ["allow", "allow"]


def test_the_policy_target_may_be_the_method():
    path = manifest(rule("policy_target.value", "equals", "message/send"), point={"policy_target": "$.input.method"})
    assert decisions(path, *SENDS) == ["deny", "deny"]


def test_a_users_own_data_is_compared_as_it_is():
    step = send(task("COMPLETED"), message("hi", metadata={"role": "ROLE_USER"}))
    path = manifest(rule("snapshot.tool_call.args.message.metadata.role", "equals", "user"))
    assert decisions(path, step) == ["allow"] and read_manifest(path).remarks == []


@pytest.mark.parametrize(
    ("field", "op", "value", "words"),
    [
        (METHOD, "equals", "message/sned", "Did you mean message/send"),
        (METHOD, "not_in", ["SendMessage", "SendStreamingMesage"], "Did you mean SendStreamingMessage"),
        (METHOD, "startswith", "messages/", "can never match"),
        (METHOD, "equals", "tasks/cancel", "can never match"),
        ("snapshot.input.params.message.role", "equals", "User", "is no role"),
    ],
)
def test_a_rule_on_a_name_that_never_comes_gets_a_warning(field, op, value, words):
    (remark,) = read_manifest(manifest(rule(field, op, value))).remarks
    assert words in remark


@pytest.mark.parametrize(("point", "name"), [(MICROSOFTS, "shop"), (None, "urn:shop")])
def test_a_tools_name_is_its_key_for_microsoft_and_its_id_for_the_testbed(point, name):
    path = manifest(rule("tool.name", "equals", name), point=point, tools={"shop": {"id": "urn:shop"}})
    assert policy_decision(path).rule == "the rule equals-rule"


@needs_opa
@pytest.mark.parametrize(
    ("condition", "streamed"),
    [
        ('method == "message/send"', "allow"),
        ('startswith(method, "SendM")  # was "message/send"', "allow"),
        ('startswith(method, "message/")', "deny"),
        ('regex.match("^message/(send|stream)$", method)', "deny"),
        ('startswith(method, "Send"); not startswith("a/media-type", "message/")', "deny"),
    ],
)
def test_rego_is_given_the_method_as_it_spells_it(condition, streamed):
    Path("gate.rego").write_text(f"""
package gate
method := input.snapshot.tool_call.method
default verdict := "allow"
verdict := "deny" if {{
    {condition}
    input.policy_target.value.method == method
}}
""")
    policy = {"type": "rego", "bundle": "gate.rego", "query": "data.gate.verdict"}
    path = manifest(policy=policy, point={"policy_target": "$.tool_call"})
    assert decisions(path, SENDS[1], stream(lifecycle("a"))) == ["deny", streamed]


@pytest.mark.parametrize("in_a_scenario", [False, True])
def test_a_rule_on_the_caller_is_warned_of_where_no_caller_is_known(in_a_scenario):
    warnings, path = [], manifest(rule("snapshot.caller", "equals", "hotels"))
    tap_options.policy(path, [], warnings.append, enforces=True, knows_callers=in_a_scenario)
    assert ["null outside a scenario" in each for each in warnings] == ([] if in_a_scenario else [True])
