"""`lint`, `show` and the TUI lead with what broke, and keep routine notes out of its way."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from a2atap.lint.catalogue import RULES
from a2atap.model.traffic import EndReason
from a2atap.query.sources import FINDINGS
from a2atap.store.read.recording import Recording
from a2atap.ui.tui.state import ViewState
from a2atap.viewmodel.status.priorities import rows_by_priority
from support.cli import Tap, a2atap
from support.recordings import DB, record, recording
from support.sockets.network import ask, through
from support.sockets.scripted import scripted
from support.traffic import CUT, card, error, fetch_card, poll, send, stream, task
from support.waiting import wait_for


def execute(*statements):
    with closing(sqlite3.connect(DB)) as db, db:
        for statement in statements:
            db.execute(statement)


def hang(ending, *steps, seconds=30):
    """Record a stream that ends `seconds` after its only event."""
    step = stream([{"task": task("WORKING")}])
    with recording() as session:
        call = session.ask(step)
        call.data(step.chunks[0])
        call.end(ending)
        session.play(*steps)
    execute(f"UPDATE calls SET ended_at = (SELECT min(at) FROM events) + {seconds} WHERE id = 1")


def tui_line():
    with Recording.open(DB) as opened:
        state = ViewState(opened, {})
        state.catch_up()
        return state.draw(0, 1, 120)[1].plain


def test_only_notes_are_routine():
    routine = [rule for rule in RULES.values() if rule.is_routine]
    assert routine and all(rule.severity == "note" and not rule.loses_answer for rule in routine)


def test_routine_notes_share_a_line_until_they_are_asked_for():
    with recording("h:1") as session:
        session.play(fetch_card(card("https://h/", name="Shop")), send(task("COMPLETED", "ok")), peer="h:1")
    *_, folded = (quiet := a2atap("lint").stdout).splitlines()
    assert folded.startswith("--all shows 3 routine notes (") and "security/unsigned" in folded
    assert "has no signature" not in quiet
    assert "security/unsigned  Shop  c1" in a2atap("lint", "--all").stdout
    assert ("security/unsigned", "h:1") in [(x["rule"], x["peer"]) for x in json.loads(a2atap("lint", "--json").stdout)]


def test_a_finding_on_a_failed_call_comes_before_an_error_elsewhere():
    record(fetch_card(card(skills=None)), stream([{"task": task("WORKING")}, CUT]))
    broke, others = a2atap("lint").stdout.split("Other findings")
    assert "  c2" in broke and "card/required" in others and "  c1" not in broke
    with Recording.open(DB) as opened:
        ordered = rows_by_priority(opened, opened.rows(FINDINGS))
        assert ordered[0]["call"] == "c2" and RULES[ordered[-1]["rule"]].is_routine


@pytest.mark.parametrize(
    "ending, words",
    [
        (EndReason.CLIENT_CLOSED, "until the client gave up"),
        (EndReason.INTERRUPTED, "until the run ended"),
        (EndReason.PEER_CLOSED, "and then closed the connection"),
    ],
)
def test_a_hung_delegation_says_how_long_the_peer_was_silent(ending, words):
    hang(ending)
    for shown in a2atap("show").stdout, a2atap("show", "d1").stdout:
        assert f"the peer was silent for 30.00s, {words}" in shown
    assert "silent 30.00s" in tui_line()


def test_a_cancel_does_not_hide_the_silence_before_it():
    hang(EndReason.CLIENT_CLOSED, poll(task("CANCELED"), "CancelTask"))
    assert "silent for 30.00s" in a2atap("show").stdout


def test_a_client_that_leaves_at_once_did_not_hang():
    hang(EndReason.CLIENT_CLOSED, seconds=0.01)
    assert "silent" not in a2atap("show").stdout


def test_a_call_that_is_still_open_is_silent_so_far():
    with recording() as session:
        call = session.ask(stream([]))
        wait_for(lambda: "and the call is still open" in a2atap("show").stdout, "the silence")
        call.end(EndReason.OK)


def test_polls_that_bring_no_news_are_a_hang():
    record(send(task("WORKING")), poll(task("WORKING")), poll(task("WORKING")))
    assert "polling" not in a2atap("show").stdout
    execute("UPDATE calls SET at = (SELECT min(at) FROM events) + 30, ended_at = ended_at + 30 WHERE id = 3")
    assert "the last 30.00s of polling brought no new state or text" in a2atap("show").stdout


def test_show_quotes_the_peer_on_a_failure():
    record(send(error(-32603, "the disk is full")), send(task("FAILED", "half", id="t2", says="no quota")))
    shown = a2atap("show").stdout
    assert 'the peer said "the disk is full"' in shown and 'the peer said "no quota"' in shown
    assert "`a2atap lint`" in shown


@pytest.mark.parametrize("step, points_to_lint", [(send(error(-32603)), True), (send(task("COMPLETED", "ok")), False)])
def test_the_recorders_summary_points_to_lint_after_a_failed_call(step, points_to_lint):
    with scripted(step) as peer, Tap("record") as tap, through(tap) as client:
        ask(client, peer.url, step)
    assert ("`a2atap lint`" in tap.log) == points_to_lint


def test_card_folds_routine_notes_unless_they_are_asked_for():
    Path("card.json").write_text(json.dumps(card("https://h/")))
    flags = (), ("--all",), ("--only", "security")
    assert ["has no signature" in a2atap("card", "card.json", *each).stdout for each in flags] == [False, True, True]
