"""Defines lint rules, and the hooks on which their checks are registered."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from a2atap.model.findings import Finding, Severity, Side
from a2atap.model.fingerprints import BLANK_MARK
from a2atap.model.secret_values import KEY_OR_ITS_START
from a2atap.redaction.credentials import without_credentials
from a2atap.util.values import FieldPath

if TYPE_CHECKING:
    from a2atap.analysis.records import Call, Transition
    from a2atap.lint.context import EventContext, LintContext
    from a2atap.lint.fetched_card import FetchedCard
    from a2atap.lint.state import RunLintState

ERROR, WARNING, NOTE = Severity
CLIENT, PEER = Side
EITHER = None

RULES: dict[str, "LintRule"] = {}
"""Every rule by id. It is filled as the rule modules are imported, so import it from `lint.catalogue`."""


@dataclass(frozen=True)
class LintRule:
    """A rule's id, severity and explanation. Creating a rule registers it, and calling it makes a `Problem`."""

    id: str
    severity: Severity
    side: Side | None
    """The side at fault, or None if that is whichever side sent the faulty data."""
    sections: tuple[str, str]
    """The relevant section of the specification in v1.0.1 and in v0.3.0. Empty if that version has none."""
    summary: str
    cure: str
    """How to fix a violation."""
    severity_in_0_3: Severity | None = None
    is_routine: bool = False
    """True for a note that healthy traffic often gets, and that never explains a failure. Such notes share a line."""
    loses_answer: bool = False
    """True if the caller is left without its answer though no call fails. Such findings are shown first."""

    def __post_init__(self) -> None:
        RULES[self.id] = self

    def __call__(
        self,
        message: str,
        topic: str = "",
        side: Side | None = None,
        *,
        cure: str = "",
        cause: str = "",
        at_most: Severity = ERROR,
    ) -> "Problem":
        return Problem(self, message, topic, side, cure, cause, at_most)

    def severity_in(self, version: str) -> Severity:
        return self.severity if version == "1.0" else self.severity_in_0_3 or self.severity

    def spec_for(self, version: str) -> str:
        """Returns a citation such as "A2A 1.0 §3.1", or "" if that version has no section about the rule.

        A rule about versions may cite either, since its traffic is caught between the two.
        """
        sections = dict(zip(("1.0", "0.3"), self.sections, strict=True))
        own = "1.0" if version == "1.0" else "0.3"
        for name in (own, *sections) if self.id.startswith("version/") else (own,):
            if section := sections[name]:
                return f"A2A {name} §{section}"
        return ""


class Problem(NamedTuple):
    """A rule violation that a check reports. The linter adds the peer and the call to make it a `Finding`."""

    rule: LintRule
    message: str
    topic: str = ""
    side: Side | None = None
    cure: str = ""
    """The cure for this case, where the rule has several causes."""
    cause: str = ""
    at_most: Severity = ERROR
    """Lowers the severity, for a case in which the traffic does not prove that a MUST is broken."""
    also_on: "Call | None" = None
    """Another call that the problem is about."""
    path: FieldPath = ()

    def at(self, *path: str | int) -> "Problem":
        """Returns the problem with the field of the card that it is about, so that it can be shown at its line."""
        return self._replace(path=path)

    def finding(self, peer: str, version: str, side: Side = PEER, call: int | None = None, at: float = 0) -> Finding:
        rule = self.rule
        sentence = self.message if self.message.endswith((".", "?")) else f"{self.message}."
        message = _without_secrets(sentence)
        usual, side = rule.severity_in(version), self.side or rule.side or side
        severity = self.at_most if usual.reaches(self.at_most) else usual
        spec, cure = rule.spec_for(version), self.cure or rule.cure
        topic = KEY_OR_ITS_START.sub(BLANK_MARK, self.topic)
        return Finding(rule.id, severity, side, peer, message, spec, cure, topic, call, at, self.cause, self.path)


@lru_cache(maxsize=64)  # a peer tends to make the same mistake in every call
def _without_secrets(sentence: str) -> str:
    """Findings end up in CI reports, so this hides any key that redaction missed in the recording."""
    return KEY_OR_ITS_START.sub(BLANK_MARK, without_credentials(sentence))


type Problems = Iterator[Problem]


class Hook[**P, R]:
    """A point at which checks run. Register one with `@hook(METHOD, ...)`, or with `@hook()` for every method."""

    def __init__(self) -> None:
        self._checks: list[tuple[tuple[str, ...], Callable[P, R]]] = []
        self._by_method: dict[str, list[Callable[P, R]]] = {}

    def __call__(self, *methods: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
        def register(check: Callable[P, R]) -> Callable[P, R]:
            self._checks.append((methods, check))
            return check

        return register

    def checks(self, method: str = "") -> list[Callable[P, R]]:
        if method not in self._by_method:
            self._by_method[method] = [check for methods, check in self._checks if not methods or method in methods]
        return self._by_method[method]


on_request: "Hook[[LintContext], Problems]" = Hook()
on_event: "Hook[[LintContext, EventContext], Problems]" = Hook()
"""Runs for each event that the peer sends, even one that can't be decoded."""
on_transition: "Hook[[LintContext, Transition], Problems]" = Hook()
on_end: "Hook[[LintContext], Problems]" = Hook()
on_failure: "Hook[[LintContext], Problems]" = Hook()
"""Runs last for a call that failed, even one that was rewritten or that a replay refused."""
on_card: "Hook[[FetchedCard], Problems]" = Hook()
on_finish: "Hook[[RunLintState], Iterator[Finding]]" = Hook()
"""Runs once, when the run is over."""
