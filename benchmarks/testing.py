"""What the pytest plugin adds to a test that it replays."""

import json
import os
import subprocess
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mean, median

from benchmarks import load
from benchmarks.measure import Comparison, interleaved
from benchmarks.servers import peer_agent, tool

TESTS = 10

CONFTEST = """
import json, os, pathlib
if os.environ.get("WITHOUT_FORK"):
    del os.fork  # the plugin then starts an interpreter for each test, as it does on Windows
seconds = {}

def pytest_runtest_logreport(report):
    seconds[report.nodeid] = seconds.get(report.nodeid, 0) + report.duration

def pytest_sessionfinish():
    pathlib.Path("seconds.json").write_text(json.dumps(list(seconds.values())))
"""
TEST = """
import httpx, pytest

@pytest.mark.parametrize("n", range({count}))
def test_plain(n):
    assert "TP 1351" in httpx.post({url!r}, json={request!r}, headers={{"A2A-Version": "1.0"}}).text

@pytest.mark.a2atap(cassette="c.jsonl")
@pytest.mark.parametrize("n", range({count}))
def test_replayed(a2atap, n):
    test_plain(n)
    a2atap.expect('exactly 1 delegation where state == "completed"')
"""


@dataclass
class AddedTime(Comparison):
    """Its target is in seconds, and is for the difference."""

    def __str__(self):
        ours, theirs = (median(side) * 1000 for side in zip(*self.pairs, strict=True))
        added = [(mine - other) * 1000 for mine, other in self.pairs]
        spread = f"{median(added):.0f} ms more ({min(added):.0f} to {max(added):.0f})"
        target = f"{self.target * 1000:.0f} ms{', missed' * (median(added) > self.target * 1000)}"
        return f"| {self.work} | {self.beside} | {ours:.0f} ms | {theirs:.0f} ms | {spread} | {target} |"


def seconds_per_test(name, *flags, count=TESTS, **variables):
    """Setup, call and teardown. The first test is left out, since it pays for the worker's imports."""
    tests = [f"test_it.py::{name}[{n}]" for n in range(count + 1)]
    environment = os.environ | {"A2ATAP_HOME": str(Path("home").absolute())} | variables
    subprocess.run([tool("pytest"), "-q", *flags, *tests], check=True, capture_output=True, env=environment)
    return mean(json.loads(Path("seconds.json").read_text())[1:])


def run():
    Path("conftest.py").write_text(CONFTEST)
    replayed = partial(seconds_per_test, "test_replayed", "--a2atap-record=none")
    with peer_agent() as peer:
        url = f"http://127.0.0.1:{peer.port}"
        Path("test_it.py").write_text(TEST.format(count=TESTS + 1, url=url, request=load.send_request("Lisbon")))
        seconds_per_test("test_replayed", "--a2atap-record=once", count=1)
        pairs = interleaved(replayed, partial(seconds_per_test, "test_plain", "-p", "no:a2atap"))
    yield AddedTime("A replayed pytest test with an `expect`", "the test without the plugin", 0.15, pairs)
    pairs = interleaved(replayed, partial(replayed, count=1, WITHOUT_FORK="1"))
    yield Comparison("The same", "a new interpreter for each test's tap", 0.15, pairs)
