"""The Runs page's endpoints, called in this process."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from a2atap.server.config import ListenAddress, WebConfig
from a2atap.util.errors import BadInput
from a2atap.web.api import runs
from a2atap.web.context import WebContext
from support.captured import steps as captured
from support.cli import a2atap
from support.recordings import DB, record, recording
from support.traffic import card, fetch_card, send, task

CONTEXT = WebContext(WebConfig(DB, ListenAddress("127.0.0.1", 0)))


def compared():
    return runs.comparison(CONTEXT, runs.TwoRuns(old=1, new=2))


def test_there_are_no_runs_before_there_is_a_recording():
    assert runs.runs(CONTEXT).rows == ()


def test_each_difference_leads_to_its_rows():
    for word, more in (("Oslo", []), ("Bergen", [send(task("COMPLETED", id="t2"), "and back")])):
        with recording(capture=captured.ALL) as session:
            session.play(fetch_card(card(description=word)), send(task("COMPLETED", f"to {word} at 9")), *more)
            captured.play(session, "model", captured.chat(answer=word))
            captured.play(session, "mcp", captured.mcp(captured.tool_request(), [captured.tool_result(word)]))
    comparison = compared()
    assert comparison.verdict.text == "5 differences in behaviour."
    assert [(each.change.text, each.what, each.rows) for each in comparison.changes] == [
        ("changed", "delegation to", ("d1", "d2")),
        ("added", "delegation to", (None, "d3")),
        ("changed", "card of", ("c1", "c5")),
        ("changed", "model call to", ("m1", "m2")),
        ("changed", "tool call to", ("t1", "t2")),
    ]
    assert comparison.changes[0].differences[0].sides == (('"to ', "Oslo", ' at 9"'), ('"to ', "Bergen", ' at 9"'))


def test_a_long_value_is_shown_around_its_difference():
    for middle in "XY":
        record(send(task("COMPLETED", f"{'a ' * 5000}{middle}{' b' * 5000}")))
    before, differing, after = compared().changes[0].differences[0].sides[1]
    assert (before, differing, after) == (f"…{'a ' * 60}", "Y", f"{' b' * 60}…")


def test_an_incomplete_run_is_saved_with_a_warning_and_is_not_compared():
    for _ in range(2):
        record(send(task("COMPLETED", "é \u202e \ud800")))
    with closing(sqlite3.connect(DB)) as db, db:
        db.execute("UPDATE runs SET lost = 1 WHERE id = 2")
    saved = runs.cassette(CONTEXT, runs.OfRun(run=2))
    exported = a2atap("export", "--format", "cassette", "-o", "out.jsonl")
    assert saved.text.encode() == Path("out.jsonl").read_bytes()
    assert saved.warning == "run 2 lost 1 call, so this may not be all."
    assert saved.warning in exported.stderr
    with pytest.raises(BadInput, match="db:2 is from a run that lost calls"):
        compared()
