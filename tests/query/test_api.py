"""When the Python API reads its file, and using it from several threads."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from a2atap import open_cassette, open_recording
from a2atap.store.read import cassettes
from support.cli import a2atap
from support.recordings import record, recording
from support.traffic import send, task
from support.waiting import wait_for

STEP = send(task("COMPLETED", "Lisbon"))
CASSETTE = Path("c.jsonl")


def record_cassette():
    record(STEP)
    a2atap("export", "--format", "cassette", "-o", str(CASSETTE))


def test_a_cassette_is_read_and_analysed_once(monkeypatch):
    record_cassette()
    traffic = open_cassette(CASSETTE)
    CASSETTE.unlink()
    monkeypatch.setattr(cassettes, "analyse", lambda _: pytest.fail("analysed again"))
    assert [row["text"] for row in traffic.query("tasks")] == ["Lisbon"]
    traffic.expect('exactly 1 delegation where reply == "Lisbon"')


@pytest.mark.parametrize("open_traffic", [lambda: open_cassette(CASSETTE), open_recording], ids=["cassette", "db"])
def test_threads_can_share_one_traffic_object(open_traffic):
    record_cassette()
    traffic = open_traffic()
    words = ["Lis", "Porto"] * 30
    with ThreadPoolExecutor(4) as pool:
        counts = pool.map(
            lambda word: len(traffic.query(f'tasks where $.artifacts[0].parts[*].text contains "{word}"')), words
        )
        assert list(counts) == [1, 0] * 30


def test_a_live_recording_shows_calls_made_after_it_was_opened():
    with recording() as session:
        traffic = open_recording()
        assert traffic.query("calls") == []
        session.play(STEP)
        wait_for(lambda: traffic.query("calls"), "the call to be stored")
