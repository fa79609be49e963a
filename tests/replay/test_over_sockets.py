import http.client
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from support.cli import Tap, a2atap, forward
from support.recordings import rows
from support.replaying import cassette_of, gist
from support.sockets.scripted import begin, call, scripted
from support.sockets.sdks import play
from support.traffic import CUT, Step, card, fetch_card, lifecycle, message, poll, rpc, send, stream, task
from support.waiting import free_port, wait_for

SCENARIOS = "stream poll multiturn cancel subscribe hello fail"
LISBON, OSLO = (send(task("COMPLETED", city, id=city), f"fly to {city}") for city in ("Lisbon", "Oslo"))


@pytest.mark.parametrize(
    "sdk, binding, other_clients",
    [
        (
            "py",
            "jsonrpc",
            [("js", "rest", "--protocol", "1.0"), ("py03", "jsonrpc"), ("py", "rest", "--protocol", "0.3")],
        ),
        ("js", "rest", []),
        ("py03", "jsonrpc", []),
        ("py03", "rest", []),
    ],
)
def test_official_clients_cannot_tell_even_in_another_dialect(agent, sdk, binding, other_clients):
    with Tap("record", *forward(peer=agent(sdk)), "--cassette", "c.jsonl") as tap:
        real = play(sdk, tap.url, SCENARIOS, "--binding", binding)
    assert (
        all(facts["ok"] for facts in real.values()) and f":{urlsplit(tap.url).port}" not in Path("c.jsonl").read_text()
    )
    with Tap("replay", "c.jsonl") as tap:
        assert play(sdk, tap.url, " ".join(reversed(SCENARIOS.split())), "--binding", binding) == real
        for client, *flags in other_clients:
            assert play(client, tap.url, SCENARIOS, "--binding", *flags) == real
    assert tap.code == 0 and set(rows("calls", "replayed")) == {True}


def test_official_clients_accept_a_recording_of_the_other_send_method(agent):
    with Tap("record", *forward(peer=agent("py")), "--cassette", "c.jsonl") as tap:
        interfaces = httpx.get(f"{tap.url}/.well-known/agent-card.json").json()["supportedInterfaces"]
        url = next(each["url"] for each in interfaces if each["protocolBinding"] == "JSONRPC")

        def post(method, text, **ids):
            body = rpc(method, {"message": message(text, **ids)})
            return httpx.post(url, json=body, headers={"A2A-Version": "1.0"}).text

        post("SendMessage", "chunks 3")
        for text in ("echo ping", "slow 0.5", "hello", "fail", "ask"):
            events = post("SendStreamingMessage", text)
        asked = json.loads(events.splitlines()[0].removeprefix("data:"))["result"]["task"]
        post("SendStreamingMessage", "blue", taskId=asked["id"], contextId=asked["contextId"])
    with Tap("replay", "c.jsonl") as tap:
        for sdk, binding in (("py", "rest"), ("py03", "jsonrpc"), ("js", "jsonrpc")):
            seen = play(sdk, tap.url, "send stream poll multiturn hello fail", "--binding", binding)
            assert [facts["ok"] for facts in seen.values()] == [True] * 6, seen
    assert tap.code == 0


def test_a_miss_stays_offline_and_fails_the_run():
    with scripted(LISBON, OSLO) as peer:
        with Tap("record", *forward(peer=peer.url), "--cassette", "c.jsonl") as tap:
            call(tap.url, LISBON)
        with Tap("replay", "c.jsonl") as tap:
            call(tap.url, LISBON)
            assert json.loads(call(tap.url, OSLO))["error"]["code"] == -32603
            upload = Step(b"x", [], path="/upload", headers={"Content-Type": "image/png"}, verb="PUT")
            assert [begin(tap.url, step).status for step in (upload, Step(None, [], path="/health"))] == [502, 502]
    assert len(peer.received) == 1 and tap.code == 1 and '- "fly to Lisbon"' in tap.log and "3 calls matched" in tap.log


@pytest.mark.parametrize(
    "broken",
    [
        "replay.replayer.Replayer.answer",
        "pipeline.routing.Router.route",
        "pipeline.classify.ClassifyMiddleware.__call__",
        "pipeline.interventions.replay.ReplayMiddleware.__call__",
    ],
)
def test_nothing_gets_out_when_our_own_code_fails(broken):
    module, owner, method = broken.rsplit(".", 2)
    breaking = f"from a2atap.{module} import {owner}; {owner}.{method} = lambda *_: 1 / 0"
    with scripted(LISBON, LISBON) as peer:
        with Tap("record", *forward(peer=peer.url), "--cassette", "c.jsonl") as tap:
            call(tap.url, LISBON)
        with Tap("replay", "c.jsonl", prelude=breaking, expects_faults=True) as tap:
            assert begin(tap.url, LISBON).status >= 500
    assert len(peer.received) == 1 and tap.code == 1 and "ZeroDivisionError" in tap.log


@pytest.mark.parametrize("on_miss, code_afterwards", [("forward", 1), ("record", 0)])
def test_misses_reach_the_peer_by_choice(on_miss, code_afterwards):
    with scripted(LISBON, OSLO) as peer:
        with Tap("record", *forward(peer=peer.url), "--cassette", "c.jsonl") as tap:
            call(tap.url, LISBON)
        with Tap("replay", "c.jsonl", "--on-miss", on_miss) as tap:
            assert [json.loads(call(tap.url, step)) for step in (LISBON, OSLO)] == [
                json.loads(s.reply_bytes) for s in (LISBON, OSLO)
            ]
    assert tap.code == 0 and len(peer.received) == 2 and rows("calls", "replayed") == [True, False]
    with Tap("replay", "c.jsonl", "--strict") as tap:
        call(tap.url, OSLO), call(tap.url, LISBON)
    assert tap.code == code_afterwards


