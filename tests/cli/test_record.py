import json
import re
import shlex
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from a2atap.server.config import assign_addresses, parse_peers
from a2atap.util.errors import BadInput
from support.cli import Tap, a2atap, forward
from support.recordings import DB, on_disk, recording, rows
from support.sockets.scripted import call, scripted
from support.traffic import bearer, lifecycle, stream
from support.waiting import free_port, wait_for

NOWHERE = forward(peer="http://127.0.0.1:1")


@pytest.mark.parametrize(
    "listens, any_port, addresses",
    [
        ([], False, ["127.0.0.1:8700", "127.0.0.1:8701", "127.0.0.1:8702"]),
        ([], True, ["127.0.0.1:0"] * 3),
        (["0.0.0.0:9000", "b=9001"], True, ["0.0.0.0:9000", "127.0.0.1:9001", "0.0.0.0:9002"]),
        (["0", "h:443=[::1]:5"], False, ["127.0.0.1:0", "127.0.0.1:0", "::1:5"]),
    ],
)
def test_where_peers_listen(listens, any_port, addresses):
    peers = parse_peers(["a=http://h", "b=http://h/b", "https://h/?q=1"])
    assert [
        f"{host}:{port}" for host, port in assign_addresses(peers, listens, any_port=any_port).values()
    ] == addresses


@pytest.mark.parametrize(
    "forwards, listens, complaint",
    [
        (["localhost:9000"], [], "not an http or https URL"),
        (["http://h:99999"], [], "not an http or https URL"),
        (["=http://h"], [], "needs a name"),
        (["a-b=http://h", "a.b=http://i"], [], "cannot be told apart"),
        (["http://ann:hunter2@h"], [], "user name or password"),
        (["flights=http://h"], ["fligths=1"], "Did you mean flights"),
        (["http://h"], ["eighty"], "PORT"),
    ],
)
def test_mistaken_addresses(forwards, listens, complaint):
    with pytest.raises(BadInput, match=complaint) as refusal:
        assign_addresses(parse_peers(forwards), listens, any_port=False)
    assert "hunter2" not in str(refusal.value)


def test_a_tap_that_cannot_start_adds_no_run():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = a2atap("record", *NOWHERE, "--listen", port)
    assert done.returncode == 3 and f"cannot listen on 127.0.0.1:{port}" in done.stderr
    port = free_port()
    for words, complaint in [
        (["--forward", f"http://localhost:{port}", "--listen", port], "points at a2atap itself"),
        ([*NOWHERE, "--", "no-such-program"], "cannot run no-such-program"),
        ([*NOWHERE, "--ready-file", DB], "would be overwritten"),
        (["--forward", "http://a..b/"], "not an http or https URL"),
        ([*NOWHERE, "--redact", "$..parts[?(@.data.private == True)]", "--", "true"], "in the JSONPath"),
        ([*NOWHERE, "--secret-env", "NOT_SET_ANYWHERE", "--", "true"], "unset or empty"),
    ]:
        done = a2atap("record", *words)
        assert done.returncode == 2 and complaint in done.stderr
    assert not DB.exists()


def test_reverse_is_another_spelling_of_forward():
    words = ["--reverse", "a=http://127.0.0.1:1", *forward(b="http://127.0.0.1:2"), "--reverse=c=http://127.0.0.1:3"]
    done = a2atap("record", *words, "--", "sh", "-c", 'echo "$A2ATAP_URL_C" "$@"', "sh", "--reverse")
    url, argument = done.stdout.split()
    assert done.returncode == 0 and url.startswith("http://127.0.0.1:") and argument == "--reverse"
    assert re.findall(r"(\w) got no A2A call", done.stderr) == ["a", "b", "c"]


@pytest.mark.parametrize(
    "words, complaint",
    [
        (["--reverse"], "--reverse needs a URL"),
        (["--reverse", "--quiet"], "--reverse needs a URL"),
        ([*NOWHERE, "--reverse", "--", "true"], "--reverse needs a URL"),
        (["--reverse", "localhost:1"], "--reverse localhost:1 is not an http or https URL"),
        (["--forward", "localhost:1"], "--forward localhost:1 is not an http or https URL"),
        (["--reverse", "http://127.0.0.1:1", "--forward"], "a bare --forward is for the forward proxy"),
        (["--reverse", "http://127.0.0.1:1", "--name", "a=http://127.0.0.1:1"], "--reverse URL starts a reverse proxy"),
    ],
)
def test_a_mistaken_reverse_flag_is_named_as_it_was_typed(words, complaint):
    done = a2atap("record", *words)
    assert done.returncode == 2 and complaint in done.stderr and not DB.exists()


