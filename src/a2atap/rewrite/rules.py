"""A rewrite rule: an action, and the conditions under which it fires."""

from dataclasses import dataclass, field

from a2atap.model.traffic import CallKind
from a2atap.protocol import operations as op
from a2atap.query.eval.conditions import Condition, clauses_of
from a2atap.query.eval.truth import Unknown
from a2atap.query.rows import Content, Row
from a2atap.rewrite.actions.registry import Action
from a2atap.rewrite.context import REQUESTS, RewriteContext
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
    """True if a short circuit still sends the request to the peer, and discards the reply."""
    matched: int = 0
    fired: int = 0
    had_effect: bool = False
    switches: dict[str | None, bool] = field(default_factory=dict)
    """Whether the rule is on, by peer. The key None holds the default."""
    is_for_steps: bool = False
    """True if the rule acts only on the calls that a scenario's steps make, whatever their method."""

    def is_on_for(self, peer: str) -> bool:
        return self.switches.get(peer, self.switches.get(None, True))

    def note_effect(self) -> None:
        self.had_effect = True

    def may_fire_on(self, context: RewriteContext) -> bool:
        # A task override fires on the send. Polls don't give it more chances, unless its condition asks for them.
        is_for_sends = (
            self.action.override is not None
            and not self.is_for_steps
            and not self._mentions("method", "url", "task_id")
        )
        is_skipped = is_for_sends and context.a2a_request.method not in op.SENDS
        return self.fired != self.times and not is_skipped and self.matches(context)

    def matches(self, context: RewriteContext) -> bool:
        """Whether the rule applies to the call, regardless of `times`, `after` and `chance`."""
        if context.kind is not CallKind.A2A:
            return self.reaches_other_kinds and self.is_on_for(context.peer) and self._holds(context)
        method = context.a2a_request.method
        if not (self.is_on_for(context.peer) and self.action.can_act_on(method)):
            return False
        if self.is_for_steps:
            return bool(context.identity and context.identity.is_step) and method != op.GET_CARD
        if self.when is None:
            return self.action.is_for_cards or method in op.SENDS
        # `when peer == "x"` shouldn't match the card fetch: if that failed, the client would never make a call.
        if method == op.GET_CARD and not (self.action.is_for_cards or self._mentions("method", "url")):
            return False
        if method == op.PUSH and not self._mentions("method"):
            return False
        return self._holds(context)

    @property
    def reaches_other_kinds(self) -> bool:
        """Whether the rule can act on model, MCP and HTTP calls."""
        return self.action.is_on_transport and self._mentions("kind")

    def _holds(self, context: RewriteContext) -> bool:
        assert self.when
        truth = self.when.truth(Row(REQUESTS, context.fields, lambda _: Content(None)))
        if isinstance(truth, Unknown):
            context.warn(f"the rule {one_line(self.name, 200)} did not fire on a call, since {truth.reason}.")
        return truth is True

    def _mentions(self, *fields: str) -> bool:
        return self.when is not None and any(clause.field.name in fields for clause in clauses_of(self.when))
