"""A running tap lints after each commit, and only while its traffic is slow enough to follow."""

from pathlib import Path

import pytest
from lint.cases import CASES
from lint.cases.steps import FINISH

from a2atap.analysis.batch import play
from a2atap.analysis.tracker import Tracker
from a2atap.lint.live import LiveLinter
from a2atap.model.findings import PolicyDecision
from a2atap.model.traffic import Frame
from a2atap.ui.terminal.live.findings import BURST_STEPS, MAX_UNLINTED_BYTES, STEPS_PER_TICK
from a2atap.ui.terminal.live.log import LiveLog
from support.linting import exchanges, findings
from support.traffic import chunk, poll, send, stream, task


def commit_of(*steps):
    tracker = Tracker(recall=lambda peer, task_id: None)
    for number, call in play(tracker, exchanges(steps)):
        call.id = number
    return tracker.changes


def cut_short(task_id="t1"):
    return stream([{"task": task("WORKING", id=task_id)}])


def long_stream(chunks):
    return stream([{"task": task("WORKING")}, chunk("Paper "), *[chunk("ink ", append=True)] * chunks, FINISH])


def test_live_lint_finds_what_lint_finds_in_the_recording():
    for rule, (steps, _, _) in CASES.items():
        linter = LiveLinter(pytest.fail)
        assert linter.follow(commit_of(*steps).steps) + linter.finish() == findings(*steps), rule


@pytest.mark.parametrize("states", [("COMPLETED", "WORKING"), ("WORKING", "WORKING"), ("INPUT_REQUIRED", "COMPLETED")])
def test_a_task_whose_id_turns_out_to_be_a_secret_stays_the_same_task(states):
    secret, placeholder = "Zx81kQ7vB2nM5pL0", "[redacted:0123456789ab]"
    first, later = send(task(states[0], "done", id=secret)), poll(task(states[1], "done", id=placeholder))
    tracker, linter, found = Tracker(recall=lambda peer, task_id: None), LiveLinter(pytest.fail), []
    list(play(tracker, exchanges([first])))
    found += linter.follow(tracker.changes.steps)
    tracker.saved()
    tracker.rename({secret: placeholder})
    assert tracker.changes
    list(play(tracker, list(exchanges([first, later]))[1:]))
    found += (after := linter.follow(tracker.changes.steps) + linter.finish())
    stored = findings(send(task(states[0], "done", id=placeholder)), later)
    assert [each.rule for each in found] == [each.rule for each in stored] and secret not in str(after)


def test_lint_waits_until_the_recorder_is_idle(capsys):
    log = LiveLog(Path("a2atap.db"))
    log.saved(commit_of(cut_short()))
    assert "stream/early-end" not in capsys.readouterr().err
    log.idle()
    assert "error stream/early-end" in capsys.readouterr().err


def test_large_bodies_do_not_wait_in_memory_for_an_idle_moment(capsys):
    log, changes = LiveLog(Path("a2atap.db")), commit_of(cut_short())
    changes.decoded_frames[0].frame = Frame(0, bytes(MAX_UNLINTED_BYTES + 1))
    log.saved(changes)
    assert "error stream/early-end" in capsys.readouterr().err


def test_steady_traffic_is_linted_however_long_it_lasts(capsys):
    log = LiveLog(Path("a2atap.db"))
    for _ in range(3):
        log.saved(changes := commit_of(long_stream(BURST_STEPS // 2)))
        for _ in range(len(changes.steps) // STEPS_PER_TICK):
            log.idle()
    log.saved(commit_of(cut_short("t2")))
    log.summary(1, 0)
    printed = capsys.readouterr().err
    assert "error stream/early-end" in printed and "It has" in printed and "too fast" not in printed


def test_a_tap_that_stops_linting_says_so_once_and_gives_no_count(capsys):
    log = LiveLog(Path("a2atap.db"))
    for step in (cut_short("t0"), long_stream(BURST_STEPS), cut_short("t2")):
        log.saved(commit_of(step))
    log.summary(1, 0)
    printed = capsys.readouterr().err
    assert printed.count("too fast to lint") == printed.count("stream/early-end") == 1
    assert "Only its start was linted. `a2atap lint` checks all of it" in printed and "It has" not in printed


def test_a_policys_denial_is_shown_however_fast_the_traffic_is(capsys):
    log, changes = LiveLog(Path("a2atap.db")), commit_of(long_stream(BURST_STEPS))
    changes.policy_decisions.append((changes.ended[0], PolicyDecision("input", "deny", "no-paper", "", False)))
    log.saved(changes)
    assert "error policy/deny" in capsys.readouterr().err
