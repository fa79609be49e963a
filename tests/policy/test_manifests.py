import asyncio
import json
import shutil
from pathlib import Path

import psutil
import pytest

from a2atap.policy.evaluation import Policy
from a2atap.policy.handoffs import Handoff
from a2atap.policy.manifest import read_manifest
from a2atap.protocol.decode.requests import decode_request
from a2atap.util.errors import BadInput
from support.cli import a2atap
from support.policies import MICROSOFTS, manifest, needs_opa, policy_decision, rule
from support.replaying import request_of
from support.sockets.sdks import ROOT
from support.traffic import Step, chunk, error, lifecycle, message, result, rpc, send, stream, task, update

TOOLS = {"shop": {"type": "Tool", "id": "shop", "security_labels": ["external"]}}
REGO = """
package gate
default verdict := {"decision": "allow"}
verdict := {"decision": "deny", "reason": "no ink"} if {
    "external" in input.tool.security_labels
    contains(input.policy_target.value.message.parts[0].text, "ink")
}
"""


@pytest.mark.parametrize(
    ("field", "op", "matching", "other"),
    [
        ("snapshot.tool_call.name", "equals", "shop", "sho"),
        ("snapshot.tool_call.method", "not_equals", "GetTask", "SendMessage"),
        ("intervention_point", "in", ["pre_tool_call"], ["input"]),
        ("snapshot.caller", "not_in", ["admin"], ["user"]),
        ("tool.security_labels", "contains", "external", "internal"),
        ("snapshot.text", "not_contains", "glue", "ink"),
        ("policy_target.value.tool_call.args.message.parts.0.text", "startswith", "some", "ink"),
        ("snapshot.tool_call.args.message.parts[0].text", "endswith", "ink", "some"),
    ],
)
def test_each_operator(field, op, matching, other):
    decisions = [policy_decision(manifest(rule(field, op, value), tools=TOOLS)).decision for value in (matching, other)]
    assert decisions == ["deny", "allow"]


def test_the_first_match_wins_and_else_the_default():
    rules = [
        rule("snapshot.nope", "exists", None),
        rule("snapshot.nope", "absent", None, "warn"),
        rule("tool", "exists", None),
    ]
    assert policy_decision(manifest(*rules, tools=TOOLS)).decision == "warn"
    assert policy_decision(manifest(policy={"rules": rules[:1], "default_decision": "escalate"})).decision == "escalate"


def test_a_stream_is_judged_whole_wherever_it_was_cut():
    path = manifest(
        rule("snapshot.tool_call.result.task.artifacts.0.parts.0.text", "contains", "password"), at="output"
    )
    assert policy_decision(path, stream(lifecycle("the pass", "word is"))).decision == "deny"
    assert policy_decision(path, stream(lifecycle("the pass", "port is"))).decision == "allow"


@pytest.mark.parametrize(
    "events",
    [
        [{"task": task("WORKING")}, chunk("pass"), chunk("word", append=True), chunk("fine"), update("COMPLETED")],
        [{"task": task("WORKING")}, chunk("password", "draft"), {"task": task("COMPLETED", "fine")}],
        [{"task": task("WORKING", history=[message("password", "AGENT")])}, {"task": task("COMPLETED", history=[])}],
        [{"task": task("WORKING")}, b"data: %s\n\n" % error(-32603, "password")],
    ],
)
def test_what_a_later_event_takes_back_is_judged_too(events):
    assert (
        policy_decision(manifest(rule("snapshot.reply", "contains", "password"), at="output"), stream(events)).decision
        == "deny"
    )


@pytest.mark.parametrize(
    "step",
    [
        stream([{"task": task("WORKING")}, b"data: %s\n" % result(update("COMPLETED", says="password"))]),
        send(result(task("COMPLETED", "password"))),
        send(result(message("password", "AGENT"))),
        send(task("COMPLETED") | {"status": {"state": "TASK_STATE_COMPLETED", "message": message("password")}}),
        Step(rpc("GetTask", {"id": "t1"}), [result({"task": task("COMPLETED", "password")})]),
        Step(rpc("GetTask", {"id": "t1"}), [error(-32603, "password")]),
    ],
)
def test_words_in_a_reply_of_the_wrong_shape_are_judged(step):
    found = policy_decision(manifest(rule("snapshot.reply", "contains", "password"), at="output"), step)
    assert (found.decision, found.rule) == ("deny", "the rule contains-rule")


def test_the_clients_own_words_are_no_part_of_the_reply():
    step = send(task("COMPLETED", "no", history=[message("password"), message("the old password")]), "password")
    assert (
        policy_decision(manifest(rule("snapshot.reply", "contains", "password"), at="output"), step).decision == "allow"
    )


def test_a_message_is_found_under_the_old_protos_name_and_a_send_without_one_is_denied():
    path, said = manifest(rule("snapshot.text", "contains", "ink")), {"content": [{"text": "ink"}]}
    steps = [Step({key: said}, [], path="/v1/message:send", headers={}) for key in ("request", "letter")]
    assert [policy_decision(path, step).rule for step in steps] == ["the rule contains-rule", "an evaluation error"]


