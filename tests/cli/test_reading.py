import json
import subprocess
from pathlib import Path

import pytest

from a2atap.query.sources import CAPTURED_SOURCES, SOURCES
from support.cli import a2atap, command_line
from support.recordings import record
from support.traffic import Step, card, fetch_card, lifecycle, message, poll, result, rpc, send, stream, task

NASTY = "[/bold] \x1b]0;owned\x07 \x9b2J \u202e \ud800 :smile: end"


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    db = tmp_path_factory.mktemp("reading") / "a.db"
    record(send(task("COMPLETED", "old", id="first-run")), db=db)
    record(
        fetch_card(card(name=NASTY)),
        stream(lifecycle(NASTY, id=NASTY), NASTY, headers={"X-Note": "\x1b[2J"}),
        send(task("INPUT_REQUIRED", id="order-77", says="which colour?"), "paper"),
        send(task("WORKING", id="order-77"), message("blue", taskId="order-77")),
        poll(task("COMPLETED", "a ream", id="order-77")),
        Step(rpc(NASTY, {"novel": 1}), [result({"task": task("x", status={"state": NASTY})})]),
        send(b"\x1b[2J\xff"),
        db=db,
    )
    return db


def shown(db, *words):
    done = a2atap(*words, "--db", db, env={"FORCE_COLOR": "", "PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0, done.stderr
    assert not set(done.stdout) & set("\x1b\x07\x9b\u202e")
    return done.stdout


@pytest.mark.parametrize("source", [name for name, source in SOURCES.items() if source not in CAPTURED_SOURCES])
def test_every_source_as_a_table_and_as_json(db, source):
    found = json.loads(shown(db, "query", source, "--json"))
    assert found and all(row.keys() == SOURCES[source].fields.keys() for row in found)
    assert len(shown(db, "query", source).splitlines()) == len(found) + 1


def test_json_carries_the_text_exactly(db):
    assert json.loads(shown(db, "show", "c3", "--json"))["request"]["message"]["parts"] == [{"text": NASTY}]


def test_the_run_as_a_tree(db):
    tree = shown(db, "show")
    assert "Run 2" in tree and "Run 1" not in tree and "[/bold]" in tree and ":smile:" in tree
    assert "input-required → working → completed" in tree and '← "a ream"' in tree and "unreadable reply" in tree


@pytest.mark.parametrize(
    "words, expected",
    [
        (["d3"], ["→ paper\n← which colour?\n→ blue", "a ream", "c6"]),
        (["orde"], ["Task order-77", "a ream"]),
        (["first-run"], ["old"]),
        (["c3"], ["SendStreamingMessage", "TASK_STATE_SUBMITTED", "\\u001b]0;owned"]),
        (["c7"], ['"novel": 1']),
        (["e3"], ["Event e3"]),
        (["c8", "--raw"], ["POST http://peer/", '"jsonrpc": "2.0"', "\\u001b[2J\\xff"]),
    ],
)
def test_one_thing_in_full(db, words, expected):
    text = shown(db, "show", *words)
    assert [piece for piece in expected if piece not in text] == []


def test_runs_are_listed_chosen_and_deleted():
    for text in ("one", "two"):
        record(send(task("COMPLETED"), text))

    def texts(*words):
        return [row["text"] for row in json.loads(a2atap("query", "delegation", "--json", *words).stdout)]

    assert (texts(), texts("--run", 1), texts("--run", "all")) == (["two"], ["one"], ["one", "two"])
    [left] = json.loads(a2atap("runs", "--delete", 2, "--json").stdout)
    assert (left["run"], left["calls"], left["status"], left["peers"]) == (1, 1, "finished", ["peer"])
    assert "finished" in a2atap("runs").stdout


@pytest.mark.parametrize(
    "words, complaint",
    [
        (["query", "taks"], "Did you mean tasks?"),
        (["query", "tasks", "--run", "9"], "Its runs are: 1, 2"),
        (["show", "--run", "last"], "neither a number"),
        (["show", "c999"], "no call, event, delegation or task c999"),
        (["show", "--db", "absent.db"], "no recording at absent.db"),
    ],
)
def test_mistakes(db, words, complaint):
    done = a2atap(*words, env={"A2ATAP_DB": str(db)})
    assert (done.returncode, done.stdout) == (2, "") and complaint in done.stderr
    assert list(Path().iterdir()) == []


def test_a_closed_pipe_is_no_error(db):
    process = subprocess.Popen(
        command_line("query", "calls", "--json", "--db", db), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    process.stdout.close()
    assert process.stderr.read() == b""


def output_and_imports(*arguments):
    prelude = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    done = subprocess.run(
        command_line(*arguments, fresh=True, prelude=prelude), capture_output=True, text=True, check=True
    )
    return done.stdout, set(done.stderr.splitlines()[-1].split())


def test_help_imports_nothing_heavy():
    output, imported = output_and_imports("--help")
    assert "record" in output and not imported & {"mitmproxy", "sqlalchemy", "rich", "lark", "a2a"}


@pytest.mark.parametrize("words", [["show"], ["assert", 'at least 1 call where method == "GetTask"']])
def test_reading_a_run_imports_no_lint_rule_no_orm_and_no_other_command(db, words):
    _, imported = output_and_imports(*words, "--db", db)
    assert "sqlalchemy" in imported
    assert not imported & {"a2atap.lint.registry", "mitmproxy", "rich.live", "sqlalchemy.orm", "sqlmodel"}
    assert len([name for name in imported if name.startswith("a2atap.cli.commands.")]) == 2  # it and its package


def test_a_tap_imports_nothing_that_only_reading_needs():
    _, imported = output_and_imports("record", "--forward", "http://127.0.0.1:9", "--", "true")
    assert "mitmproxy" in imported and not imported & {"sqlalchemy", "lark", "textual", "a2a"}
