"""Lists the lint rules, and looks them up by id or family."""

from a2atap.lint.registry import RULES, LintRule
from a2atap.lint.rules import credentials, policy  # noqa: F401 (each registers its rules and checks)
from a2atap.lint.rules.card import (  # noqa: F401
    artefacts,
    capabilities,
    cards,
    discovery,
    extension_versions,
    extensions,
    identity,
    security,
    unused,
)
from a2atap.lint.rules.failure import addresses, fallback, statuses, tap, task_ids, timeouts, unfinished  # noqa: F401
from a2atap.lint.rules.task import (  # noqa: F401
    answers,
    artifacts,
    contradictions,
    delivery,
    listings,
    messages,
    options,
    outcomes,
    push_configs,
    pushes,
    streams,
    tasks,
    turns,
)
from a2atap.lint.rules.wire import (  # noqa: F401
    charsets,
    envelopes,
    errors,
    queries,
    refusals,
    requests,
    shapes,
    transport,
    unknown_fields,
    versions,
)
from a2atap.util.errors import BadInput
from a2atap.util.text import did_you_mean

__all__ = ["CARD_RULES", "FAMILIES", "RULES", "all_rules", "card_rules_named", "rules_named"]

FAMILIES = (
    "card",
    "version",
    "task",
    "shape",
    "stream",
    "rpc",
    "http",
    "push",
    "security",
    "extension",
    "policy",
    "tap",
)

_CARD_RULES_BY_FAMILY = {
    "card": "required empty-list no-transport mixed-layout internal-scheme bad-url bind-address loopback-url "
    "plain-http unknown-binding duplicate-id repeated-value undefined-scheme legacy-path no-caching bad-oauth-url "
    "unknown-auth-scheme",
    "version": "leftover-field unstated malformed old-layout patch-number",
    "shape": "casing type enum one-of unknown-field",
    "security": "no-provider unsigned signature-malformed signature-invalid signature-unchecked own-key "
    "unsigned-fields signature-no-typ signature-typ secret-in-card plain-key-url no-hsts",
    "extension": "bad-uri params no-manifest bad-manifest unversioned",
}
CARD_RULES = [f"{family}/{name}" for family, names in _CARD_RULES_BY_FAMILY.items() for name in names.split()]
"""The rules that a card can break by itself, with no traffic."""


def all_rules() -> list[LintRule]:
    return sorted(RULES.values(), key=lambda rule: FAMILIES.index(rule.id.partition("/")[0]))


def rules_named(word: str) -> list[LintRule]:
    """Returns the rule with this id, or all the rules of this family. Raises BadInput if there are none."""
    if found := [rule for rule in all_rules() if word in (rule.id, rule.id.partition("/")[0])]:
        return found
    hint = did_you_mean(word, (*RULES, *FAMILIES))
    raise BadInput(f"there is no rule {word}. {hint if hint.endswith('?') else '`a2atap explain` lists them.'}")


def card_rules_named(word: str) -> list[str]:
    """Returns the ids of those `rules_named` that are about a card. Raises BadInput if there are none."""
    if found := [rule.id for rule in rules_named(word) if rule.id in CARD_RULES]:
        return found
    raise BadInput(f"{word} is about traffic, so a card can't break it.\nUse `a2atap lint` or `a2atap probe` for it.")
