"""How `assert` scales with the size of a run, and how quickly the command starts."""

import json
import os
import subprocess
import time
from functools import partial
from pathlib import Path

from a2atap.model.runs import RunConfig
from a2atap.model.traffic import EndReason, Request
from a2atap.store.write.ingest import IngestPipeline
from benchmarks import load
from benchmarks.measure import Comparison, interleaved
from benchmarks.servers import tool

ON_PLAIN_FIELDS = (
    'no call where peer == "flights" and error exists',
    'every delegation has state == "completed" and duration < 2s',
    'every task has states through ["completed"]',
    'exactly 1 delegation where text == "Find flight 7"',
)
ON_BODIES = 'no call where request contains "Oslo"'


def make_run(calls):
    path = Path(f"{calls}.db")
    ingest = IngestPipeline(path, RunConfig("record"), print)
    for n in range(calls):
        sent = load.send_request(f"Find flight {n}")
        ingest.begin(n, "flights", time.time(), Request("POST", "http://flights/", (), json.dumps(sent).encode()), ())
        ingest.head(n, time.time(), 200, ())
        ingest.data(n, time.time(), json.dumps(load.answer(sent)).encode())
        ingest.end(n, time.time(), EndReason.OK, None)
        if n % 1000 == 0:
            ingest.commit()
    ingest.commit()
    ingest.close(lost=0)
    return path


def wall_time(*command):
    began = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def peak_gigabytes(*command):
    """Read while it runs: the figure that a parent is given on Linux starts from the parent's own."""
    process, peak = subprocess.Popen(command, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        status = Path(f"/proc/{process.pid}/status").read_text()
        peak = int(status.split("VmHWM:")[1].split()[0]) if "VmHWM:" in status else peak
        time.sleep(0.02)
    assert process.returncode == 0
    return peak / 1e6


def run():
    small, medium, large = map(make_run, (10, 10_000, 100_000))
    for assertion in ON_PLAIN_FIELDS:
        timed = partial(wall_time, tool("a2atap"), "assert", assertion, "--db")
        pairs = interleaved(partial(timed, large), partial(timed, small))
        yield Comparison(f"`{assertion}`, 100,000 calls", "10 calls", 2, pairs)
    if os.uname().sysname == "Linux":
        memory = partial(peak_gigabytes, tool("a2atap"), "assert", ON_BODIES, "--db")
        yield Comparison(
            "Memory of a body search, 100,000 calls", "10,000 calls", 1.2, [(memory(large), memory(medium))], "MB"
        )
    pairs = interleaved(partial(wall_time, tool("a2atap"), "--help"), partial(wall_time, tool("mitmdump"), "--version"))
    yield Comparison("`a2atap --help`", "`mitmdump --version`", 0.25, pairs)
