"""The `findings` source. Lint findings are computed on each read, so the installed version's rules apply."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from a2atap.model.findings import Finding, FindingGroup, PolicyDecision, grouped
from a2atap.model.runs import Run
from a2atap.model.traffic import EndReason, Exchange
from a2atap.protocol.cards.signatures import Key
from a2atap.query.rows import Row
from a2atap.query.sources import FINDINGS
from a2atap.store.read.lazy_fields import Decoder, unknown_agent
from a2atap.util.values import Object

if TYPE_CHECKING:
    from a2atap.lint.manifest_files import ManifestFiles

_POLICY_DECISIONS = (
    "SELECT rulings.*, peer, at FROM rulings JOIN calls ON calls.id = call WHERE rulings.run = ? ORDER BY 1"
)


def findings_of(
    decoder: Decoder, run: Run, keys: Sequence[Key] = (), manifests: "ManifestFiles | None" = None
) -> Iterator[Finding]:
    # The rules are slow to import, and most readers need none.
    from a2atap.lint.artefacts import ArtefactChecker
    from a2atap.lint.linter import lint
    from a2atap.lint.rules.policy import as_finding

    artefacts = ArtefactChecker(manifests) if manifests else None
    yield from lint(_exchanges(decoder, run), keys, artefacts, is_over=not run.is_live)
    if artefacts:
        calls = decoder.db.execute(
            "SELECT id, call FROM http_calls WHERE run = ? ORDER BY id", (run.number,)
        ).fetchall()
        yield from artefacts.in_http((f"h{number}", decoder.exchange(call)) for number, call in calls)
        yield from artefacts.unseen()
    for row in decoder.db.execute(_POLICY_DECISIONS, (run.number,)).fetchall():
        decision = PolicyDecision(row["point"], row["decision"], row["rule"], row["reason"], bool(row["is_enforced"]))
        yield as_finding(decision, row["peer"], row["call"], row["at"])


def in_order(findings: Iterable[Finding]) -> list[FindingGroup]:
    return sorted(grouped(findings), key=lambda each: each.first.call or 0)


def as_row(group: FindingGroup, run: int | None = None, agent: str | None = None) -> Row:
    first = group.first
    columns: Object = {
        "_id": 0,
        "_call": first.call,
        "rule": first.rule,
        "severity": first.severity.value,
        "peer": first.peer,
        **({} if agent is None else {"agent": agent}),
        "side": first.side.value,
        "message": first.message,
        "cure": first.cure,
        "spec": first.spec or None,
        "call": first.call and f"c{first.call}",
        "calls": [f"c{call}" for call in group.calls],
        "count": group.count,
        "at": first.at,
        "run": run,
    }
    return Row(FINDINGS, columns, lambda field: unknown_agent(first.peer))


def _exchanges(decoder: Decoder, run: Run) -> Iterator[tuple[int, Exchange]]:
    for (number,) in decoder.db.execute("SELECT id FROM calls WHERE run = ? ORDER BY at, id", (run.number,)).fetchall():
        exchange = decoder.exchange(number)
        is_abandoned = exchange.ended is EndReason.OPEN and not run.is_live
        yield number, replace(exchange, ended=EndReason.INTERRUPTED) if is_abandoned else exchange
