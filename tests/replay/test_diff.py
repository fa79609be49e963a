import json

import pytest

from a2atap.cassette.reader import read_cassette
from a2atap.replay.diff import compare
from support.cli import a2atap
from support.replaying import cassette_of, timed
from support.traffic import card, error, fetch_card, lifecycle, message, poll, send, stream, task, update

FLIGHT = stream(lifecycle("TP ", "1351"), "fly to Lisbon")
ROOM = [
    send(task("INPUT_REQUIRED", id="t2", says="nights?"), "a room"),
    send(task("COMPLETED", id="t2"), message("3", taskId="t2")),
]
BASE = [fetch_card(card("http://a:1/")), FLIGHT, *ROOM]


def drift_to(*steps, **options):
    old, new = (read_cassette(cassette_of(*each, path=path)) for path, each in (("a.jsonl", BASE), ("b.jsonl", steps)))
    return [(each.change, *(one.path for one in each.differences)) for each in compare(old, new, **options).drifts]


def test_ids_order_chunks_polls_and_ports_are_no_drift():
    polled = [send(task("SUBMITTED", id="x"), "fly to Lisbon"), *[poll(task("WORKING", id="x", says="busy"))] * 3]
    cards = [fetch_card(card("http://b:2/"))] * 2
    assert drift_to(*ROOM, *cards, *polled, poll(task("COMPLETED", "TP 1351", id="x", second=9))) == []


@pytest.mark.parametrize(
    "steps, found",
    [
        ([stream(lifecycle("TP 1351"), "fly to Oslo"), *ROOM], ("changed", "$.turns[0].prompt[0]")),
        ([stream(lifecycle("TP 9"), "fly to Lisbon"), *ROOM], ("changed", "$.artifacts[0].parts[0]")),
        ([send(task("FAILED", "TP 1351"), "fly to Lisbon"), *ROOM], ("changed", "$.turns[0].state")),
        (
            [FLIGHT, send(task("INPUT_REQUIRED", id="t2", says="beds?"), "a room"), ROOM[1]],
            ("changed", "$.turns[0].answer[0]"),
        ),
        ([FLIGHT, ROOM[0]], ("changed", "$.turns[1]")),
        (ROOM, ("gone",)),
        ([send(error(-32603), "fly to Lisbon"), FLIGHT, *ROOM], ("added",)),
        ([FLIGHT, *ROOM, fetch_card(card(version="2"))], ("added",)),
    ],
)
def test_drift(steps, found):
    assert drift_to(BASE[0], *steps) == [found]


def test_a_changed_card_and_what_is_ignored():
    assert drift_to(fetch_card(card("http://a:1/", version="2")), *BASE[1:]) == [("changed", "$.version")]
    stamped = [BASE[0], stream(lifecycle("TP 1351"), message("fly to Lisbon", metadata={"at": 1})), *ROOM]
    assert drift_to(*stamped) == [("changed", "$.turns[0].metadata.at")]
    assert drift_to(*stamped, ignore=["$.message.metadata.at"]) == drift_to(*stamped, ignore=["$..at"]) == []


def test_the_command_takes_cassettes_and_recordings():
    drift_to(BASE[0], stream(lifecycle("\x1b[2J"), "fly to Lisbon"), *ROOM)
    assert a2atap("diff", "a.jsonl", "a2atap.db:1").returncode == 0
    done = a2atap("diff", "a.jsonl", "a2atap.db")
    assert done.returncode == 1 and '- "TP 1351"' in done.stdout and "\x1b" not in done.stdout
    [found] = json.loads(a2atap("diff", "a.jsonl", "b.jsonl", "--json").stdout)
    assert found["differences"] == [{"path": "$.artifacts[0].parts[0]", "old": "TP 1351", "new": "\x1b[2J"}]


@pytest.mark.parametrize(
    "old, new",
    [
        (send(b"no", status=401), send(b"no", status=503)),
        (send(error(-32603, "disk")), send(error(-32603, "quota"))),
        (send(task("COMPLETED"), path="/staging"), send(task("COMPLETED"), path="/prod")),
        (send(task("COMPLETED", metadata={"price": 1})), send(task("COMPLETED", metadata={"price": 9}))),
        (
            send(task("COMPLETED", history=[message("yes", "AGENT")])),
            send(task("COMPLETED", history=[message("no", "AGENT")])),
        ),
        (stream(lifecycle()), stream([*lifecycle()[:2], update("AUTH_REQUIRED"), update("COMPLETED")])),
        (fetch_card(card(security=[{"bearer": []}])), fetch_card(card(security=[{"apiKey": []}]))),
    ],
)
def test_less_obvious_drift(old, new):
    assert len(compare(*(read_cassette(cassette_of(step)) for step in (old, new))).drifts) == 1


def test_a_mask_leaves_its_stretch_out():
    old, new = (timed(send(task("COMPLETED", f"on {day}"), f"fly {day}")) for day in ("2026-05-11", "2026-05-12"))
    assert compare(old, new).drifts and not compare(old, new, masks=["date"]).drifts
