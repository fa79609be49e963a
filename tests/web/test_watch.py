"""The Watch page's endpoints, called as plain functions."""

import json
import re
import shutil
import threading
from importlib.resources import files
from pathlib import Path

import pytest

from a2atap.server.config import LOOPBACK, ListenAddress, WebConfig
from a2atap.store import migrations
from a2atap.store.read.recording import Recording
from a2atap.store.runs import delete_runs
from a2atap.util.errors import BadInput
from a2atap.viewmodel.overview.row_index import LIST_SOURCES, RowIndex
from a2atap.viewmodel.serialize import to_json
from a2atap.web import background
from a2atap.web.api import watch
from a2atap.web.context import WebContext
from support.captured.whole_agent import record_whole_agent
from support.recordings import DB, record, recording
from support.traffic import CUT, card, error, fetch_card, poll, send, stream, task
from support.waiting import wait_for


@pytest.fixture
def context():
    made = WebContext(WebConfig(DB, ListenAddress(LOOPBACK, 0)))
    yield made
    made.file.close()


def settled(endpoint, context, asked):
    """Asks until nothing better is to come, as the page does."""
    answers = []

    def is_current():
        answers.append(json.loads(to_json(endpoint(context, asked))))
        return not answers[-1]["is_behind"]

    wait_for(is_current, "the whole answer")
    return answers[-1]


def ids(context, view="tree", run=1, **more):
    return [row["id"] for row in settled(watch.rows, context, watch.OfSlice(run=run, view=view, **more))["rows"]]


def test_the_tree_is_sliced_in_depth_first_order(context):
    record_whole_agent()
    found = settled(watch.rows, context, watch.OfSlice(run=1, view="tree", first=2, count=4))
    assert found["total"] == 6
    assert [(row["id"], row["depth"]) for row in found["rows"]] == [("m2", 1), ("t1", 1), ("t2", 1), ("m3", 0)]
    [parent] = settled(watch.rows, context, watch.OfSlice(run=1, view="tree", first=1, count=1))["rows"]
    assert found["rows"][0]["root_at"] == parent["at"] < found["rows"][0]["at"]


@pytest.mark.parametrize("limit", [1, 2, 3])
def test_an_index_that_is_read_in_batches_is_the_same_as_one_that_is_read_at_once(limit):
    record_whole_agent()
    whole, batched = RowIndex(), RowIndex()
    with Recording.open(DB) as opened:
        assert whole.catch_up(opened, LIST_SOURCES["tree"])
        batches = 1
        while not batched.catch_up(opened, LIST_SOURCES["tree"], limit):
            batches += 1
    assert batches > 1
    assert [(key, batched.depth(key)) for key in batched.keys] == [(key, whole.depth(key)) for key in whole.keys]


@pytest.mark.parametrize(
    "text, expected", [("REAM", ["d1", "m2"]), ('tool == "rate"', ["t1"]), ("error exists", ["t2", "m3"]), ("[", [])]
)
def test_a_filter_is_plain_text_or_a_condition(context, text, expected):
    record_whole_agent()
    assert ids(context, q=text) == expected


def test_a_filters_error_has_its_position(context):
    record(send(task("COMPLETED")))
    found = watch.filter_error(context, watch.OfFilter(run=1, view="tree", q='text == "é" and stat == 1'))
    assert (found.position, "no field stat" in found.message) == (16, True)


def test_a_filter_cannot_read_the_servers_environment(context, monkeypatch):
    monkeypatch.setenv("PRIVATE", "book")
    record(send(task("COMPLETED"), "book"))
    found = watch.filter_error(context, watch.OfFilter(run=1, view="tree", q='text == env("PRIVATE")'))
    assert "environment variable" in found.message
    with pytest.raises(BadInput, match="environment variable"):
        ids(context, q='text == env("PRIVATE")')
    with pytest.raises(BadInput, match="environment variable"):
        settled(watch.findings, context, watch.OfFindings(run=1, q='message == env("PRIVATE")'))


def test_the_examples_in_the_filters_placeholder_are_valid(context):
    record(send(task("COMPLETED")))
    script = (files("a2atap.web") / "static/watch/views.js").read_text()
    examples = re.findall(r"name: '(\w+)'[^{}]*example: '(.*)'", script)
    assert len(examples) == 4
    for view, example in examples:
        assert watch.filter_error(context, watch.OfFilter(run=1, view=view, q=example)) is None


