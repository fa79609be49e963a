"""When the recording can't be written, traffic still flows, and no check passes on the incomplete recording."""

import contextlib
import sqlite3
import sys
from pathlib import Path

import pytest

from support.cli import Tap, a2atap, forward
from support.recordings import DB, rows
from support.sockets.scripted import call, scripted
from support.traffic import bearer, lifecycle, send, stream, task
from support.waiting import wait_for

BULKY = [send(task("COMPLETED", "x" * 50_000)), stream(lifecycle("x" * 50_000))] * 10

needs_a_limit = pytest.mark.skipif(sys.platform != "linux", reason="sets another process's limit")


def leave_room(tap, size):
    import resource

    resource.prlimit(tap.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def refusals():
    verdicts = [a2atap("assert", 'no call where error == "InternalError"'), a2atap("lint")]
    return [(verdict.returncode, verdict.stdout + verdict.stderr) for verdict in verdicts]


def test_a_run_that_lacks_calls_passes_no_check_even_while_it_goes_on():
    with scripted(*BULKY) as peer, Tap("record", *forward(peer=peer.url)) as tap:
        call(tap.url, BULKY[0])
        with contextlib.closing(sqlite3.connect(DB, isolation_level=None)) as holder:
            holder.execute("BEGIN IMMEDIATE")
            assert [call(tap.url, step) for step in BULKY[1:4]] == [step.reply_bytes for step in BULKY[1:4]]
            wait_for(lambda: "database is locked" in tap.log, "the warning")
            assert all(code == 1 for code, _ in refusals())
            wait_for(lambda: all("lost 3 calls" in words for _, words in refusals()), "the count of lost calls")
        wait_for(lambda: len(rows("calls")) == 4, "the retry")
        assert a2atap("assert", "exactly 4 calls").returncode == 0
    assert tap.code == 0


def test_a_run_that_cannot_be_marked_as_ended_exits_3():
    with scripted(*BULKY) as peer, contextlib.ExitStack() as later, Tap("record", *forward(peer=peer.url)) as tap:
        call(tap.url, BULKY[0])
        later.enter_context(contextlib.closing(sqlite3.connect(DB, isolation_level=None))).execute("BEGIN IMMEDIATE")
    assert tap.code == 3 and "cannot finish the run" in tap.log


@needs_a_limit
def test_a_full_disk_costs_the_recording_and_not_the_traffic():
    with scripted(*BULKY) as peer, Tap("record", *forward(peer=peer.url), "--cassette", "c.jsonl") as tap:
        leave_room(tap, 600_000)
        assert [call(tap.url, step) for step in BULKY] == [step.reply_bytes for step in BULKY]
        wait_for(lambda: "cannot write to a2atap.db" in tap.log, "the warning")
    lost = len(BULKY) - rows("calls", "ended").count("ok")
    assert tap.code == 3 and 1 < lost < len(BULKY) and f"{lost} calls passed but could not be stored" in tap.log
    assert all(code == 1 and f"lost {lost} calls" in words for code, words in refusals())
    assert not Path("c.jsonl").exists() and "may still be in a2atap.db" in tap.log
    for words in (("query", "tasks"), ("export", "--format", "cassette", "-o", "c.jsonl")):
        assert f"lost {lost} calls, so this may not be all" in a2atap(*words).stderr
    assert a2atap("assert", "some call", "--cassette", "c.jsonl").returncode == 1
    with Tap("replay", "c.jsonl", "--strict", "--db", "replay.db") as tap:
        for step in BULKY[:-lost]:
            call(tap.url, step)
    assert tap.code == 1 and "nobody can tell which were never made" in tap.log


def test_a_recording_that_is_removed_in_mid_run_is_a_loss():
    with scripted(*BULKY) as peer, Tap("record", *forward(peer=peer.url)) as tap:
        call(tap.url, BULKY[0])
        DB.unlink()
    assert tap.code == 3 and "was removed or replaced" in tap.log


def test_a_reader_that_keeps_a_late_secret_on_the_disk_is_warned_of():
    steps = send(task("COMPLETED"), "it is till-7731-code"), send(task("COMPLETED"), headers=bearer("till-7731-code"))
    with scripted(*steps) as peer, contextlib.ExitStack() as later, Tap("record", *forward(peer=peer.url)) as tap:
        call(tap.url, steps[0])
        reader = later.enter_context(contextlib.closing(sqlite3.connect(DB, isolation_level=None)))
        reader.execute("BEGIN").execute("SELECT * FROM calls").fetchall()
        call(tap.url, steps[1])
    assert "until its readers have closed it" in tap.log


@needs_a_limit
def test_nothing_is_lost_if_room_is_made_in_time():
    with scripted(*BULKY) as peer, Tap("record", *forward(peer=peer.url)) as tap:
        leave_room(tap, 600_000)
        for step in BULKY:
            call(tap.url, step)
        wait_for(lambda: "cannot write to" in tap.log, "the warning")
        leave_room(tap, 2**30)
    assert tap.code == 0 and rows("calls", "ended") == ["ok"] * len(BULKY)
    assert len(rows("events")) == 10 + 10 * 4
