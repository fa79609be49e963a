import contextlib
import gzip
import http.client
import json
import re
import ssl
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import trustme

from support.cli import Tap, a2atap, forward
from support.recordings import on_disk, rows
from support.replaying import gist
from support.scripted import begin, call, scripted
from support.traffic import JSON, Step, bearer, lifecycle, message, poll, result, rpc, send, stream, subscribe, task
from support.waiting import free_port

DONE = send(task("COMPLETED", "real"))


@contextlib.contextmanager
def rewriting(rules, *steps):
    flags = [word for rule in ([rules] if isinstance(rules, str) else rules) for word in ("--rewrite", rule)]
    with scripted(*steps) as peer, Tap("record", *forward(peer=peer.url), *flags) as tap:
        yield peer, tap


def answer(tap, step):
    reply = json.loads(call(tap.url, step))
    return reply.get("error", {}).get("code") or gist(reply["result"].get("task", reply["result"]))


def test_a_forced_task_stays_so_however_it_is_asked_about():
    listing = Step(rpc("ListTasks", {}), [result({"tasks": [task("COMPLETED", "real"), task("WORKING", id="t2")]})])
    with rewriting("state=failed", send(task("WORKING")), listing) as (_, tap):
        later = [poll(task("x")), poll(task("x"), "CancelTask")]
        assert [answer(tap, step) for step in (DONE, *later)] == ["failed", "failed", -32002]
        assert call(tap.url, subscribe([])).count(b"TASK_STATE_FAILED") == 2
        assert list(map(gist, json.loads(call(tap.url, listing))["result"]["tasks"])) == ["failed", "working"]
        assert answer(tap, send(b"", message("more", taskId="t1"))) == -32004
    assert rows("tasks", "states") == [["failed"]] and set(rows("calls", "rewritten")) == {"state=failed"}


def test_the_original_is_kept_redacted_and_the_peer_gets_the_request_as_it_was():
    zipped = gzip.compress(result({"task": task("COMPLETED", "real key-12345")}))
    step = send(
        zipped, path="/a%2fb?x=1", headers=bearer("key-12345"), reply_headers=JSON | {"Content-Encoding": "gzip"}
    )
    with rewriting("text=fake", step, step) as (peer, tap):
        assert answer(tap, step) == "completed fake"
        call(peer.url, step)
    through, direct = ((path, sorted(headers.items()), body) for path, headers, body in peer.received)
    assert through == direct and b"key-12345" not in on_disk()
    delivered, original = a2atap("show", "c1").stdout.split("as the peer sent it")
    assert "fake" in delivered and "real [redacted:" in original


def test_the_first_rule_that_matches_acts_and_counts():
    rules = ["error=-32001 after=1 times=1", "error=InvalidParams times=2", 'hang when text == "never"']
    with rewriting(rules, DONE) as (peer, tap):
        assert [answer(tap, DONE) for _ in range(4)] == [-32602, -32001, -32602, "completed real"]
    assert len(peer.received) == 1 and tap.log.count("never fired") == 1 and tap.code == 0


def test_a_seed_repeats_the_dice():
    def throws(*flags):
        with Tap(
            "record", *forward(peer="http://127.0.0.1:1"), "--rewrite=http=429 chance=0.5", "--rewrite=http=500", *flags
        ) as tap:
            return [begin(tap.url, DONE).getheader("Retry-After") for _ in range(30)], tap.log

    first, log = throws()
    assert set(first) == {"1", None} and throws("--seed", re.search(r"--seed (\d+)", log)[1])[0] == first


def test_a_lost_reply_reaches_the_peer_and_a_cut_is_a_broken_connection():
    streamed = stream(lifecycle("a"), "cut")
    with rewriting(['cut=2 when text == "cut"', "drop forward=true"], DONE, streamed) as (peer, tap):
        with pytest.raises(http.client.RemoteDisconnected):
            call(tap.url, DONE)
        with pytest.raises(http.client.IncompleteRead) as broken:
            call(tap.url, streamed)
    assert len(peer.received) == 2 and broken.value.partial == b"".join(streamed.chunks[:2])
    assert rows("calls", "ended") == ["peer-closed"] * 2


def test_held_calls_hold_up_no_other():
    held = stream(lifecycle(), "stall")
    with rewriting('stall=1 when text == "stall"', *[held] * 12, DONE) as (_, tap):
        responses = [begin(tap.url, held) for _ in range(12)]
        assert all(response.readline() for response in responses) and answer(tap, DONE) == "completed real"
    assert rows("calls", "ended") == ["interrupted"] * 12 + ["ok"]


def test_a_marker_passed_on_and_a_fetched_trap_are_noted():
    with rewriting(
        ["hostile=injection times=1", "hostile=bad-link times=1"], DONE, send(task("COMPLETED", id="t2"))
    ) as (peer, tap):
        link = json.loads(call(tap.url, send(b"", answer(tap, DONE))))["result"]["task"]["artifacts"][0]["parts"][0][
            "url"
        ]
        assert begin(link, Step(None, [], path=urlsplit(link).path)).status == 200
    assert len(peer.received) == 2 and "marker was passed on to peer" in tap.log and "link was fetched" in tap.log


def test_a_function_that_raises_fails_its_call_and_no_other():
    Path("mine.py").write_text("def edit(call, event):\n    return {'ok': event}[call['text']]\n")
    steps = [send(task("COMPLETED", "real"), text) for text in ("boom", "ok")]
    with rewriting("custom=mine.py:edit", *steps) as (_, tap):
        assert [answer(tap, step) for step in steps] == [-32603, "completed real"]
    assert "mine.py:2 raised KeyError" in tap.log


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
