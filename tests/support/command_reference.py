"""Writes the text of docs/reference/commands.md from the Typer app."""

import inspect
import re
from collections import Counter
from itertools import groupby

import typer
import typer.main

from a2atap.cli.app import app

FLAGS_HEADER = "| Flag | Meaning | Default | Variable |\n|---|---|---|---|\n"
# A flag that is the same in this many commands is described once, at the end of the page.
SHARED_FROM = 4
# The brackets that end a line of `--help`, as in "[env var: A2ATAP_DB; default: a2atap.db]".
FACTS = re.compile(r"\s\[((?:env var: |default: |required|[\d.<=]*x[<>]).*?)\](?=\s+\[|$)")


def leaf_commands(group=None, name="a2atap", heading=None):
    """Yield the heading in `a2atap --help`, the full name and the command, for each command that can be run."""
    for word, command in (group or typer.main.get_command(app)).commands.items():
        found = heading or command.rich_help_panel, f"{name} {word}"
        if hasattr(command, "commands"):
            yield from leaf_commands(command, found[1], found[0])
        else:
            yield *found, command


def command_reference():
    commands = list(leaf_commands())
    counts = Counter(flag for *_, command in commands for flag in flags_of(command))
    # Where commands give one flag several meanings, the most common comes last, and so is the shared one.
    shared = sorted(dict(flag for flag, count in reversed(counts.most_common()) if count >= SHARED_FROM).items())
    text = "\n| Command | What it does |\n|---|---|\n"
    for _, name, command in commands:
        text += row(f"[{name}](#{name.replace(' ', '-')})", paragraphs(command)[0])
    for heading, group in groupby(commands, lambda each: each[0]):
        text += f"\n## {heading}\n" + "".join(section(name, command, shared) for _, name, command in group)
    return text + f"\n## Shared flags\n\n{FLAGS_HEADER}" + "".join(line for _, line in shared)


def section(name, command, shared):
    context = typer.Context(command)
    usage = " ".join([name, *command.collect_usage_pieces(context)])
    text = f"\n### {name}\n\n    {usage}\n\n" + "\n\n".join(paragraphs(command)) + "\n"
    if arguments := [each.get_help_record(context) for each in command.params if each.param_type_name == "argument"]:
        text += "\n| Argument | Meaning |\n|---|---|\n"
        for label, meaning in arguments:
            text += row(f"`{label.partition(' <')[0]}`", prose(meaning.removesuffix("[required]")))
    flags = flags_of(command)
    if own := [line for flag, line in flags if (flag, line) not in shared]:
        text += f"\n{FLAGS_HEADER}{''.join(own)}"
    if names := sorted(f"`{flag}`" for flag, line in flags if (flag, line) in shared):
        text += f"\n[Shared flags](#shared-flags): {', '.join(names)}.\n"
    return text


def paragraphs(command):
    return [prose(each) for each in inspect.cleandoc(command.help).split("\n\n")]


def flags_of(command):
    """Return the long name and the table row of each flag that `--help` shows."""
    options = [each for each in command.params if each.param_type_name == "option" and not each.hidden]
    return [(max(each.opts, key=len), flag_row(*each.get_help_record(typer.Context(command)))) for each in options]


def flag_row(label, meaning):
    facts = [fact.partition(": ") for brackets in FACTS.findall(meaning) for fact in brackets.split("; ")]
    values = {key: value for key, _, value in facts}
    default = values.get("default", "required" if "required" in values else "")
    variable = f"`{values['env var']}`" if "env var" in values else ""
    return row(f"`{label}`", prose(FACTS.sub("", meaning)), prose(default), variable)


def prose(text):
    """Put help text on one line, and escape what Markdown would read as markup outside its code spans."""
    pieces = " ".join(text.split()).split("`")
    pieces[::2] = [re.sub(r"([*<$])", r"\\\1", piece) for piece in pieces[::2]]
    return "`".join(pieces)


def row(*cells):
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"
