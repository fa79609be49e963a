"""The result of `a2atap compat`, and how it is printed."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich.console import Console
from rich.text import Text

from a2atap.model.checks import Check, Status
from a2atap.model.findings import Severity, grouped
from a2atap.protocol.cards.conversion import Conversion
from a2atap.protocol.cards.field_map import written
from a2atap.ui.terminal import style
from a2atap.ui.terminal.cards import Review
from a2atap.ui.terminal.findings import as_json, print_findings
from a2atap.util.text import one_line
from a2atap.util.values import Object

_UNRECOGNIZED = "unrecognized"
_WIDTH = 400


@dataclass(frozen=True)
class Compatibility:
    conversion: Conversion
    review: Review
    """The review of the converted card."""
    fail_on: Severity

    @property
    def dialect(self) -> str:
        return self.conversion.dialect.name if self.conversion.dialect else _UNRECOGNIZED

    def checks(self) -> list[Check]:
        """A conflict loses a value against the dialect's intent, so it counts as a warning."""
        conflict = Status.FAILED if Severity.WARNING.reaches(self.fail_on) else Status.WARNED
        return [
            Check(f"{label}: {text}", conflict if label == "conflict" else Status.PASSED, text)
            for label, text in self._lines()
        ] + self.review.checks(self.fail_on)

    def as_json(self) -> Object:
        conversion = self.conversion
        return {
            "source": self.review.source,
            "dialect": conversion.dialect and conversion.dialect.name,
            "passed": all(check.passed for check in self.checks()),
            "mapped": [{"from": old, "to": new, "count": count} for old, new, count in conversion.mapped],
            "dropped": conversion.dropped,
            "unmapped": conversion.unmapped,
            "conflicts": [{"from": written(old), "to": written(new)} for old, new in conversion.conflicts],
            "notes": conversion.notes,
            "findings": as_json(grouped(self.review.findings)),
            "card": self.review.card and self.review.card.body,
        }

    def print(self, out: Console, *, all_notes: bool) -> None:
        out.print(style.plain(self.review.source, "bold"), soft_wrap=True)
        last = None
        for label, text in self._lines():
            heading = (f"  {label if label != last else '':<10}", style.WARNING if label == "conflict" else style.FAINT)
            out.print(Text.assemble(heading, one_line(text, _WIDTH)), soft_wrap=True)
            last = label
        out.print()
        print_findings(out, grouped(self.review.findings), labels=None, all_notes=all_notes)

    def _lines(self) -> Iterator[tuple[str, str]]:
        conversion = self.conversion
        yield "dialect", self.dialect
        for old, new, count in conversion.mapped:
            yield "mapped", f"{old} -> {new}" + (f"  ×{count:,}" if count > 1 else "")
        yield from (("dropped", each) for each in conversion.dropped)
        yield from (("unmapped", each) for each in conversion.unmapped)
        for source, target in conversion.conflicts:
            yield "conflict", f"{written(source)} is left out, since another value is in the way at {written(target)}"
        yield from (("note", each) for each in conversion.notes)
        if conversion.unmapped:
            yield "note", "Unmapped fields are left out. To keep one, map it into capabilities.extensions[].params."
        if conversion.dialect is None:
            yield "note", "The card is judged as it is. Describe its dialect in a --dialect-file to convert it."
