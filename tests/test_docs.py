import os
import re
import shlex
import shutil
from importlib.metadata import version
from itertools import groupby

import typer.main

from a2atap.cli.app import app
from a2atap.lint.catalogue import all_rules
from a2atap.lint.coverage import load_coverage
from a2atap.query.sources import SOURCES
from a2atap.ui.terminal.findings import describe_rule, severity_of
from support.cli import a2atap
from support.command_reference import command_reference, leaf_commands
from support.sockets.sdks import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_every_command_is_explained_outside_the_generated_pages():
    pages = [page.read_text() for page in PAGES]
    manual = "".join(text for text in pages if not re.search("<!--.*UPDATE_DOCS", text))
    names = [name for _, name, _ in leaf_commands()]
    assert [name for name in names if not re.search(rf"{name}(?![\w-])", manual)] == []


def examples():
    """The command lines in the manual, but for synopses, which have [OPTIONS] or PLACEHOLDERS."""
    for page in PAGES:
        for line in re.findall(r"^    (?:\$ )?a2atap (.*)", page.read_text().replace("\\\n", ""), re.MULTILINE):
            if not re.search(r"\[(-|OPTIONS)|\b(SOURCE|OLD)\b", line):
                yield shlex.split(line, comments=True)


def test_each_example_is_a_valid_command_line():
    root = typer.main.get_command(app)
    for words in examples():
        command = root
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context("a2atap", words).params


def test_the_examples_that_need_no_agent_of_the_users_run():
    shutil.copy(ROOT / "tests" / "fixtures" / "format-1.db", "a2atap.db")
    for folder in ("examples", "src/a2atap/scenario/bundled"):
        shutil.copytree(ROOT / folder, folder)
    runnable = [words for words in examples() if words[0] in ("assert", "show", "lint", "export", "acs", "run")]
    assert len(runnable) > 10
    for words in sorted(runnable, key=lambda words: words[0] == "run"):  # which adds a run
        done = a2atap(*words, env={"FLIGHTS_API_KEY": "not-sent-to-hotels"})
        assert done.returncode == 0, (words, done.stdout, done.stderr)


def test_version_and_completion():
    assert a2atap("--version").stdout == f"a2atap {version('a2atap')}\n"
    typed = {"_A2ATAP_COMPLETE": "complete_bash", "COMP_WORDS": "a2atap record --fo", "COMP_CWORD": "2"}
    assert a2atap(env=typed).stdout == "--forward\n"


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            text = (page.parent / (target or page.name)).read_text(errors="replace")  # it may be a picture
            headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert not anchor or anchor in anchors, page.name


def test_the_recipes_for_contributors_name_files_and_imports_that_exist():
    text = (ROOT / "CONTRIBUTING.md").read_text()
    paths = re.findall(r"`([\w.]+/[\w./]+)`", text)
    missing = [path for path in paths if not ((ROOT / path).exists() or (ROOT / "src" / "a2atap" / path).exists())]
    assert paths and missing == []
    imports = re.findall(r"^ *from [\w.]+ import .*", text, re.MULTILINE)
    assert imports
    for line in imports:
        exec(line.strip(), {})


def check_generated(name, text):
    page = ROOT / "docs" / "reference" / name
    text = page.read_text().partition("-->")[0] + "-->\n" + text
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(text)
    assert page.read_text() == text


def test_the_commands_are_documented_as_they_are():
    check_generated("commands.md", command_reference())


def test_the_fields_are_documented_as_they_are():
    text = ""
    for source in SOURCES.values():
        text += f"\n## {source.name}\n\n| Field | Type | Meaning |\n|---|---|---|\n"
        text += "".join(
            f"| `{field.name}` | {field.type.value} | {field.meaning} |\n" for field in source.fields.values()
        )
    check_generated("sources.md", text)


def test_the_rules_are_documented_as_they_are():
    spec = load_coverage().spec
    text = (
        f"\nThe {len(all_rules())} rules follow the A2A specification at [v{spec.version}]({spec.permalink}), "
        f"last reviewed on {spec.reviewed}. Sections of 0.3 are those of v0.3.0.\n"
    )
    for family, rules in groupby(all_rules(), lambda rule: rule.id.partition("/")[0]):
        text += f"\n## {family}\n\n| Rule | Severity | At fault | What it means | Fix | Spec |\n{'|---' * 6}|\n"
        for rule in rules:
            facts = describe_rule(rule)
            cells = f"`{rule.id}`", severity_of(rule), facts["side"], rule.summary, rule.cure, ", ".join(facts["spec"])
            text += f"| {' | '.join(cells).replace('A2A 1.0 §', '1.0 §').replace('A2A 0.3 §', '0.3 §')} |\n"
    check_generated("rules.md", text)
