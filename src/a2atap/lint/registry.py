"""What a rule is, and the moments at which its check is asked."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from a2atap.model.findings import Finding, Severity, Side
from a2atap.model.fingerprints import BLANK_MARK
from a2atap.model.secret_values import KEY_OR_ITS_START
from a2atap.redaction.credentials import without_credentials

if TYPE_CHECKING:
    from a2atap.analysis.records import Transition
    from a2atap.lint.state import EventContext, FetchedCard, LintContext, RunLintState

ERROR, WARNING, NOTE = Severity
CLIENT, PEER = Side
EITHER = None

RULES: dict[str, "LintRule"] = {}
"""Filled as the families are imported, which `lint.catalogue` sees to."""


@dataclass(frozen=True)
class LintRule:
    id: str
    severity: Severity
    side: Side | None
    """None if it is whichever side wrote the faulty thing."""
    sections: tuple[str, str]
    """Of the specification at v1.0.1 and at v0.3.0. Empty where that version says nothing of it."""
    summary: str
    cure: str
    severity_in_0_3: Severity | None = None

    def __post_init__(self) -> None:
        RULES[self.id] = self

    def __call__(self, message: str, topic: str = "", side: Side | None = None) -> "Problem":
        return Problem(self, message, topic, side)

    def severity_in(self, version: str) -> Severity:
        return self.severity if version == "1.0" else self.severity_in_0_3 or self.severity

    def spec_for(self, version: str) -> str:
        cited = [(name, section) for name, section in zip(("1.0", "0.3"), self.sections, strict=True) if section]
        name, section = next((pair for pair in cited if pair[0] == version), cited[0] if cited else ("", ""))
        return f"A2A {name} §{section}" if section else ""


class Problem(NamedTuple):
    """A finding, before it is known whose and where it is."""

    rule: LintRule
    message: str
    topic: str = ""
    side: Side | None = None

    def finding(self, peer: str, version: str, side: Side = PEER, call: int | None = None, at: float = 0) -> Finding:
        rule, sentence = self.rule, self.message + "." * (self.message[-1] not in ".?")
        # The recording may have a key that redaction never heard of, but a finding ends up in a CI report.
        message = KEY_OR_ITS_START.sub(BLANK_MARK, without_credentials(sentence))
        severity, side = rule.severity_in(version), self.side or rule.side or side
        return Finding(rule.id, severity, side, peer, message, rule.spec_for(version), rule.cure, self.topic, call, at)


type Problems = Iterator[Problem]


class Hook[**P, R]:
    """Checks register with `@moment(METHOD, ...)`. With no method, they are asked of every call."""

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
"""For each event of the peer's, readable or not."""
on_transition: "Hook[[LintContext, Transition], Problems]" = Hook()
on_end: "Hook[[LintContext], Problems]" = Hook()
on_card: "Hook[[FetchedCard], Problems]" = Hook()
on_finish: "Hook[[RunLintState], Iterator[Finding]]" = Hook()
"""For what only the whole run can show."""
