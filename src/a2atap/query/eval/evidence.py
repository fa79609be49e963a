"""Builds the evidence shown with a check: a summary of a row, and what each clause found in it."""

from collections.abc import Iterable, Sequence

from a2atap.model.checks import Check, Evidence, Status
from a2atap.query.eval.conditions import Clause
from a2atap.query.eval.env_masker import EnvMasker
from a2atap.query.eval.lengths import LengthClause, RedactedLength
from a2atap.query.eval.search import strings_in
from a2atap.query.eval.truth import Unknown
from a2atap.query.rows import Row
from a2atap.query.sources import Type
from a2atap.util import jsontext
from a2atap.util.text import elapsed, one_line, pluralize
from a2atap.util.values import Json

_WIDTH = 100
_EXCERPT_MARGIN = 30
_SUMMARY_FIELDS = {
    "calls": ("peer", "method"),
    "events": ("peer", "kind"),
    "delegations": ("peer", "text"),
    "tasks": ("peer", "state"),
    "transitions": ("peer", "to", "via"),
    "cards": ("peer", "name"),
    "model_calls": ("model", "text"),
    "tool_calls": ("server", "tool"),
    "http_calls": ("method", "url"),
    "findings": ("peer", "rule", "message"),
}


def verdict_of(status: Status, expected: str, actual: str, evidence: Iterable[Evidence] = ()) -> Check:
    message = f"found {actual}" if status is Status.PASSED else f"expected {expected}, but found {actual}"
    return Check("", status, message, expected, actual, tuple(evidence))


def listed(values: Sequence[str]) -> str:
    return ", ".join([*values[:3], "…"] if len(values) > 3 else values)


def _length_text(length: Json) -> str:
    if isinstance(length, RedactedLength):
        return f"at least {length.visible}"
    return str(length) if isinstance(length, int) else "not known"


class EvidenceBuilder:
    """Describes rows. Secrets are masked before values are shortened, so that no part of one is printed."""

    def __init__(self, mask: EnvMasker) -> None:
        self._mask = mask

    def describe(self, row: Row, clauses: Iterable[Clause] = (), *, remark: str | None = None) -> Evidence:
        facts = [(name, row[name]) for name in _SUMMARY_FIELDS[row.source.name] if row[name]]
        summary = "  ".join(
            self._json(value) if name == "text" else one_line(self._mask(value), 200) for name, value in facts
        )
        findings = [self._finding(row, clause) for clause in clauses]
        if remark:
            findings.append(remark)
        return Evidence(one_line(self._mask(row.handle), 200), summary, tuple(dict.fromkeys(findings)))

    def _finding(self, row: Row, clause: Clause) -> str:
        truth, written = clause.truth(row), one_line(clause.written, 200)
        if isinstance(truth, Unknown):
            return f"can't tell whether {written}: {truth.reason}"
        verb = "meets" if truth else "does not meet"
        return f"{verb} {written}: {self._actual(row, clause, found=truth != clause.negated)}"

    def _actual(self, row: Row, clause: Clause, *, found: bool) -> str:
        field, content = clause.field, row.content(clause.field.name)
        nodes = clause.nodes(content)
        if isinstance(clause, LengthClause) and nodes and content.value is not None:
            deciding = [node for node in nodes if clause.matcher(node) is found] or nodes
            return f"{clause.operand} is {listed([*map(_length_text, deciding)])}"
        if clause.operator == "contains" and found and nodes and isinstance(clause.value, str):
            return self._excerpt(clause.value, [*nodes, *content.also])
        if clause.path and nodes and self._mask(clause.value) != clause.value:
            return f"it selects {pluralize(len(nodes), 'node')}"  # they could hold the secret, split or encoded
        if clause.path:
            deciding = [node for node in nodes if clause.matcher(node) is (not clause.is_universal)] or nodes
            return f"it selects {listed([*map(self._json, deciding[:4])]) or 'nothing'}"
        if content.value is None:
            return f"{field.name} is null"
        value = elapsed(content.value) if field.type is Type.DURATION else self._json(row[field.name])
        return f"{field.name} is {value}"

    def _excerpt(self, needle: str, value: Json) -> str:
        shown = self._mask(needle)
        for text in map(self._mask, strings_in(value)):
            if (start := text.find(shown)) >= 0:
                excerpt = text[max(start - _EXCERPT_MARGIN, 0) : start + len(shown) + _EXCERPT_MARGIN]
                return f"found in {self._json(excerpt)}"
        return "found behind a redaction placeholder, in a number, or across several events"

    def _json(self, value: Json) -> str:
        return one_line(jsontext.dump(self._mask(value)), _WIDTH)