@pytest.mark.parametrize(
    "view, row, expected",
    [
        ("tree", "d2", ("d2", 1)),
        ("tree", "c3", ("d2", 1)),
        ("tree", "second", ("d2", 1)),
        ("calls", "d2", ("c2", 1)),
        ("calls", "e3", ("c3", 2)),
        ("tasks", "c3", ("task:second", 1)),
        ("tree", "c4", None),
    ],
)
def test_a_list_finds_a_row_or_the_one_that_it_belongs_to(context, view, row, expected):
    first, second = task("COMPLETED", id="first"), task("WORKING", id="second")
    record(send(first), send(second), poll(second), fetch_card(card()))
    found = watch.position(context, watch.OfPosition(run=1, view=view, row=row)).value
    assert (found and (found.id, found.index)) == expected


def test_each_failure_is_counted_once(context):
    record(send(task("COMPLETED")), send(error(-32603)), fetch_card(b"", status=500), send(task("FAILED", id="t2")))
    summary = settled(watch.summary, context, watch.OfRun(run=1))
    assert (summary["counts"], summary["totals"]["failures"]) == (["4 calls", "3 delegations"], ["d2", "c3", "d3"])


def test_the_summary_has_tokens_and_failed_captured_calls(context):
    record_whole_agent()
    totals = settled(watch.summary, context, watch.OfRun(run=1))["totals"]
    assert totals == {"tokens": "tokens 1,240 in, 37 out", "failures": ["t2", "m3"]}


def test_findings_lead_with_what_broke_and_can_be_filtered(context):
    record(fetch_card(card(skills=None)), stream([{"task": task("WORKING")}, CUT]))
    found = settled(watch.findings, context, watch.OfFindings(run=1))["value"]
    assert found["findings"][0]["calls"] == "c2" and found["routine"]
    found = settled(watch.findings, context, watch.OfFindings(run=1, q="card/required"))["value"]
    assert ([each["rule"] for each in found["findings"]], found["routine"]) == (["card/required"], [])


def test_the_poll_notices_each_change_and_otherwise_says_nothing(context):
    version = ""

    def runs():
        nonlocal version
        if found := watch.changes(context, watch.Since(version=version)):
            version = found.version
            return [(run.number, run.status) for run in found.runs]
        return None

    assert (runs(), runs()) == ([], None)
    with recording() as session:
        wait_for(lambda: runs() == [(1, "recording")], "the run")
        session.play(send(task("COMPLETED")))
        wait_for(lambda: ids(context) == ["d1"] and ids(context, q="hi") == ["d1"], "the call")
    assert runs() == [(1, "finished")]
    wait_for(lambda: runs() is None, "a quiet poll")


def test_a_new_run_does_not_get_the_rows_of_a_deleted_one(context):
    record(send(task("COMPLETED")), send(task("COMPLETED", id="t2")))
    assert ids(context) == ids(context, q="hi") == ["d1", "d2"]
    delete_runs(DB, [1])
    with pytest.raises(BadInput, match="has no run 1"):
        ids(context)
    record(send(task("COMPLETED")))
    assert ids(context) == ids(context, q="hi") == ["d1"]


def test_a_run_that_has_ended_is_read_once_while_another_is_recorded(context):
    record(send(task("COMPLETED")))
    reads = []

    def is_current():
        with context.recording(1) as opened:
            passes = context.state(background.BackgroundPasses)
            return not passes.progress(opened, "reads", lambda each: [reads.append(each)]).is_behind

    wait_for(is_current, "the pass")
    record(send(task("COMPLETED")))
    assert (is_current(), len(reads)) == (True, 1)


def test_an_older_format_is_migrated_once(context, monkeypatch):
    shutil.copy(Path(__file__).parents[1] / "fixtures/format-1.db", DB)
    before, migrated, migrate = DB.read_bytes(), [], migrations.migrate
    monkeypatch.setattr(migrations, "migrate", lambda db: migrated.append(migrate(db)))
    assert ids(context) == ids(context) != []
    assert (len(migrated), DB.read_bytes()) == (1, before)


def test_a_slow_pass_holds_up_no_request_and_is_given_up_when_nobody_asks(context, monkeypatch):
    record(send(task("COMPLETED")))
    has_ended = threading.Event()

    def endless(opened):
        yield "partial"
        try:
            while True:
                opened.numbers(LIST_SOURCES["tree"][0])
        finally:
            has_ended.set()

    with context.recording(1) as opened:
        passes = context.state(background.BackgroundPasses)
        wait_for(lambda: passes.progress(opened, "endless", endless).value == "partial", "a partial result")
        assert passes.progress(opened, "endless", endless).is_working
    assert ids(context) == ["d1"]
    monkeypatch.setattr(background, "_ABANDONED_SECONDS", 0)
    assert has_ended.wait(20)
