"""ACS manifests."""

import json
from pathlib import Path


def rule(field, op, value, decision="deny"):
    return {"name": f"{op}-rule", "field": field, "op": op, "value": value, "decision": decision}


def manifest(*rules, at="pre_tool_call", policy=None, point=None, **more):
    """In a2a-testbed's dialect, unless `point` says otherwise."""
    body = {
        "agent_control_specification_version": "0.3.1-beta",
        "policies": {"p": policy or {"type": "builtin", "rules": rules}},
        "intervention_points": {at: {"policy": "p"} | (point or {})},
    }
    Path("acs.yaml").write_text(json.dumps(body | more, indent=1))
    return Path("acs.yaml")
