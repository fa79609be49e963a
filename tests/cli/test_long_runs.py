"""`show` summarises a long run, and cuts its tree into pages."""

import json
import re
from collections import Counter

import pytest

from a2atap.query.sources import CALLS, DELEGATIONS
from a2atap.store.read.recording import Recording
from a2atap.viewmodel.overview import pages
from a2atap.viewmodel.overview.peer_outcomes import peer_outcomes
from a2atap.viewmodel.overview.runs import outline
from a2atap.viewmodel.status.outcomes import call_outcome, delegation_outcomes
from support.cli import a2atap
from support.recordings import record
from support.traffic import Step, card, error, fetch_card, message, poll, result, rpc, send, task


@pytest.fixture(scope="module")
def long_run(tmp_path_factory):
    db = tmp_path_factory.mktemp("long") / "a.db"
    done = [send(task("COMPLETED", "ok", id=f"t{n}")) for n in range(150)]
    failed = [send(task("FAILED", id=f"f{n}", says="no seats")) for n in range(6)]
    record(send(task("COMPLETED", "short")), db=db)
    record(*done, *failed, *[poll(task("COMPLETED", "ok", id="t149"))] * 845, db=db)
    return db


def delegations_in(text):
    return re.findall(r"── (d\d+)", text)


def test_a_long_run_gets_a_summary_its_failures_and_a_first_page(long_run):
    text = a2atap("show", "--db", long_run).stdout
    assert re.search(r"156 delegations .* 150 completed, 6 failed\n.*1,001 calls .* 1,001 ok\n", text)
    assert "6 delegations  failed  d152, d153, d154, d155, d156, …\n" in text
    assert re.search(r"d152: the peer answered .no seats", text)
    assert len(delegations_in(text)) == 100
    assert text.endswith("Page 1 of 2. `--page 2` shows the next page, and `--all` shows the whole run.\n")


def test_the_last_page_all_and_json(long_run):
    last = a2atap("show", "--page", 2, "--db", long_run).stdout
    assert delegations_in(last) == [f"d{n}" for n in range(102, 158)]
    assert "What failed" not in last and last.endswith("Page 2 of 2. `--all` shows the whole run.\n")
    assert len(delegations_in(a2atap("show", "--all", "--db", long_run).stdout)) == 156
    assert len(json.loads(a2atap("show", "--json", "--db", long_run).stdout)["delegations"]) == 156


def test_among_several_runs_only_the_long_one_is_paged(long_run):
    text = a2atap("show", "--run", "all", "--db", long_run).stdout
    assert len(delegations_in(text)) == 101 and text.count("Page 1 of") == 2
    assert "`--run 2 --page 2` shows the next page" in text


@pytest.mark.parametrize(
    ("words", "said"), [(["--page", 3], "run 2 has 2 pages"), (["--page", 1, "--json"], "can't be used with")]
)
def test_a_page_that_cannot_be_shown_is_refused(long_run, words, said):
    done = a2atap("show", *words, "--db", long_run)
    assert (done.returncode, done.stdout) == (2, "") and said in done.stderr


@pytest.fixture
def varied(tmp_path):
    def asking(*replies):
        return Step(rpc("SendMessage", {"message": message("hi")}), list(replies))

    record(
        send(task("COMPLETED", "ok", id="a")),
        send(task("WORKING", id="b")),
        send(task("WORKING", id="c")),
        Step(rpc("GetTask", {"id": "c"}), [error(-32603)]),
        send(task("WORKING", id="d")),
        Step(rpc("GetTask", {"id": "d"}), [error(-32603)]),
        poll(task("WORKING", id="d")),
        asking(result({"message": message("hello", "AGENT")})),
        asking(result({})),
        asking(error(-32602)),
        send(b"\xff"),
        send(task("REJECTED", id="e")),
        poll(task("COMPLETED", id="older")),
        fetch_card(card()),
        db=tmp_path / "a.db",
    )
    with Recording.open(tmp_path / "a.db") as opened:
        yield opened


def test_the_summary_counts_the_outcomes_that_each_row_has(varied):
    each_row = delegation_outcomes(varied, list(varied.rows(DELEGATIONS))), map(call_outcome, varied.rows(CALLS))
    for row, outcomes in zip(peer_outcomes(varied).table.rows, each_row, strict=True):
        expected = {f"{count} {outcome.text}" for outcome, count in Counter(outcomes).items()}
        assert len(expected) > 2 and {label.text for label in row[-1]} - {", "} == expected


def test_the_pages_together_have_the_entries_of_the_whole_tree(varied, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_ROWS", 4)
    count = pages.outline_page(varied, 1).pages
    paged = [entry for n in range(1, count + 1) for entry in pages.outline_page(varied, n).outline.entries]
    assert count == 3 and paged == list(outline(varied, varied.runs[0]).entries)
