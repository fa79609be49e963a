import re

import pytest
import typer.main

from a2atap.cli.app import app
from support.cli import in_process

ROOT = typer.main.get_command(app)


def commands(command=ROOT, path=()):
    yield path, command
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, (*path, name))


def help_of(*path):
    return in_process(*path, "--help", env={"COLUMNS": "80"}).stdout


def test_each_command_is_listed_under_a_heading_on_one_line():
    sections = dict(re.findall(r"^(\w[\w ]*):\n((?:  .*\n)+)", help_of(), re.MULTILINE))
    del sections["Options"]
    assert list(sections) == ["Record and replay", "Inspect a recording", "Check and test", "Call an agent", "Set up"]
    listed = [line.split()[0] for lines in sections.values() for line in lines.splitlines()]
    assert sorted(listed) == sorted(ROOT.commands)


@pytest.mark.parametrize("path, command", [pytest.param(*each, id=" ".join(each[0])) for each in commands()])
def test_help_explains_every_option_and_cuts_nothing_off(path, command):
    text = help_of(*path)
    assert not re.search(r"[a-z,]\.\.\.$", text, re.MULTILINE)
    for option in command.params:
        if not option.hidden:
            assert re.match(r"[A-Z].* .*\.", option.help), option.name
            assert all(flag in text for flag in option.opts if flag.startswith("-"))
