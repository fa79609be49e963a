"""Writes a report as one HTML file, which has no script and loads nothing."""

from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files
from xml.etree.ElementTree import Element, SubElement, tostring

from a2atap.model.checks import Check
from a2atap.util.text import escape_controls
from a2atap.viewmodel.checks import CheckView, describe_check, tally
from a2atap.viewmodel.labels import Label


def as_html(command: str, subject: str, checks: Sequence[Check]) -> str:
    """The checks that failed come first, and then those that warn."""
    title, subject = f"a2atap {command}", escape_controls(subject)
    page = Element("html", lang="en")
    page.append(_head(f"{title}: {subject}"))
    body = SubElement(page, "body")
    _add(body, "h1", title)
    _add(body, "p", subject, "subject")
    totals = SubElement(body, "p")
    for label in tally(checks):
        _add_pill(totals, label)
    rows = SubElement(body, "ul")
    for check in sorted(checks, key=lambda each: (each.passed, each.status != "warned")):
        _add_check(SubElement(rows, "li"), describe_check(check))
    _add(body, "footer", f"Made by a2atap {version('a2atap')}.", "faint")
    return "<!doctype html>\n" + tostring(page, encoding="unicode", method="html")


def _head(title: str) -> Element:
    style = files(__package__).joinpath("html_report.css").read_text("utf-8")
    digest = b64encode(sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    head = Element("head")
    SubElement(head, "meta", charset="utf-8")
    SubElement(head, "meta", {"http-equiv": "Content-Security-Policy", "content": policy})
    SubElement(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    _add(head, "title", title)
    _add(head, "style", style)
    return head


def _add_check(row: Element, check: CheckView) -> None:
    _add_pill(row, check.status)
    details = SubElement(row, "div")
    _add(details, "h2", check.name)
    _add(details, "p", check.message)
    _add(details, "pre", check.excerpt)
    for heading, text in check.facts:
        _add(details, "p", f"{heading}: {text}", "faint")
    _add(details, "pre", "\n".join("".join(label.text for label in line) for line in check.evidence))
    _add(details, "p", check.place, "faint")
    _add(row, "span", check.duration, "faint")


def _add_pill(parent: Element, label: Label) -> None:
    _add(parent, "span", label.text, f"pill {label.tone}")


def _add(parent: Element, tag: str, text: str, classes: str = "") -> None:
    """Adds an element, unless it would be empty."""
    if text:
        SubElement(parent, tag, {"class": classes} if classes else {}).text = text
