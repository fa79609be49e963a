"""Who made a call. An unknown caller is a doubt, unless the evidence rules a peer out."""

import contextlib
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import pytest

from a2atap import open_cassette, open_recording
from a2atap.cassette.writer import write_cassette
from a2atap.export.mermaid import mermaid
from a2atap.model.traffic import EndReason
from a2atap.store.read.cassettes import as_cassette
from a2atap.store.read.recording import Recording
from a2atap.web.export.page import page
from support.cli import Tap, forward
from support.exports import Embedded
from support.recordings import DB, recording, rows
from support.sockets.scripted import call, scripted
from support.traffic import lifecycle, message, send, stream, task

DONE = send(task("COMPLETED", id="done"))
HOTELS_NEVER_ASKS = 'no delegation where caller == "hotels" and peer == "weather"'

# A peer in a process of its own. It calls each URL on its stdin, and hangs up at the first byte of the reply.
HOTELS = """
import http.server, sys, threading, urllib.request
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(replies.pop(0).encode())
onward, *replies = sys.argv[1:]
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
for url in sys.stdin:
    with urllib.request.urlopen(url.strip(), onward.encode()) as reply:
        reply.read(1)
    print("called", flush=True)
"""


def verdict(assertion):
    """`passed`, `failed` or `doubt`. The run and its cassette must agree."""
    with Recording.open(DB) as opened:
        write_cassette(as_cassette(opened), Path("c.jsonl"))
    checks = [traffic.check(assertion)[0] for traffic in (open_recording(DB), open_cassette("c.jsonl"))]
    (found,) = {"doubt" if "can't be judged" in check.message else check.status.value for check in checks}
    return found


def weather_while_hotels_works(step=DONE):
    with recording("hotels", "weather", "flights") as session:
        session.play(DONE, peer="flights")
        call_writer = session.ask(DONE, "hotels")
        session.play(step, peer="weather")
        session.finish(call_writer, DONE)


@pytest.mark.parametrize(
    ("assertion", "expected"),
    [
        (HOTELS_NEVER_ASKS, "doubt"),
        ('no call where caller == "hotels"', "doubt"),
        ('every delegation has caller != "hotels"', "doubt"),
        ('every delegation has caller not in ["hotels"]', "doubt"),
        ('no delegation where caller contains "hot"', "doubt"),
        ('some delegation where caller == "hotels"', "doubt"),
        ("no delegation where caller exists", "doubt"),
        ('no delegation where parent == "d2"', "doubt"),
        ('no delegation where caller == "flights"', "passed"),
        ('every delegation has caller != "flights"', "passed"),
        ('no delegation where caller == "weather" or caller == "hotels" and peer == "flights"', "passed"),
        ('every delegation where peer != "weather" has caller == null and parent == null', "passed"),
        ('some delegation where caller == "flights"', "failed"),
    ],
)
def test_only_a_peer_that_was_at_work_may_be_the_unknown_caller(assertion, expected):
    weather_while_hotels_works()
    assert verdict(assertion) == expected
    assert rows("delegations", "caller") == [None] * 3


def test_diagrams_do_not_draw_an_unknown_caller_as_the_client():
    weather_while_hotels_works()
    with Recording.open(DB) as opened:
        diagram, html = "".join(mermaid(opened)), "".join(page(opened))
    assert "p3 as unknown caller" in diagram and "p4 as weather" in diagram and "p3->>p4" in diagram
    assert ("unknown caller", "weather") in [(edge["caller"], edge["callee"]) for edge in Embedded(html).graph["edges"]]


def test_citing_a_finished_task_does_not_clear_a_peer_that_is_at_work():
    weather_while_hotels_works(send(task("COMPLETED", id="t2"), message("hi", referenceTaskIds=["done"])))
    assert rows("delegations", "link")[-1] == "reference" and verdict(HOTELS_NEVER_ASKS) == "doubt"


def test_a_peer_may_still_work_on_a_call_that_was_given_up():
    with recording("hotels", "weather") as session:
        session.ask(DONE, "hotels").end(EndReason.CLIENT_CLOSED)
        session.play(DONE, peer="weather")
    assert verdict(HOTELS_NEVER_ASKS) == "doubt"


@contextlib.contextmanager
def agent_process(onward, *steps):
    """Yields the URL of a process that replies with `steps`, and a function that makes it send `onward` to a URL."""
    command = [sys.executable, "-c", HOTELS, onward.request_bytes, *(step.reply_bytes for step in steps)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def send_onward(url):
            print(url + onward.path, file=process.stdin, flush=True)
            process.stdout.readline()

        yield f"http://127.0.0.1:{process.stdout.readline().strip()}", send_onward


@contextlib.contextmanager
def hotels_and_weather(*states, before=()):
    """Yields a function that makes the hotels process call weather, and the tap. Weather first replies `before`."""
    steps = [send(task(state, id=f"t{number}")) for number, state in enumerate(states)]
    rest = threading.Event()
    first, *later = lifecycle("sunny")
    onward = stream([first, rest, *later])
    with (
        agent_process(onward, *steps) as (url, hotels_calls),
        scripted(*before, onward) as weather,
        Tap("record", *forward(hotels=url, weather=weather.url)) as tap,
    ):
        for step in steps:
            call(tap.urls["hotels"], step)
        yield partial(hotels_calls, tap.urls["weather"]), tap
        rest.set()


@pytest.mark.parametrize(
    ("states", "parent"), [(["WORKING"], "d1"), (["WORKING", "WORKING"], None), (["COMPLETED"], None), ([], None)]
)
def test_the_process_names_the_caller_of_a_brief_call_whether_or_not_it_names_the_parent(states, parent):
    with hotels_and_weather(*states) as (hotels_calls_weather, _):
        hotels_calls_weather()
    assert rows("delegations", "caller", "parent") == [(None, None)] * len(states) + [("hotels", parent)]
    assert verdict(HOTELS_NEVER_ASKS) == "failed"


def test_the_clients_own_process_rules_out_a_peer_that_is_at_work():
    with hotels_and_weather("WORKING", before=[DONE]) as (hotels_calls_weather, tap):
        call(tap.urls["weather"], DONE)
        hotels_calls_weather()
    assert verdict('exactly 1 delegation where caller == "hotels"') == "passed"
    assert verdict("exactly 2 delegations where caller == null and parent == null") == "passed"


def test_a_worker_that_once_called_while_every_peer_was_idle_is_not_taken_for_the_client():
    with (
        agent_process(DONE, send(task("WORKING"))) as (hotels_url, _),
        agent_process(DONE) as (_, worker_calls),
        scripted(DONE, send(task("COMPLETED", id="t2"))) as weather,
        Tap("record", *forward(hotels=hotels_url, weather=weather.url)) as tap,
    ):
        worker_calls(tap.urls["weather"])
        call(tap.urls["hotels"], DONE)
        worker_calls(tap.urls["weather"])
    assert verdict(HOTELS_NEVER_ASKS) == "doubt"
