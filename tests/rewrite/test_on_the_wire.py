"""Rewrites through a real tap. The choice of rule is tested without one, in test_decisions.py."""

import contextlib
import gzip
import http.client
import json
import ssl
import threading
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import trustme

from support.cli import Tap, a2atap, forward
from support.recordings import on_disk, rows
from support.replaying import gist
from support.sockets.scripted import begin, call, scripted
from support.traffic import JSON, Step, bearer, lifecycle, message, poll, result, send, stream, task
from support.waiting import free_port, wait_for

DONE = send(task("COMPLETED", "real"))
BLOCKING = """
import pathlib, threading
def block(call, event):
    pathlib.Path(call["request"]["message"]["messageId"] + ".blocked").touch()
    threading.Event().wait()
"""


def flags_for(rules):
    """Returns `--rewrite` flags for a dict of rules. Each rule fires on the message whose text is its key."""
    return [word for text, rule in rules.items() for word in ("--rewrite", f'{rule} when text == "{text}"')]


def saying(text, reply="real", **more):
    return send(task("COMPLETED", reply, id=text), text, **more)


def answer(tap, step):
    reply = json.loads(call(tap.url, step))
    return reply.get("error", {}).get("code") or gist(reply["result"].get("task", reply["result"]))


def ended_calls(text, *fields):
    def found():
        calls = [row for row in rows("calls") if text in (row["text"], row["task_id"])]
        return (
            [tuple(row[field] for field in fields) for row in calls] if calls and calls[-1]["ended"] != "open" else None
        )

    return wait_for(found, "the calls to be saved")


@pytest.fixture(scope="module")
def _shared(tmp_path_factory):
    rules = {"fail": "state=failed", "fake": "text=fake", "cut": "cut=2", "lose": "drop forward=true"}
    rules |= {"inject": "hostile=injection", "link": "hostile=bad-link", "ask": "state=input-required"}
    folder = tmp_path_factory.mktemp("tap")
    with contextlib.ExitStack() as stack:
        peer = stack.enter_context(scripted())
        with contextlib.chdir(folder):
            tap = stack.enter_context(Tap("record", *forward(peer=peer.url), *flags_for(rules)))
        yield folder, peer, tap


@pytest.fixture
def rewriting(_shared, _in_an_empty_folder, monkeypatch):
    """rewriting(*steps) gives the peer, with those replies ready, and its tap."""
    folder, peer, tap = _shared
    monkeypatch.chdir(folder)

    def prepare(*steps):
        peer.pending, peer.received = list(steps), []
        return peer, tap

    return prepare


def test_the_recording_has_what_the_client_got_and_names_the_rule(rewriting):
    peer, tap = rewriting(step := saying("fail"))
    assert [answer(tap, each) for each in (step, poll({"id": "fail"}))] == ["failed"] * 2 and len(peer.received) == 1
    assert set(ended_calls("fail", "rewritten")) == {('state=failed when text == "fail"',)}
    assert dict(rows("tasks", "id", "states"))["fail"] == ["failed"]


def test_the_original_is_kept_redacted_and_the_peer_gets_the_request_as_it_was(rewriting):
    zipped = gzip.compress(result({"task": task("COMPLETED", "real key-12345")}))
    headers = JSON | {"Content-Encoding": "gzip"}
    step = send(zipped, "fake", path="/a%2fb?x=1", headers=bearer("key-12345"), reply_headers=headers)
    peer, tap = rewriting(step, step)
    assert answer(tap, step) == "completed fake"
    call(peer.url, step)
    through, direct = ((path, sorted(headers.items()), body) for path, headers, body in peer.received)
    [(call_id,)] = ended_calls("fake", "id")
    assert through == direct and b"key-12345" not in on_disk()
    delivered, original = a2atap("show", call_id).stdout.split("as the peer sent it")
    assert "fake" in delivered and "real [redacted:" in original


