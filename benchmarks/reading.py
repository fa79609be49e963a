"""How `show` and `diff` scale with the size of a run, and how long a whole command takes on a small one."""

import json
import subprocess
import time
from functools import partial
from pathlib import Path

from a2atap.model.runs import RunConfig
from a2atap.model.traffic import EndReason, Request
from a2atap.store.write.ingest import IngestPipeline
from benchmarks import load
from benchmarks.asserting import make_run, wall_time
from benchmarks.measure import Comparison, interleaved
from benchmarks.servers import tool

ON_THE_DEMO = (("assert", 'at least 1 delegation where state == "completed"'), ("show",))


def make_conversation(turns):
    """One task, whose agent answers each message with another question."""
    path = Path(f"{turns}-turns.db")
    ingest = IngestPipeline(path, RunConfig("record"), print)
    for n in range(turns):
        sent = load.send_request(f"Answer {n}")
        sent["params"]["message"] |= {"taskId": "trip"} if n else {}
        question = {"messageId": f"q{n}", "role": "ROLE_AGENT", "parts": [{"text": f"Question {n}?"}]}
        task = {"id": "trip", "contextId": "c", "status": {"state": "TASK_STATE_INPUT_REQUIRED", "message": question}}
        ingest.begin(n, "flights", time.time(), Request("POST", "http://flights/", (), json.dumps(sent).encode()), ())
        ingest.head(n, time.time(), 200, ())
        ingest.data(n, time.time(), json.dumps({"jsonrpc": "2.0", "id": sent["id"], "result": {"task": task}}).encode())
        ingest.end(n, time.time(), EndReason.OK, None)
    ingest.commit()
    ingest.close(lost=0)
    return path


def timed(*words):
    return partial(wall_time, tool("a2atap"), *words)


def long_run(many, few):
    pairs = interleaved(*(timed("show", "--db", make_run(calls)) for calls in (many, few)))
    return Comparison(f"`show` on {many:,} calls", f"{few:,} calls", 2, pairs)


def long_task(many, few):
    pairs = interleaved(*(timed("diff", path, path) for path in map(make_conversation, (many, few))))
    return Comparison(f"`diff` of one task with {many:,} turns", f"{few:,} turns", 12, pairs)


def whole_commands():
    subprocess.run([tool("a2atap"), "demo"], capture_output=True, check=True)
    for words in ON_THE_DEMO:
        pairs = interleaved(timed(*words), partial(wall_time, tool("mitmdump"), "--version"))
        yield Comparison(f"A whole `{words[0]}` on the demo's run", "`mitmdump --version`", 0.6, pairs)


def run():
    yield long_run(20_000, 2_000)
    yield long_task(2_000, 200)
    yield from whole_commands()