@pytest.mark.parametrize(
    ("field", "words"),
    [
        ("policy_target.valu", "the policy_target has no valu. Did you mean value?"),
        ("policy_target.value.txet", "the snapshot has no txet."),
        ("tool.securitylabels", "Did you mean security_labels?"),
    ],
)
def test_a_slip_under_any_root_gets_a_warning(field, words):
    (remark,) = read_manifest(manifest(rule(field, "contains", "x"), tools=TOOLS)).remarks
    assert words in remark


@pytest.mark.parametrize("field", ["snapshot.txet", "snapshot.reply", "snapshot.tool_call.result.task"])
def test_a_field_that_is_never_there_gets_a_warning(field):
    (remark,) = read_manifest(manifest(rule(field, "contains", "x"))).remarks
    assert f"the snapshot has no {field.removeprefix('snapshot.').removesuffix('.task')}." in remark


def test_what_cannot_be_evaluated_is_denied():
    assert "can't apply contains" in policy_decision(manifest(rule("snapshot.text", "contains", 7, "allow"))).reason
    assert policy_decision(manifest(at="output"), send(b"<html>")).decision == "deny"


def test_only_microsofts_dialect_denies_an_unknown_tool():
    assert policy_decision(manifest(tools=TOOLS), peer="bank").decision == "allow"
    assert policy_decision(manifest(point=MICROSOFTS, tools=TOOLS)).decision == "allow"
    assert "tool_unknown" in policy_decision(manifest(point=MICROSOFTS, tools=TOOLS), peer="bank").reason


def rego(source, query="data.gate.verdict"):
    Path("gate.rego").write_text(source)
    return manifest(policy={"type": "rego", "bundle": "gate.rego", "query": query}, point=MICROSOFTS, tools=TOOLS)


@needs_opa
def test_rego_is_left_to_opa():
    assert (policy_decision(rego(REGO)).decision, policy_decision(rego(REGO)).reason) == ("deny", "no ink")
    assert policy_decision(rego(REGO), send(task("COMPLETED"), "paper")).decision == "allow"
    assert "gave no decision" in policy_decision(rego(REGO, "data.gate.typo")).reason
    with pytest.raises(BadInput, match=r"gate\.rego:2"):
        policy_decision(rego("package gate\nverdict := := 1"))


@needs_opa
def test_a_rego_policy_that_takes_too_long_denies_and_is_ended(monkeypatch):
    slow = """
        package gate
        verdict := "allow" if count([1 | input.snapshot; numbers.range(1, 9999)[a] == numbers.range(1, 9999)[b]]) > 0
        """
    policy = Policy(read_manifest(rego(slow)))
    monkeypatch.setattr("a2atap.policy.rego._SECONDS", 0.3)
    others = set(psutil.Process().children())
    (found,) = asyncio.run(policy.before(Handoff("shop", None, decode_request(request_of(send(task("COMPLETED")))))))
    assert (found.decision, found.reason) == ("deny", "opa took over 0.3 s")
    assert set(psutil.Process().children()) <= others


def test_rego_without_opa_is_refused():
    done = a2atap("acs", "validate", rego(REGO), env={"ACS_OPA_PATH": "no-such-opa"})
    assert done.returncode == 2 and "needs the `opa` program" in done.stderr


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"extends": ["base.yaml"]}, "does not support `extends`"),
        ({"policy": {"type": "cedar"}}, "and not cedar"),
        ({"policy": {"rules": [rule("text", "equals", "a")]}}, "a field begins with"),
        ({"policy": {"rules": [rule("tool", "equal", "a")]}}, "Did you mean equals"),
        ({"point": {"policy": "q"}}, "q"),
        ({"at": "pre_toolcall"}, "Did you mean pre_tool_call"),
        ({"at": "pre_model_call"}, "no point that is seen on the wire"),
    ],
)
def test_what_is_wrong_or_unsupported_is_refused(parts, words):
    with pytest.raises(BadInput, match=words):
        Policy(read_manifest(manifest(**parts)))


def test_init_validate_and_spec():
    assert a2atap("acs", "init", "mine.yaml", "--name", "a: b").returncode == 0
    assert a2atap("acs", "init", "mine.yaml").returncode == 2
    assert json.loads(a2atap("acs", "validate", "mine.yaml", "--strict", "--json").stdout)["dialect"] == "a2a-testbed"
    points = {name: {"policy": "p"} for name in ("input", "agent_startup")}
    path = manifest(rule("snapshot.text", "contains", "ink"), intervention_points=points)
    done = a2atap("acs", "validate", path, "--strict")
    assert done.returncode == 1 and "agent_startup can't be seen on the wire" in done.stdout
    assert "snapshot.text" in a2atap("acs", "spec", path).stdout
    recording = shutil.copy(ROOT / "tests" / "fixtures" / "format-2.db", "old.db")
    assert "is a recording, and would be overwritten" in a2atap("acs", "spec", path, "-o", recording).stderr
