"""A rule: an action, and the calls on which it acts."""

from dataclasses import dataclass, field

from a2atap.protocol import operations as op
from a2atap.query.eval.conditions import Condition, clauses_of
from a2atap.query.eval.truth import Unknown
from a2atap.query.rows import Content, Row
from a2atap.query.sources import CALLS
from a2atap.rewrite.actions.registry import Action
from a2atap.rewrite.context import RewriteContext
from a2atap.util.text import one_line


@dataclass(eq=False)
class RewriteRule:
    name: str
    action: Action
    when: Condition | None = None
    times: int | None = None
    after: int = 0
    chance: float = 1
    forward: bool = False
    """The peer gets the request even though the client won't get its reply."""
    matched: int = 0
    fired: int = 0
    has_had_an_effect: bool = False
    switches: dict[str | None, bool] = field(default_factory=dict)
    """By peer, and under None for the rest."""
    is_for_steps: bool = False
    """It acts only on the calls that a scenario's flow makes itself, whatever their method."""

    def is_on_for(self, peer: str) -> bool:
        return self.switches.get(peer, self.switches.get(None, True))

    def note_effect(self) -> None:
        self.has_had_an_effect = True

    def may_fire_on(self, scene: RewriteContext) -> bool:
        # A task's fate is settled at its send. Its polls are not further chances, unless the rule asks for them.
        is_for_sends = (
            self.action.lens is not None and not self.is_for_steps and not self._mentions("method", "url", "task_id")
        )
        is_passed_over = is_for_sends and scene.a2a_request.method not in op.SENDS
        return self.fired != self.times and not is_passed_over and self.suits(scene)

    def suits(self, scene: RewriteContext) -> bool:
        method = scene.a2a_request.method
        if not (self.is_on_for(scene.peer) and self.action.can_act_on(method)):
            return False
        if self.is_for_steps:
            return bool(scene.identity and scene.identity.is_step) and method != op.GET_CARD
        if self.when is None:
            return self.action.is_for_cards or method in op.SENDS
        # `when peer == "x"` is about the calls. Failing the card fetch would keep the client from ever making one.
        if method == op.GET_CARD and not (self.action.is_for_cards or self._mentions("method", "url")):
            return False
        if method == op.PUSH and not self._mentions("method"):
            return False
        truth = self.when.truth(Row(CALLS, scene.fields, lambda _: Content(None)))
        if isinstance(truth, Unknown):
            scene.warn(f"the rule {one_line(self.name, 200)} did not fire on a call, since {truth.reason}.")
        return truth is True

    def _mentions(self, *fields: str) -> bool:
        return self.when is not None and any(clause.field.name in fields for clause in clauses_of(self.when))