@pytest.mark.parametrize("mode, is_reverse", [("reverse", True), ("forward", True), ("proxy", False)])
def test_the_modes_of_replay(mode, is_reverse):
    step = stream(lifecycle("a"), "book")
    with scripted(step) as peer, Tap("record", "--reverse", f"shop={peer.url}", "--cassette", "shop.jsonl") as tap:
        call(tap.url, step)
    assert json.loads(Path("shop.jsonl").read_text().splitlines()[0])["mode"] == "forward"
    with Tap("replay", "shop.jsonl", "--mode", mode) as tap:
        assert (tap.proxy is None) == is_reverse
        if is_reverse:
            call(tap.urls["shop"], step)
    assert tap.code == (0 if is_reverse else 1)  # a replay that serves nothing fails


def test_a_wrapped_command_has_its_urls_its_streams_and_the_last_word():
    script = 'echo "$A2ATAP_URL_MY_SHOP"; cat; exit 7'
    done = a2atap("record", "--forward", "my-shop=https://h/x?key=key-12345", "--", "sh", "-c", script, input="typed")
    url, typed = done.stdout.splitlines()
    assert (done.returncode, typed) == (7, "typed") and url.startswith("http://127.0.0.1:")
    assert url.endswith("/x?key=key-12345") and "key-12345" not in done.stderr and b"key-12345" not in on_disk()
    assert "no A2A call was seen" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_wrapped_command(number):
    script = "import signal, time; signal.signal(2, signal.SIG_DFL); open('up', 'w'); time.sleep(60)"
    with Tap("record", *NOWHERE, "--", sys.executable, "-c", script) as tap:
        wait_for(Path("up").exists, "the command")
        tap.process.send_signal(number)
        assert tap.process.wait(10) == 128 + number


def test_live_lines_and_the_summary():
    step = stream(lifecycle("a"), "book\x1b[2J with key-12345", headers=bearer("key-12345"))
    with scripted(step) as peer, Tap("record", *forward(shop=peer.url)) as tap:
        call(tap.url, step)
        wait_for(lambda: "working → completed" in tap.log, "the line, while the tap still runs")
        tap.process.send_signal(signal.SIGINT)
    assert tap.code == 0 and f"shop  {tap.url}  →  {peer.url}" in tap.log
    assert 'd1   shop  → "book\\u001b[2J with [redacted:' in tap.log
    assert "1 call; 1 delegation; 1 task completed" in tap.log


def has_calls():
    with suppress(BadInput):  # there is no recording yet
        return rows("calls")


def test_the_demo_keeps_to_its_own_run_while_another_process_records():
    Path("a2a.py").write_text("raise SystemExit('imported from the current folder')")
    with ThreadPoolExecutor() as pool:
        demo = pool.submit(a2atap, "demo")
        wait_for(lambda: demo.done() or has_calls(), "the demo's first call", seconds=120)
        with recording():
            pass
        done = demo.result()
    assert done.returncode == 0, done.stderr
    assert rows("delegations", "peer", "state", "turns", run=1) == [
        ("planner", "completed", 1),
        ("flights", "completed", 1),
        ("hotels", "completed", 2),
    ]
    assert rows("tasks", "polls", run=1)[2] > 0 and b"Bearer demo-" not in on_disk()
    suggested = [
        shlex.split(line.split("a2atap ")[1], comments=True) for line in done.stdout.splitlines() if "  # " in line
    ]
    assert [a2atap(*words).returncode for words in suggested if not {"record", "tui", "web"} & set(words)] == [
        0,
        0,
        0,
        0,
        1,
    ]
    assert "6 passed" in done.stdout and done.stdout.count("The planner says: TP 1351") == 2
    assert rows("delegations", "peer", "state") == [("flights", "completed"), ("hotels", "completed")]
    assert set(rows("calls", "replayed")) == {True} and rows("model_calls", "replayed") == [True] * 4
    assert rows("model_calls", "caller", run=1) == ["planner"] * 4
