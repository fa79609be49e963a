"""ACS manifests."""

import asyncio
import json
import os
import shutil
from pathlib import Path

import pytest

from a2atap.model.response_stream import ResponseHead
from a2atap.model.traffic import EndReason, Frame
from a2atap.policy.evaluation import Policy
from a2atap.policy.handoffs import Handoff
from a2atap.policy.manifest import read_manifest
from a2atap.protocol.decode.requests import decode_request
from support.replaying import request_of
from support.traffic import send, task

needs_opa = pytest.mark.skipif(not shutil.which(os.environ.get("ACS_OPA_PATH", "opa")), reason="there is no opa")
MICROSOFTS = {"policy": {"id": "p"}, "policy_target": "$.tool_call.args", "tool_name_from": "$.tool_call.name"}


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


def policy_decision(path, step=None, peer="shop"):
    step = step or send(task("COMPLETED", "Paper."), "some ink")
    policy, handoff = Policy(read_manifest(path)), Handoff(peer, "user", decode_request(request_of(step)))
    handoff.take(ResponseHead(200, tuple(step.reply_headers.items())))
    for part in [*(Frame(0, each) for each in step.chunks), EndReason.OK]:
        handoff.take(part)
    (found,) = asyncio.run(policy.before(handoff)) + asyncio.run(policy.after(handoff))
    return found