def test_broken_calls_replay_as_they_were():
    gate, first = threading.Event(), lifecycle()[0]
    cut, silent, left = stream([first, CUT], "cut"), send(b"", "silent", status=None), stream([first, gate], "left")
    page = send(b"\xff<html>", "page", status=503, reply_headers={"Retry-After": "3"})

    def experience(tap):
        with pytest.raises(http.client.IncompleteRead):
            call(tap.url, cut)
        with pytest.raises(http.client.RemoteDisconnected):
            call(tap.url, silent)
        with begin(tap.url, page) as response:
            assert (response.status, response.getheader("Retry-After"), response.read()) == (503, "3", page.reply_bytes)
        assert begin(tap.urls["dead"], LISBON).status == 502
        with closing(http.client.HTTPConnection(urlsplit(tap.url).netloc, timeout=15)) as connection:
            connection.request("POST", "/", left.request_bytes, left.request_headers)
            sock, response = connection.sock, connection.getresponse()
            assert response.readline().startswith(b"data:")
            sock.settimeout(0.5)  # only for the silence: the first event may be slow to come
            with response, pytest.raises(TimeoutError):
                response.read()
        wait_for(lambda: rows("calls", "ended")[-1] == "client-closed", "the call to end")
        return rows("calls", "ended", "status")

    with scripted(cut, silent, page, left) as peer:
        peers = forward(peer=peer.url, dead=f"http://127.0.0.1:{free_port()}")
        with Tap("record", *peers, "--cassette", "c.jsonl") as tap:
            recorded = experience(tap)
        gate.set()
    with Tap("replay", "c.jsonl") as tap:
        assert experience(tap) == recorded


def test_different_calls_at_once_on_kept_connections():
    steps = [stream(lifecycle(str(n), id=f"t{n}"), str(n)) for n in range(40)]
    cassette_of(*steps)

    def converse(some):
        connection = http.client.HTTPConnection(urlsplit(tap.url).netloc, timeout=15)
        for step in some:
            connection.request("POST", "/", step.request_bytes, step.request_headers)
            assert connection.getresponse().read().count(b"data:") == 4

    with Tap("replay", "c.jsonl", "--strict") as tap, ThreadPoolExecutor(8) as pool:
        list(pool.map(converse, [steps[n::8] for n in range(8)]))
    assert tap.code == 0 and sorted(rows("delegations", "text", "reply")) == sorted((str(n), str(n)) for n in range(40))


def test_a_replay_that_served_nothing_or_only_a_card_fails_but_the_commands_code_wins():
    cassette_of(fetch_card(card("http://peer/")), LISBON)
    assert [a2atap("replay", "c.jsonl", "--", "sh", "-c", f"exit {n}").returncode for n in (0, 7)] == [1, 7]
    with Tap("replay", "c.jsonl") as tap:
        assert json.loads(call(tap.url, fetch_card({})))["supportedInterfaces"][0]["url"] == f"{tap.url}/"
    assert tap.code == 1 and "served nothing" in tap.log


def test_an_empty_run_does_not_replace_a_cassette_and_every_reader_takes_one():
    before = cassette_of(LISBON).read_text()
    assert a2atap("export", "--format", "cassette", "-o", "again.jsonl").returncode == 0
    assert a2atap("export", "--format", "cassette", "-o", "a2atap.db").returncode == 2
    assert a2atap("record", *forward(peer="http://127.0.0.1:1"), "--cassette", "c.jsonl", "--", "true").returncode == 0
    assert Path("c.jsonl").read_text() == Path("again.jsonl").read_text() == before
    for words in (["show"], ["show", "d1"], ["query", "tasks"], ["runs"], ["assert", "some task"]):
        assert a2atap(*words, "--cassette", "c.jsonl", "--db", "absent.db").returncode == 0


def test_a_forwarded_task_is_the_peers_even_if_it_has_a_recorded_id_and_joins_its_conversation():
    def turn(text, context):
        return send(task("COMPLETED", text, contextId=context), message(text, contextId=context))

    with scripted(turn("one", "old"), turn("two", "new"), polled := poll(task("COMPLETED", "two"))) as peer:
        with Tap("record", *forward(peer=peer.url), "--cassette", "c.jsonl") as tap:
            call(tap.url, turn("one", "old"))
        with Tap("replay", "c.jsonl", "--on-miss", "record") as tap:
            replies = [call(tap.url, step) for step in (turn("one", "new"), turn("two", "new"), polled)]
    assert replies[-1] == polled.reply_bytes
    with Tap("replay", "c.jsonl") as tap:
        replies = [json.loads(call(tap.url, turn(text, "newer")))["result"]["task"] for text in ("one", "two")]
    assert list(map(gist, replies)) == ["completed one", "completed two"]


def test_a_cassette_that_lacks_a_rule_is_not_added_to():
    cassette_of(LISBON, redact=("sk-12345",))
    done = a2atap("replay", "c.jsonl", "--on-miss", "record", "--", "true")
    assert done.returncode == 2 and "--redact" in done.stderr
