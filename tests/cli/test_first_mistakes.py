"""The mistakes that a new user makes on the command line, each of which must say what to type instead."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from a2atap.cli.usage import _HEADINGS
from a2atap.server.wrapped_command import check_command
from a2atap.util.errors import BadInput
from support.cli import a2atap, in_process
from support.sockets.sdks import ROOT


@pytest.fixture(autouse=True)
def files():
    shutil.copy(ROOT / "examples" / "flights.jsonl", "trip.jsonl")
    shutil.copy(ROOT / "tests" / "fixtures" / "format-1.db", "a2atap.db")


def typed(line):
    return in_process(*shlex.split(line))


@pytest.mark.parametrize(
    "line, says",
    [
        ("record python agent.py --verbose", "If --verbose is meant for your own command, put -- in front"),
        ("chaos trip.jsonl python -c pass", "If -c is meant for your own command"),
        ("replay --cassette trip.jsonl -- true", "Give the cassette as the first argument"),
        ("replay trip.jsonl --fault drop", "Use --rewrite"),
        ("chaos trip.jsonl --rewrite drop -- true", "Use --fault"),
        ("replay --strict -- python agent.py", "Missing argument 'CASSETTE'"),
        ("chaos --fault drop -- python agent.py", "Missing argument 'CASSETTE'"),
        ("record --capture models", "'--capture': 'models' is not one of"),
        ("show 2", "as in c2 or d2. For a run, write --run 2"),
        ("show --raw", "Give it an ID"),
        ("show c1 --raw --json", "Leave out --json"),
        ("diff 1 2", "write a2atap.db:1"),
        ("export -o spans.json", "Add --format cassette|"),
        ("assert some call", "Put single quotes around the whole assertion"),
        ("assert 'all calls have status == 200'", "Did you mean every?"),
        ("assert 'every call where status == 200'", "expected `has` and a condition"),
        ("query calls where peer == flights", 'Did you mean "flights"?'),
        ("query 'state == \"failed\"'", "a query starts with a source"),
    ],
)
def test_a_mistake_says_what_to_type(line, says):
    done = typed(line)
    assert done.returncode == 2 and says in done.stdout + done.stderr


def test_an_unknown_flag_before_the_separator_is_not_blamed_on_the_command():
    assert "your own command" not in typed("record --casette x -- true").stderr


@pytest.mark.parametrize("command", ["show", "tui", "web", "query calls", "runs", "export", "assert 'no call'", "lint"])
@pytest.mark.parametrize("file, flag", [("trip.jsonl", "--cassette"), ("a2atap.db", "--db")])
def test_a_file_to_read_needs_its_flag(command, file, flag):
    done = typed(f"{command} {file}")
    assert done.returncode == 2 and f"write {flag} {file}" in done.stderr


@pytest.mark.parametrize(
    "program, says",
    [
        ("./trip.jsonl", "it is not executable"),
        ("python agent.py", "Leave out the quotes"),
        ("DEBUG=1", "Set the variable in front of a2atap"),
        ("http://localhost:9000", "put --reverse in front"),
    ],
)
def test_a_command_that_cannot_run_says_why(program, says):
    with pytest.raises(BadInput, match=says):
        check_command([program])


@pytest.mark.parametrize("words", [["record"], ["replay", "trip.jsonl"]])
def test_a_command_that_fails_before_any_call_is_named_as_a_cause(words):
    done = a2atap(*words, "--", "sh", "-c", "exit 7")
    assert done.returncode == 7 and "exited with code 7. It may have failed before it made a call" in done.stderr


def test_a_wrapped_command_is_told_its_variables():
    done = a2atap("replay", "trip.jsonl", "--", "true")
    assert "(in $A2ATAP_URL_FLIGHTS)" in done.stderr and "may have failed" not in done.stderr


@pytest.mark.parametrize("suffix, format_", [("jsonl", "cassette"), ("har", "har"), ("mmd", "mermaid")])
def test_export_takes_its_format_from_the_suffix_and_can_write_to_stdout(suffix, format_):
    assert typed(f"export -o run.{suffix}").returncode == 0
    assert typed(f"export --format {format_} -o -").stdout == Path(f"run.{suffix}").read_text()
    assert not Path("-").exists()


def suggested(text):
    return re.findall(r"`a2atap ([^`]*)`", text)[-1]


def test_the_suggested_export_makes_a_cassette():
    Path("a2atap.db").rename("my runs.db")
    assert typed(suggested(typed("replay 'my runs.db'").stderr)).returncode == 0
    assert typed("show --cassette run.jsonl").returncode == 0


def test_the_lint_that_show_suggests_reads_the_same_file():
    Path("bad.jsonl").write_text(Path("trip.jsonl").read_text().replace("TASK_STATE_COMPLETED", "TASK_STATE_FAILED"))
    assert "task/failed" in typed(suggested(typed("show --cassette bad.jsonl").stdout)).stdout


def test_long_help_is_grouped_and_shows_no_python_types():
    sections = dict(re.findall(r"^(\w[\w ]*):\n((?:  .*\n)+)", typed("record --help").stdout, re.MULTILINE))
    assert "--cassette" in sections["Options"] and "<list" not in sections["Arguments"]
    for heading, flags in _HEADINGS.items():
        assert set(flags.split()) == set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", sections[heading], re.MULTILINE))
    assert "Usage: a2atap diff [OPTIONS] OLD NEW\n" in typed("diff --help").stdout
