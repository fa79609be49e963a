import json
from pathlib import Path

import pytest

from a2atap.scenario.spec.reader import read_scenario
from a2atap.util.errors import BadInput
from support.delegates import ON_THE_SDK, URI, delegates_file, raw, tool_calls
from support.scenarios import Run, written

SHOP = {"id": "shop", "replies": [{"chunks": ["Pa", "per."], "data": {"limit": 50, "password": "tr0ub4dor-and-3"}}]}


def scenario(delegates, *steps):
    return written("scenario.json", json.dumps({"mcp_delegates": delegates, "agents": [SHOP], "flow": steps}))


def step(*checks, uri=URI, expect=None, **more):
    return {"to": "shop", "message": "ink", "expect": {"extensions": {uri: checks}, **(expect or {})}, **more}


def test_a_real_server_gives_each_verdict():
    sent = {"tool": "check_limit", "args": {"ref": {"$request": "$.message.parts[1].data"}}}
    run = Run(
        scenario(
            str(delegates_file(ON_THE_SDK)),
            step(sent, {"tool": "check_limit", "verdict": "rejected"}, data={"limit": 5}),
            step(sent, data={"limit": 50}),
        )
    )
    assert run.code == 1 and run.statuses == ["passed", "failed"]
    assert "expected the verdict ok, but check_limit gave the verdict violation" in run.message("2.")


def test_references_are_filled_and_literals_are_kept():
    literals = {"path": "$.message", "schema": {"$ref": "#/a"}, "null": None}
    references = {
        "text": {"$request": "$.message.parts[0].text"},
        "texts": [{"$request": "$.message.parts[*].text"}],
        "state": {"$response": "$.task.status.state"},
        "escaped": {"$literal": {"$reply": "$"}},
    }
    streamed = {"last": {"$response": "$[-1].statusUpdate.status.state"}, "state": {"$task": "$.status.state"}}
    path = scenario(
        [raw("dead")],
        step({"tool": "judge", "args": literals | references}),
        step({"tool": "judge", "args": streamed | {"reply": {"$reply": "$"}}}, stream=True),
    )
    assert Run(path, "--mcp-delegates", delegates_file(raw("ok"))).code == 0
    done = "TASK_STATE_COMPLETED"
    first, second = tool_calls()
    assert first == literals | {"text": "ink", "texts": [["ink"]], "state": done, "escaped": {"$reply": "$"}}
    assert second.pop("reply").startswith("Paper.") and second == {"last": done, "state": done}


def test_a_check_that_cannot_be_made_fails_and_calls_no_tool():
    check = {"tool": "judge", "verdict": "violation"}
    path = scenario(
        [raw("echo"), raw("dead") | {"uri": "urn:dead"}],
        step(check | {"args": {"a": {"$request": "$.message.parts[3]"}}}),
        step(check | {"args": {"$reply": "$"}}),
        step(check, uri="urn:other"),
        step(check | {"verdict": "rejected"}, uri="urn:dead"),
        step(check, expect={"state": "failed"}),
    )
    run = Run(path)
    reasons = ("matches nothing", "other than an object", "has no MCP delegate", "exited with", "expected the state")
    assert run.statuses == ["failed"] * 5 and tool_calls() == []
    assert all(reason in check["message"] for reason, check in zip(reasons, run.checks, strict=True))


def test_the_tool_sees_a_secret_and_the_report_does_not():
    password = {"$task": "$..password"}
    run = Run(scenario([raw("echo")], step({"tool": "judge", "args": {"it": password}})), "-o", "report.md")
    assert run.code == 1 and tool_calls() == [{"it": ["tr0ub4dor-and-3"]}]
    assert "[redacted" in run.message("1.") and "tr0ub4dor" not in Path("report.md").read_text()


@pytest.mark.parametrize(
    ("extensions", "problem"),
    [
        ("{}", "would check nothing"),
        ("{u: []}", "would check nothing"),
        ("{u: {args: {}}}", "tool is missing"),
        ("{u: {tool: t, verdict: fine}}", "can't be fine"),
        ("{u: {tool: t, args: {a: {$requst: $}}}}", r"Did you mean \$request"),
        ("{u: {tool: t, args: {a: {$request: message}}}}", "takes a JSONPath"),
        ("{u: {tool: t, args: {a: {$request: '$.['}}}}", "JSONPath"),
        ("{u: {tool: t, args: {a: {$request: $, b: 1}}}}", "the only key"),
    ],
)
def test_a_mistake_is_reported_at_its_line(extensions, problem):
    text = f"agents: [{{id: shop}}]\nflow:\n- {{to: shop, message: ink, expect: {{extensions: {extensions}}}}}"
    with pytest.raises(BadInput, match=rf"^s.yaml:3:\d+: .*{problem}"):
        read_scenario(written("s.yaml", text))