def test_a_lost_reply_reaches_the_peer_and_a_cut_is_a_broken_connection(rewriting):
    peer, tap = rewriting(lost := saying("lose"), streamed := stream(lifecycle("a", id="cut"), "cut"))
    with pytest.raises(http.client.RemoteDisconnected):
        call(tap.url, lost)
    with pytest.raises(http.client.IncompleteRead) as broken:
        call(tap.url, streamed)
    assert len(peer.received) == 2 and broken.value.partial == b"".join(streamed.chunks[:2])
    assert ended_calls("lose", "ended") == ended_calls("cut", "ended") == [("peer-closed",)]


def test_the_peers_stream_is_read_to_its_end_after_a_forced_question(rewriting):
    first, *rest = lifecycle("re", "al", id="ask")
    peer, tap = rewriting(held := stream([first, go_on := threading.Event(), *rest], "ask"))
    assert b"INPUT_REQUIRED" in call(tap.url, held)
    go_on.set()
    assert answer(tap, send(b"", message("blue", taskId="ask"))) == "completed real" and len(peer.received) == 1


def test_a_marker_passed_on_and_a_fetched_trap_are_noted(rewriting):
    peer, tap = rewriting(injected := saying("inject"), DONE, linked := saying("link"))
    call(tap.url, send(b"", answer(tap, injected)))
    link = json.loads(call(tap.url, linked))["result"]["task"]["artifacts"][0]["parts"][-1]["url"]
    assert begin(link, Step(None, [], path=urlsplit(link).path)).status == 200
    assert len(peer.received) == 3 and "marker was passed on to peer" in tap.log and "link was fetched" in tap.log


def test_held_calls_hold_up_neither_others_nor_the_exit_and_useless_rules_are_named():
    Path("mine.py").write_text(BLOCKING)
    rules = {"stall": "stall=1", "block": "custom=mine.py:block", "busy": "http=429"}
    rules |= {"never": "hang chance=0.5", "hi": "quirk=crlf"}
    held, blocked = stream(lifecycle(), "stall"), [stream(lifecycle(), "block") for _ in range(40)]
    with (
        scripted(*[held] * 12, *blocked, DONE) as peer,
        contextlib.ExitStack() as connections,
        Tap("record", *forward(peer=peer.url), *flags_for(rules), "--seed", 7) as tap,
    ):
        responses = [begin(tap.url, held) for _ in range(12)]
        for step in blocked:
            connection = http.client.HTTPConnection(urlsplit(tap.url).netloc)
            connections.callback(connection.close)
            connection.request("POST", "/", step.request_bytes, step.request_headers)
        wait_for(lambda: len(list(Path().glob("*.blocked"))) == len(blocked), "every function to block")
        assert all(response.readline() for response in responses) and answer(tap, DONE) == "completed real"
        assert begin(tap.url, saying("busy")).getheader("Retry-After") == "1"
    assert rows("calls", "ended") == ["interrupted"] * 52 + ["ok"] * 2 and tap.code == 0
    assert tap.log.count("never fired") == 1 and "never fired: hang" in tap.log and "--seed 7" in tap.log
    assert "changed nothing: quirk=crlf" in tap.log and "changed nothing: stall" not in tap.log


def test_rewrites_reach_an_https_peer_and_report_a_dead_one():
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.cert_pem.write_to_path("ca.pem")
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with scripted(DONE, tls=context) as peer:
        peers = forward(peer=peer.url, dead=f"http://127.0.0.1:{free_port()}")
        with Tap("record", *peers, "--rewrite", "text=x", "--upstream-ca", "ca.pem") as tap:
            assert answer(tap, DONE) == "completed x" and begin(tap.urls["dead"], DONE).status == 502
        assert rows("calls", "ended") == ["ok", "unreachable"]
        with Tap("record", *peers, "--rewrite", "text=x") as tap:
            assert begin(tap.url, DONE).status == 502
    assert "--upstream-ca" in tap.log
