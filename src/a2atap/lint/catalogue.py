"""Lists the lint rules, and looks them up by id or family."""

from a2atap.lint.registry import RULES, LintRule
from a2atap.lint.rules import (  # noqa: F401 (each registers its rules and checks)
    capabilities,
    cards,
    credentials,
    discovery,
    envelopes,
    extensions,
    identity,
    listings,
    policy,
    pushes,
    refusals,
    shapes,
    streams,
    tasks,
    transport,
    versions,
)
from a2atap.util.errors import BadInput
from a2atap.util.text import did_you_mean

__all__ = ["FAMILIES", "RULES", "all_rules", "rules_named"]

FAMILIES = ("card", "version", "task", "shape", "stream", "rpc", "http", "push", "security", "extension", "policy")


def all_rules() -> list[LintRule]:
    return sorted(RULES.values(), key=lambda rule: FAMILIES.index(rule.id.partition("/")[0]))


def rules_named(word: str) -> list[LintRule]:
    """Returns the rule with this id, or all the rules of this family. Raises BadInput if there are none."""
    if found := [rule for rule in all_rules() if word in (rule.id, rule.id.partition("/")[0])]:
        return found
    hint = did_you_mean(word, (*RULES, *FAMILIES))
    raise BadInput(f"there is no rule {word}. {hint if hint.endswith('?') else '`a2atap explain` lists them.'}")
