"""Evaluates a manifest's policies on a handoff. Any error in evaluation results in a denial."""

import asyncio

from a2atap.lint.rules.policy import BEFORE_DISPATCH
from a2atap.model.findings import PolicyDecision
from a2atap.policy.builtin import ABSENT, Decision, Unevaluable, follow
from a2atap.policy.evidence import annotations
from a2atap.policy.handoffs import Handoff, is_handoff
from a2atap.policy.manifest import AFTER_REPLY, Manifest, Point
from a2atap.policy.rego import Rego
from a2atap.util.errors import name_fault
from a2atap.util.values import Object

_MAX_CONCURRENT = 8


class Policy:
    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self._before = [manifest.points[name] for name in BEFORE_DISPATCH if name in manifest.points]
        self._after = [manifest.points[name] for name in AFTER_REPLY if name in manifest.points]
        self._slots = asyncio.Semaphore(_MAX_CONCURRENT)
        manifest.require_a_seen_point()
        policies = (point.policy for point in self._before + self._after)
        for policy in dict.fromkeys(each for each in policies if isinstance(each, Rego)):
            policy.check()

    @property
    def judges_replies(self) -> bool:
        return bool(self._after)

    async def before(self, handoff: Handoff) -> list[PolicyDecision]:
        points = self._before if is_handoff(handoff.a2a_request) else []
        return [await self._evaluate(point, handoff) for point in points]

    async def after(self, handoff: Handoff) -> list[PolicyDecision]:
        points = self._after if handoff.has_a_reply_to_judge else []
        return [await self._evaluate(point, handoff) for point in points]

    async def _evaluate(self, point: Point, handoff: Handoff) -> PolicyDecision:
        try:
            snapshot = handoff.snapshot(with_reply=point.name in AFTER_REPLY)
            facts = self._facts(
                point, point.policy.with_method_spelling(snapshot) if isinstance(point.policy, Rego) else snapshot
            )
            async with self._slots:
                if point.evidence:  # on a thread, so that searching a large body holds up no other call
                    facts["annotations"] = await asyncio.to_thread(annotations, point.evidence, snapshot)
                decision = await point.policy.decide(facts)
        except Exception as error:
            why = str(error) if isinstance(error, Unevaluable) else f"a fault in a2atap: {name_fault(error)}"
            decision = Decision("deny", "an evaluation error", why)
        return PolicyDecision(point.name, *decision)

    def _facts(self, point: Point, snapshot: Object) -> Object:
        """Builds a policy's input. Raises Unevaluable where Microsoft's dialect requires a denial."""
        target = follow(snapshot, point.target_steps)
        name = snapshot["receiver"] if point.tool_name_from is None else follow(snapshot, point.tool_name_from)
        tool = self.manifest.tools.get(name) if isinstance(name, str) else None
        if self.manifest.is_microsofts and target is ABSENT:
            raise Unevaluable(f"runtime_error:path_missing, since the snapshot has no {point.target}")
        if self.manifest.is_microsofts and tool is None and point.tool_name_from is not None:
            raise Unevaluable(f"runtime_error:tool_unknown, since {snapshot['receiver']} is not under tools")
        return {
            "intervention_point": point.name,
            "policy_target": {
                "kind": point.target_kind,
                "path": point.target,
                "value": None if target is ABSENT else target,
            },
            "snapshot": snapshot,
            "annotations": {},
            "tool": tool,
        }
