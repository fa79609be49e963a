import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import junitparser
import pytest
from markdown_it import MarkdownIt
from sarif_pydantic import Sarif

from a2atap.query.eval.assertions import read_assertions
from a2atap.util.errors import BadInput
from support.cli import a2atap, command_line
from support.recordings import on_disk, record
from support.traffic import send, task

SECRET = 'se"cret/91be02d7'
NASTY = "``` <script>x</script> [a](b) {0} ]]> \x1b[2J \x00 \uffff \ud800"
CHECKS = '# the trip\nsome task  # at all\n\n  no delegation where text contains "café"\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_as_people_save_them(encoding, newline):
    Path("checks").write_bytes(CHECKS.replace("\n", newline).encode(encoding))
    found = [(each.line, each.text.strip()) for each in read_assertions(Path("checks"))]
    assert found == [(2, "some task  # at all"), (4, 'no delegation where text contains "café"')]


@pytest.mark.parametrize(
    "content, complaint",
    [("\nno call where text == “x”".encode("cp1252"), "checks:2: .*not UTF-8"), (b"# only this\n", "no assertion")],
)
def test_files_that_cannot_be_meant(content, complaint):
    Path("checks").write_bytes(content)
    with pytest.raises(BadInput, match=complaint):
        read_assertions(Path("checks"))


def test_exit_codes_and_that_every_assertion_is_evaluated():
    record(send(task("COMPLETED")))
    assert [a2atap("assert", *words).returncode for words in (["some task"], ["no task", "some task"], [])] == [0, 1, 2]
    done = a2atap("assert", "no taks", "no task", "--file", "-", input="some task\nsome task where x")
    assert done.returncode == 2 and done.stdout.endswith("PASS  some task\n1 passed, 1 failed, 2 in error\n")
    assert "-:2:17" in done.stderr and "no taks\n         ^" in done.stderr


def test_the_verdict_survives_a_closed_pipe():
    record(send(task("COMPLETED")))
    for assertion, code in (("no task", 1), ("some task", 0)):
        for flags in ([], ["--json"]):
            process = subprocess.Popen(command_line("assert", assertion, *flags), stdout=subprocess.PIPE)
            process.stdout.close()
            assert process.wait() == code


def test_reports_are_read_by_outside_readers():
    record(send(task("COMPLETED"), NASTY))
    Path("my checks").write_text('some task\nno delegation where text contains "```"\nno taks\n')
    outputs = [word for suffix in ("json", "xml", "sarif", "md", "svg") for word in ("-o", f"out/report.{suffix}")]
    done = a2atap("assert", "--file", "my checks", "--json", *outputs)
    report = json.loads(done.stdout)
    assert report == json.loads(Path("out/report.json").read_text()) and report["passed"] is False
    assert [(check["status"], check["line"]) for check in report["checks"]] == [
        ("passed", 1),
        ("failed", 2),
        ("error", 3),
    ]
    assert report["checks"][1]["evidence"][0]["id"] == "d1"

    [suite] = junitparser.JUnitXml.fromfile("out/report.xml")
    assert (suite.tests, suite.failures, suite.errors) == (3, 1, 1)
    assert [[type(each).__name__ for each in case.result] for case in suite] == [[], ["Failure"], ["Error"]]

    [run] = Sarif.model_validate_json(Path("out/report.sarif").read_text()).runs
    places = [each.locations[0].physical_location for each in run.results]
    assert [(place.artifact_location.uri, place.region.start_line) for place in places] == [
        ("my%20checks", n) for n in (2, 3)
    ]
    assert {each.rule_id for each in run.results} < {rule.id for rule in run.tool.driver.rules}

    html = MarkdownIt().render(Path("out/report.md").read_text())
    assert "&lt;script&gt;" in html and "<script" not in html and "<a " not in html and html.count("<li>") == 3
    assert "1 passed, 1 failed" in "".join(ElementTree.parse("out/report.svg").getroot().itertext())
    assert not any(b"\x1b" in path.read_bytes() for path in Path("out").iterdir())


def test_an_unknown_report_format_is_refused_before_anything_else():
    done = a2atap("assert", "some task", "-o", "report.txt")
    assert done.returncode == 2 and "report.txt" in done.stderr


def test_values_from_the_environment_are_printed_nowhere(tmp_path_factory):
    db = tmp_path_factory.mktemp("leaky") / "a.db"
    record(send(task("COMPLETED", SECRET, id=SECRET), "x" * 90 + SECRET), db=db)
    asked = ['no call where request contains env("K")', "no delegations", "no tasks", 'every task has text == "y"']
    asked += ['no call where peer == env("K")', 'no call where text matches env("BAD")']
    env = {"K": SECRET, "BAD": "(91be"}
    runs = [a2atap("assert", *asked, "-o", "r.json", "-o", "r.xml", "--db", db, env=env)]
    runs += [
        a2atap("query", 'tasks where text contains env("K")', *flag, "--db", db, env=env) for flag in ([], ["--json"])
    ]
    said = "".join(done.stdout + done.stderr for done in runs) + on_disk().decode()
    assert "cret/" not in said and "91be" not in said and all("$K" in done.stdout for done in runs)


def test_query_filters_and_says_what_it_could_not_judge():
    record(send(task("COMPLETED", "yes")), send(task("FAILED", "no", id="t2")), send(b"{"))
    done = a2atap("query", 'calls where response contains "yes"', "--json")
    assert [row["id"] for row in json.loads(done.stdout)] == ["c1"] and "whether call c3 would match" in done.stderr
