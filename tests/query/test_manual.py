"""Every example in the manual's pages on the language and the Python API."""

import re
import shlex

import pytest

from a2atap import open_recording
from support.cli import a2atap
from support.recordings import recording
from support.sockets.sdks import ROOT
from support.traffic import bearer, card, fetch_card, lifecycle, message, poll, send, stream, task

MANUAL = "".join((ROOT / "docs/reference" / name).read_text() for name in ("language.md", "python.md"))
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", MANUAL, re.DOTALL)


def examples(kind):
    return [text for language, text in BLOCKS if language == kind]


@pytest.fixture(autouse=True)
def _a_trip(monkeypatch):
    monkeypatch.setenv("API_KEY", "key-91be02d7")
    order = message("") | {"parts": [{"text": "Book a flight"}, {"data": {"amount": 700.0, "currency": "EUR"}}]}
    with recording("search", "flights", "hotels") as session:
        session.play(fetch_card(card()), send(task("COMPLETED", "Lisbon"), "Where is warm in May?"), peer="search")
        session.play(stream(lifecycle("TP ", "1351"), order, headers=bearer("key-91be02d7")), peer="flights")
        asked, answered = send(task("INPUT_REQUIRED"), "Find a room"), send(task("WORKING"), message("3", taskId="t1"))
        session.play(asked, answered, poll(task("WORKING")), poll(task("COMPLETED", "Casa do Rio")), peer="hotels")


def test_no_kind_of_example_is_left_out():
    assert {language for language, _ in BLOCKS} == {"a2atap", "console", "python"}


def test_the_assertions_pass():
    checks = open_recording().check(*"".join(examples("a2atap")).splitlines())
    assert len(checks) > 10 and [(check.name, check.explanation) for check in checks if not check.passed] == []


@pytest.mark.parametrize("transcript", examples("console"))
def test_the_output_is_as_shown(transcript):
    typed, _, output = transcript.partition("\n")
    assert a2atap(*shlex.split(typed)[2:]).stdout == output


@pytest.mark.parametrize("code", examples("python"))
def test_the_python_runs(code):
    exec(code, names := {})
    assert names["traffic"].run == 1
