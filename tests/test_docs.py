import os
import re
from itertools import groupby

import typer.main

from a2atap.cli.app import app
from a2atap.lint.catalogue import all_rules
from a2atap.query.sources import SOURCES
from a2atap.views.findings import describe_rule, severity_of
from support.sdks import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_every_command_and_flag_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    commands = typer.main.get_command(app).commands
    words = [f"a2atap {name}" for name in commands]
    words += [
        flag
        for command in commands.values()
        for option in command.params
        for flag in option.opts[: not getattr(option, "hidden", False)]
        if flag[0] == "-"
    ]
    assert [word for word in words if not re.search(rf"{word}(?![\w-])", manual)] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            headings = re.findall(r"^#+ (.*)", (page.parent / (target or page.name)).read_text(), re.MULTILINE)
            assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]


def check_generated(name, text):
    page = ROOT / "docs" / name
    text = page.read_text().partition("-->")[0] + "-->\n" + text
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(text)
    assert page.read_text() == text


def test_the_fields_are_documented_as_they_are():
    text = ""
    for source in SOURCES.values():
        text += f"\n## {source.name}\n\n| Field | Type | Meaning |\n|---|---|---|\n"
        text += "".join(
            f"| `{field.name}` | {field.type.value} | {field.meaning} |\n" for field in source.fields.values()
        )
    check_generated("sources.md", text)


def test_the_rules_are_documented_as_they_are():
    text = ""
    for family, rules in groupby(all_rules(), lambda rule: rule.id.partition("/")[0]):
        text += f"\n## {family}\n\n| Rule | Severity | At fault | What it means | Cure | Spec |\n{'|---' * 6}|\n"
        for rule in rules:
            facts = describe_rule(rule)
            cells = f"`{rule.id}`", severity_of(rule), facts["side"], rule.summary, rule.cure, ", ".join(facts["spec"])
            text += f"| {' | '.join(cells).replace('A2A 1.0 §', '1.0 §').replace('A2A 0.3 §', '0.3 §')} |\n"
    check_generated("rules.md", text)
