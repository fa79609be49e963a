"""A breakpoint, and the parser of `--break '[request|reply] [when CONDITION]'`."""

import re
from dataclasses import dataclass
from enum import StrEnum

from a2atap.query.eval.conditions import clauses_of
from a2atap.query.language.syntax import QueryError
from a2atap.rewrite.actions.registry import Action
from a2atap.rewrite.context import RewriteContext
from a2atap.rewrite.parser import RuleParser
from a2atap.rewrite.rules import RewriteRule
from a2atap.util.errors import BadInput

_OPENING = re.compile(r"\s*(?:(request|reply)\b\s*)?(when\b)?")
_FIELDS_OF_OTHER_KINDS = ("kind", "model", "tool")


class Stage(StrEnum):
    REQUEST = "request"
    REPLY = "reply"


@dataclass
class Breakpoint:
    rule: RewriteRule
    """A rule with no action, so that a breakpoint matches just the calls that a rewrite would."""
    stages: tuple[Stage, ...]
    is_on: bool = True

    def holds(self, stage: Stage, context: RewriteContext) -> bool:
        return self.is_on and stage in self.stages and self.rule.matches(context)


def parse_breakpoint(text: str, parser: RuleParser) -> Breakpoint:
    """With neither `request` nor `reply`, a breakpoint holds both. Raises BadInput."""
    opening = _OPENING.match(text)
    assert opening
    stage, rest = opening[1], text[opening.end() :]
    rule = RewriteRule(text.strip() or "request and reply", Action())
    try:
        if opening[2]:
            rule.when = parser.condition(rest)
            if any(clause.field.name in _FIELDS_OF_OTHER_KINDS for clause in clauses_of(rule.when)):
                raise BadInput("only A2A calls can be held, so leave out kind, model and tool.")
        elif rest:
            raise BadInput("a breakpoint is [request|reply] [when CONDITION].")
    except BadInput as error:
        located = QueryError(str(error), opening.end() + getattr(error, "position", 0))
        raise BadInput(f"in the breakpoint: {located.problem}\n{located.pointed_at(text)}") from None
    return Breakpoint(rule, (Stage(stage),) if stage else tuple(Stage))
