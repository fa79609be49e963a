"""Reports the decisions of an Agent Control Specification policy as findings."""

from a2atap.lint.registry import CLIENT, EITHER, ERROR, NOTE, PEER, WARNING, LintRule
from a2atap.model.findings import Finding, PolicyDecision
from a2atap.util.text import one_line

BEFORE_DISPATCH = ("input", "pre_tool_call")

_RULES = {
    "allow": LintRule(
        "policy/allow",
        NOTE,
        EITHER,
        ("", ""),
        "The policy given with --acs allows a handoff.",
        "Nothing.",
        is_routine=True,
    ),
    "warn": LintRule(
        "policy/warn",
        WARNING,
        EITHER,
        ("", ""),
        "The policy warns of a handoff, or of its reply.",
        "Look at the call, and at the policy's rule.",
    ),
    "escalate": LintRule(
        "policy/escalate",
        ERROR,
        EITHER,
        ("", ""),
        "The policy wants a person to approve a handoff. The tap has nobody to ask, so it counts as a denial.",
        "Get the approval in your agent, before it calls.",
    ),
    "deny": LintRule(
        "policy/deny",
        ERROR,
        EITHER,
        ("", ""),
        "The policy denies a handoff or its reply, or could not be evaluated.",
        "Change what is sent, or to whom; or change the policy.",
    ),
}


def as_finding(decision: PolicyDecision, peer: str, call: int | None, at: float) -> Finding:
    is_before = decision.point in BEFORE_DISPATCH
    effect = ""
    if decision.is_enforced and decision.blocks:
        effect = "The call was blocked. " if is_before else "The reply was withheld. "
    rule = _RULES[decision.decision]
    problem = rule(one_line(f"{effect}At {decision}", 400), f"{decision.point} {decision.rule}")
    return problem.finding(peer, "1.0", CLIENT if is_before else PEER, call, at)
