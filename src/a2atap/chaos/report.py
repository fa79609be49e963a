"""Formats the results of chaos testing as a matrix, as JSON, and as checks for reports."""

from collections import Counter
from collections.abc import Collection, Sequence
from textwrap import indent

from rich.console import Console
from rich.text import Text

from a2atap.chaos.runner import ChaosResult
from a2atap.model.checks import Check, Status
from a2atap.ui.terminal import style
from a2atap.ui.terminal.tables import print_table
from a2atap.util.values import Object
from a2atap.viewmodel.labels import quoted

_OUTPUT_LINES = 12
_COLUMN_WIDTH = 17
_VERDICT_STYLES = {
    "recovered": style.GOOD,
    "reported": style.GOOD,
    "ignored": style.WARNING,
    "echoed": style.WARNING,
    "inconclusive": style.FAINT,
}


def is_failure(result: ChaosResult, fail_on: Collection[str]) -> bool:
    return result.verdict in fail_on or bool(result.failed_assertions)


def verdict_text(result: ChaosResult) -> Text:
    text = Text(result.verdict, _VERDICT_STYLES.get(result.verdict, style.BAD))
    if result.failed_assertions:
        text.append(" !", style.BAD)
    return text


def as_json(result: ChaosResult, fail_on: Collection[str]) -> Object:
    target = result.cell.target
    return {
        "delegation": target.id,
        "peer": target.peer,
        "text": target.text,
        "fault": result.cell.fault,
        "verdict": result.verdict,
        "reason": result.reason,
        "failed_assertions": [check.name for check in result.failed_assertions],
        "reached_model": bool(result.prompted),
        "left": dict(result.left),
        "passed": not is_failure(result, fail_on),
        "reproduce": result.reproduce,
    }


def as_check(result: ChaosResult, fail_on: Collection[str]) -> Check:
    """Returns the result as a check for a report. The command's output is left out, since it may hold secrets."""
    lines = [
        f"{result.verdict}: {result.reason}",
        *result.prompted,
        *_assertion_lines(result),
        f"Reproduce: {result.reproduce}",
    ]
    status = Status.FAILED if is_failure(result, fail_on) else Status.PASSED
    return Check(_title(result), status, "\n".join(lines), actual=result.verdict)


def print_matrix(out: Console, results: Sequence[ChaosResult], fail_on: Collection[str]) -> None:
    targets = list(dict.fromkeys(result.cell.target for result in results))
    faults = list(dict.fromkeys(result.cell.fault for result in results))
    verdicts = {(result.cell.fault, result.cell.target): verdict_text(result) for result in results}
    per_table = max((out.width - max(map(len, faults))) // _COLUMN_WIDTH, 1)
    for start in range(0, len(targets), per_table):
        shown = targets[start : start + per_table]
        out.print()
        for target in shown:
            out.print(
                Text.assemble(
                    (target.id, style.ID), "  ", style.plain(target.peer, style.PEER), "  ", quoted(target.text)
                )
            )
        out.print()
        lines = [
            [style.plain(fault), *(verdicts.get((fault, each), Text("-", style.FAINT)) for each in shown)]
            for fault in faults
        ]
        print_table(out, ["fault", *(target.id for target in shown)], lines)
    print_bad_cells(out, results, fail_on)
    counts = ", ".join(f"{n} {verdict}" for verdict, n in Counter(result.verdict for result in results).most_common())
    failed = sum(is_failure(result, fail_on) for result in results)
    out.print(Text(f"\n{counts}. {failed} of {len(results)} failed.", style.BAD if failed else style.GOOD))


def print_bad_cells(out: Console, results: Sequence[ChaosResult], fail_on: Collection[str]) -> None:
    for result in (each for each in results if is_failure(each, fail_on)):
        heading = Text.assemble("\n", style.plain(_title(result), "bold"), ": ", verdict_text(result))
        out.print(heading.append_text(style.plain(f" ({result.reason})")), soft_wrap=True)
        tail = "\n".join(line[:300] for line in result.output.splitlines()[-_OUTPUT_LINES:])
        out.print(style.plain(indent(tail, "  │ "), style.FAINT), soft_wrap=True)
        out.print(
            style.plain(indent("\n".join([*_assertion_lines(result), f"$ {result.reproduce}"]), "  ")), soft_wrap=True
        )


def _title(result: ChaosResult) -> str:
    return f"{result.cell.fault} on {result.cell.target.id} ({result.cell.target.peer})"


def _assertion_lines(result: ChaosResult) -> list[str]:
    return [f"! {check.name}: {check.message}" for check in result.failed_assertions]
