"""Generates a starter manifest, and a Markdown summary of an existing one."""

import json
from collections.abc import Iterator

from a2atap.lint.rules.policy import BEFORE_DISPATCH
from a2atap.policy.builtin import Builtin
from a2atap.policy.manifest import UNSEEN, VERSION, Manifest, Point
from a2atap.policy.rego import Rego
from a2atap.protocol.schema.validation import shown
from a2atap.util.text import one_line


def starter(name: str) -> str:
    return f"""\
agent_control_specification_version: "{VERSION}"
metadata:
  name: {json.dumps(name)}

policies:
  handoffs:
    type: builtin
    default_decision: allow
    rules:  # the first that matches decides: allow, warn, deny or escalate
      - name: no-outsiders
        field: tool.security_labels
        op: contains
        value: external
        decision: deny
        description: The peer is outside the company.

intervention_points:
  pre_tool_call:  # before a message is sent; post_tool_call judges the reply
    policy_target: $.tool_call.args
    tool_name_from: $.tool_call.name
    policy: handoffs

tools:  # the peers, by their names in --name, --reverse or in a scenario
  partner:
    type: Tool
    id: partner
    security_labels: [external]
"""


def summary(manifest: Manifest) -> Iterator[str]:
    yield f"# {_text(manifest.metadata.get('name') or manifest.path.name)}\n"
    if description := manifest.metadata.get("description"):
        yield f"{_text(description)}\n"
    if manifest.is_microsofts:
        yield "Microsoft's dialect: a peer that is not under Peers is denied, and so is a target that is missing."
    else:
        yield "a2a-testbed's dialect: a peer that is not under Peers matches no rule about `tool`."
    yield "An error in evaluation denies. Under `--acs-enforce`, deny and escalate block."
    for point in manifest.points.values():
        yield f"\n## {point.name}\n\n{_when(point)}\n"
        yield from _rego(point.policy) if isinstance(point.policy, Rego) else _rules(point.policy)
    if manifest.tools:
        yield "\n## Peers\n\n| Peer | Clearance | Labels |\n|---|---|---|"
        for name, tool in manifest.tools.items():
            yield f"| {_text(name)} | {_text(tool['clearance'] or '')} | {_text(shown(tool['security_labels'], 200))} |"


def _text(value: object) -> str:
    """Returns a value on one line, escaped for Markdown."""
    return "".join(f"\\{each}" if each in "|<`" else each for each in one_line(str(value), 300))


def _when(point: Point) -> str:
    if point.name in UNSEEN:
        return "This happens inside the agent. It can't be seen on the wire, and is **not evaluated**."
    stage = "Before a message is sent" if point.name in BEFORE_DISPATCH else "On the assembled reply"
    evidence = f", with evidence from {', '.join(point.evidence)}" if point.evidence else ""
    return f"{stage}, the policy {_text(point.policy_name)} judges {_text(point.target)}{evidence}."


def _rego(policy: Rego) -> Iterator[str]:
    yield f"`opa` evaluates {_text(policy.query)} in {_text(', '.join(map(str, policy.sources)))}."


def _rules(policy: Builtin) -> Iterator[str]:
    for number, rule in enumerate(policy.rules, start=1):
        value = "" if rule.operator in ("exists", "absent") else f" {shown(rule.value, 200)}"
        condition = _text(f"{rule.field} {rule.operator.replace('_', ' ')}{value}")
        yield f"{number}. **{rule.decision}** if {condition} ({_text(rule.name)}). {_text(rule.description)}".rstrip()
    yield f"{len(policy.rules) + 1}. Otherwise **{policy.default}**."
