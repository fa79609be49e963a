import os
import re

import typer.main

from a2atap.cli.app import app
from a2atap.query.sources import SOURCES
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


def test_the_fields_are_documented_as_they_are():
    page = ROOT / "docs" / "sources.md"
    text = page.read_text().partition("-->")[0] + "-->\n"
    for source in SOURCES.values():
        text += f"\n## {source.name}\n\n| Field | Type | Meaning |\n|---|---|---|\n"
        text += "".join(
            f"| `{field.name}` | {field.type.value} | {field.meaning} |\n" for field in source.fields.values()
        )
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(text)
    assert page.read_text() == text
