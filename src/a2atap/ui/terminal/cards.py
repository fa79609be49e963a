"""The result of `a2atap card`, and how it is printed."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, replace

from rich.console import Console
from rich.text import Text

from a2atap.lint.baseline import Baseline
from a2atap.lint.fetched_card import FetchedCard
from a2atap.model.checks import Check, Status
from a2atap.model.findings import Finding, FindingGroup, Severity, grouped
from a2atap.protocol.cards.signatures import SignatureCheck, standing
from a2atap.ui.terminal import style
from a2atap.ui.terminal.checks import print_check
from a2atap.ui.terminal.findings import as_check, as_json, by_reason, print_accepted, print_findings
from a2atap.util.userfiles.field_lines import FieldLines
from a2atap.util.values import Object, string_at
from a2atap.viewmodel.cards import CardView, describe_card

_WIDTH = 160


@dataclass(frozen=True)
class Review:
    source: str
    card: FetchedCard | None = None
    verdicts: Sequence[SignatureCheck] = ()
    findings: Sequence[Finding] = ()
    absence: str | None = None
    """Why there is no card."""
    is_unreachable: bool = False
    accepted: Sequence[tuple[FindingGroup, str]] = ()
    """The findings that a baseline accepts, each with its reason. They are not among `findings`."""
    lines: FieldLines | None = None
    """Where the card's fields are, if it is a file."""
    delegated: Sequence[Check] = ()
    """The checks of its extensions by their MCP delegates."""

    def judged(self, rules: Collection[str] | None, baseline: Baseline, fail_on: Severity) -> "Review":
        """Return the review with only the findings of `rules`, if given, and with the baseline applied."""
        found = by_reason((each for each in self.findings if rules is None or each.rule in rules), baseline, fail_on)
        accepted = [(group, reason) for reason, some in found.items() if reason for group in grouped(some)]
        return replace(self, findings=found.get(None, ()), accepted=accepted)

    def checks(self, fail_on: Severity) -> list[Check]:
        found = Check(f"{self.source} has a card", Status.FAILED if self.absence else Status.PASSED, self.absence or "")
        groups = [*((each, None) for each in grouped(self.findings)), *self.accepted]
        return [found, *(self.as_check(each, fail_on, reason) for each, reason in groups), *self.delegated]

    def as_check(self, group: FindingGroup, fail_on: Severity, reason: str | None = None) -> Check:
        line = self.lines.line_of(group.first.path) if self.lines else None
        return replace(as_check(group, fail_on, self._file, reason), line=line)

    def version_check(self, version: str) -> Check:
        """Check that the card offers an interface of this version of A2A."""
        name, offered = f"{self.source} offers A2A {version}", self.card.offered if self.card else ()
        if any(each.dialect and each.dialect.version == version for each in offered):
            return Check(name, Status.PASSED, "")
        return Check(name, Status.FAILED, f"{self.source} offers no interface of A2A {version}.")

    @property
    def _file(self) -> str | None:
        return None if self.card is None or self.card.url else self.source

    def as_json(self) -> Object:
        return {
            "source": self.source,
            "found": self.card is not None,
            "problem": self.absence,
            "url": self.card and self.card.url,
            "name": self.card and string_at(self.card.body, "name"),
            "signature": self.card and standing(self.verdicts),
            "signatures": [asdict(each) | {"outcome": each.outcome.value} for each in self.verdicts],
            "findings": as_json(grouped(self.findings))
            + [as_json([group])[0] | {"baseline": reason} for group, reason in self.accepted],
            "delegates": [
                {"name": each.name, "status": each.status, "message": each.message} for each in self.delegated
            ],
            "body": self.card and self.card.body,
        }


def print_review(out: Console, review: Review, *, all_notes: bool) -> None:
    if (card := review.card) is None:
        out.print(Text.assemble(style.plain(review.source, "bold"), "  ", ("no card", style.BAD)), soft_wrap=True)
        out.print(style.plain("  " + (review.absence or "").replace("\n", " "), style.FAINT), soft_wrap=True)
        return
    view = describe_card(card, review.verdicts, _WIDTH)
    title = f"{view.name} {view.version}"
    out.print(Text.assemble((title, "bold"), "  ", style.plain(card.url or review.source, style.FAINT)), soft_wrap=True)
    last = None
    for label, text in _card_fields(view):
        out.print(Text.assemble((f"  {label if label != last else '':<13}", style.FAINT), text), soft_wrap=True)
        last = label
    out.print()
    print_findings(out, grouped(review.findings), labels=None, all_notes=all_notes)
    print_accepted(out, len(review.accepted))
    for check in review.delegated:
        print_check(out, check)


def _card_fields(card: CardView) -> Iterator[tuple[str, Text | str]]:
    if card.description:
        yield "about", card.description
    yield from ((heading, line) for heading, lines in card.facts.items() for line in lines)
    for skill in card.skills:
        yield "skills", Text.assemble((skill.id, style.ID), f"  {skill.name}: {skill.description}")
    yield "signature", style.styled([card.signature])
    yield from (("signature", verdict) for verdict in card.signatures)
