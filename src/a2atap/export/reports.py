"""Writes the reports of -o: JSON, JUnit, SARIF, Markdown, HTML or an SVG badge, according to the file's suffix."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from html import escape
from pathlib import Path
from xml.etree import ElementTree

from a2atap.export import html_report
from a2atap.model.checks import Check, Status, count_matches
from a2atap.util import jsontext
from a2atap.util.errors import BadInput
from a2atap.util.files import write_atomically
from a2atap.util.text import escape_controls


@dataclass(frozen=True)
class Report:
    command: str
    subject: str
    """The file or the URL that was checked."""
    checks: Sequence[Check]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    def count(self, status: Status) -> int:
        return sum(check.status is status for check in self.checks)


def as_json(report: Report) -> str:
    document = {
        "command": report.command,
        "subject": report.subject,
        "passed": report.passed,
        "counts": {status.value: report.count(status) for status in Status},
        "checks": [{**asdict(check), "passed": check.passed} for check in report.checks],
    }
    return escape_controls(jsontext.dump(document, indent=2))


def _xml_safe(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "\ufffd", escape_controls(text))


def _seconds(checks: Sequence[Check]) -> str:
    return f"{sum(check.duration or 0 for check in checks):.3f}"


def _has_details(check: Check) -> bool:
    if check.status is Status.PASSED:
        return check.rule is not None or bool(check.warnings)
    return check.status is not Status.SKIPPED or check.baseline is not None


def _as_junit(report: Report) -> str:
    name = f"a2atap {report.command}"
    counts = {
        "tests": len(report.checks),
        "failures": report.count(Status.FAILED),
        "errors": report.count(Status.ERROR),
    }
    totals = {key: str(number) for key, number in counts.items()}
    root = ElementTree.Element("testsuites", totals, name=name)
    suite = ElementTree.SubElement(
        root, "testsuite", totals, name=name, skipped=str(report.count(Status.SKIPPED)), time=_seconds(report.checks)
    )
    for check in report.checks:
        group = _xml_safe(check.file or f"a2atap.{report.command}")
        case = ElementTree.SubElement(
            suite, "testcase", name=_xml_safe(check.name), classname=group, time=_seconds([check])
        )
        if not check.passed:
            tag = "error" if check.status is Status.ERROR else "failure"
            outcome = ElementTree.SubElement(case, tag, message=_xml_safe(check.message), type=check.status.value)
            outcome.text = _xml_safe("\n".join(filter(None, (check.place, check.explanation))))
        elif check.status is Status.SKIPPED:
            ElementTree.SubElement(case, "skipped", message=_xml_safe(check.message))
        elif _has_details(check):
            ElementTree.SubElement(case, "system-out").text = _xml_safe(check.explanation)
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode")


def _as_sarif(report: Report) -> str:
    from a2atap.export.sarif import as_sarif  # it imports all the lint rules

    results = [check for check in report.checks if _has_details(check)]
    return as_sarif(report.command, report.subject, report.checks, results)


def _fence(text: str, shortest: int) -> str:
    """Return a Markdown code fence that is longer than any run of backticks in `text`."""
    return "`" * max(shortest, *(len(run) + 1 for run in re.findall("`*", text)))


def _as_markdown(report: Report) -> str:
    icons = {Status.PASSED: "✅", Status.FAILED: "❌", Status.ERROR: "⚠️", Status.WARNED: "⚠️", Status.SKIPPED: "⏭️"}
    lines = [f"## a2atap {report.command}: {count_matches(report.checks)}", ""]
    for check in report.checks:
        name = " ".join(escape_controls(check.name).split())
        lines.append(f"- {icons[check.status]} {check.status.value}: {_fence(name, 1)} {name} {_fence(name, 1)}")
        if _has_details(check) or check.status is Status.SKIPPED:
            details = escape_controls("\n".join(filter(None, (check.place, check.explanation))))
            block = (f"{_fence(details, 3)}text", *details.split("\n"), _fence(details, 3))
            lines += ["", *(f"  {line}" for line in block), ""]
    return "\n".join(lines).rstrip()


def as_html(report: Report) -> str:
    return html_report.as_html(report.command, report.subject, report.checks)


def _as_badge(report: Report) -> str:
    label, message = f"a2atap {report.command}", count_matches(report.checks)
    left, right = (12 + round(6.5 * len(words)) for words in (label, message))
    return f"""\
<svg xmlns="http://www.w3.org/2000/svg" width="{left + right}" height="20" role="img">
  <title>{escape(label)}: {escape(message)}</title>
  <clipPath id="corners"><rect width="{left + right}" height="20" rx="3"/></clipPath>
  <g clip-path="url(#corners)">
    <rect width="{left}" height="20" fill="#555"/>
    <rect x="{left}" width="{right}" height="20" fill="{"#2e7d32" if report.passed else "#c62828"}"/>
  </g>
  <g fill="#fff" text-anchor="middle" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">
    <text x="{left / 2}" y="14">{escape(label)}</text>
    <text x="{left + right / 2}" y="14">{escape(message)}</text>
  </g>
</svg>"""


_FORMATS: dict[str, Callable[[Report], str]] = {
    ".json": as_json,
    ".xml": _as_junit,
    ".sarif": _as_sarif,
    ".md": _as_markdown,
    ".html": as_html,
    ".svg": _as_badge,
}


def check_suffixes(paths: Iterable[Path]) -> None:
    """Raise BadInput if a path's suffix is not that of a report format."""
    for path in paths:
        if path.suffix.lower() not in _FORMATS:
            known = ".json, .xml (JUnit), .sarif, .md, .html or .svg (a badge)"
            raise BadInput(f"-o {path} has no known suffix.\nUse {known}.")


def write_reports(report: Report, paths: Iterable[Path]) -> None:
    for path in paths:
        write_report(report, path, path.suffix.lower())


def write_report(report: Report, path: Path, suffix: str) -> None:
    write_atomically(path, [_FORMATS[suffix](report), "\n"], make_folder=True)
