"""A bad run never replaces a good cassette, and is never announced as a success."""

import json
from pathlib import Path

import pytest

from support.cli import Tap, a2atap, forward
from support.sockets.scripted import call, scripted
from support.traffic import card, fetch_card, send, task

CASSETTE, FAILED = Path("c.jsonl"), Path("c.failed.jsonl")
DONE, FETCH = send(task("COMPLETED")), fetch_card(card())


def sending(text, then):
    script = f'curl -sS -H "Content-Type: application/json" -d "$0" "$A2ATAP_URL_SHOP"; {then}'
    return "--", "sh", "-c", script, json.dumps(send(b"", text).request)


def record(peer, *words):
    return a2atap("record", *forward(shop=peer.url), "--cassette", CASSETTE, *words)


def test_only_a_command_that_succeeds_replaces_a_cassette():
    with scripted(*[DONE] * 5) as peer:
        first = record(peer, *sending("first", "exit 1"))
        assert "may lack calls" in first.stderr and "Wrote" not in first.stderr and not FAILED.exists()
        old = CASSETTE.read_text()
        for text, then, code in (("second", "exit 7", 7), ("third", "kill -9 $$", 137)):
            ran = record(peer, *sending(text, then))
            assert ran.returncode == code and f"code {code}, so c.jsonl was left as it is" in ran.stderr
            assert CASSETTE.read_text() == old and text in FAILED.read_text() and str(FAILED) in ran.stderr
        assert "Wrote the cassette" in record(peer, *sending("fourth", "true")).stderr
        assert "fourth" in CASSETTE.read_text()
        with Tap("record", *forward(shop=peer.url), "--cassette", CASSETTE) as tap:
            call(tap.url, send(b"", "fifth"))
    assert "fifth" in CASSETTE.read_text()


def test_only_a_command_that_succeeds_extends_a_cassette():
    with scripted(*[DONE] * 3) as peer:
        record(peer, *sending("first", "true"))
        old = CASSETTE.read_text()
        failed = a2atap("replay", CASSETTE, "--on-miss", "record", *sending("second", "exit 7"))
        assert CASSETTE.read_text() == old and "Added" not in failed.stderr
        assert "first" in FAILED.read_text() and "second" in FAILED.read_text()
        assert "Added 1 call" in a2atap("replay", CASSETTE, "--on-miss", "record", *sending("second", "true")).stderr


@pytest.mark.parametrize(("steps", "words"), [((), "is empty."), ((FETCH,), "is empty, except for agent cards.")])
def test_an_empty_cassette_is_no_success(steps, words):
    with scripted(*steps) as peer, Tap("record", *forward(shop=peer.url), "--cassette", CASSETTE) as tap:
        for step in steps:
            call(tap.url, step)
    assert words in tap.log and "Wrote" not in tap.log and "shop got no A2A call" in tap.log


def test_a_run_that_only_a_rule_answered_leaves_the_cassette():
    with scripted(DONE) as peer:
        record(peer, *sending("first", "true"))
        ran = record(peer, "--rewrite", "http=503", *sending("second", "true"))
    assert "no call to replay" in ran.stderr and "first" in CASSETTE.read_text()


def test_only_the_peer_that_got_no_call_is_named():
    with scripted(DONE) as peer:
        ran = record(peer, *forward(depot="http://127.0.0.1:1"), *sending("hi", "true"))
    assert ran.returncode == 0 and "depot got no A2A call" in ran.stderr and "shop got no" not in ran.stderr
