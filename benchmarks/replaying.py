"""What a replayed call costs, with the replay itself being recorded."""

import sys
from functools import partial

from benchmarks import load
from benchmarks.measure import ROUNDS, Comparison, interleaved, mitmdump, serving, tool

CALLS = 1500
CLIENTS = 10


def record(peer, requests):
    cassette = f"{len(requests)}.jsonl"
    forward = ["--forward", f"http://127.0.0.1:{peer.port}", "--listen", "PORT"]
    with serving([tool("a2atap"), "record", *forward, "--cassette", cassette]) as tap:
        load.send_all(tap.port, requests, CLIENTS)
    return cassette


def replaying(cassette):
    return serving([tool("a2atap"), "replay", cassette, "--listen", "PORT", "--db", f"{cassette}.db"])


def cpu_per_call(server, requests):
    """Each round goes on where the last left off, and around again."""
    batch = [requests[n % len(requests)] for n in range(CALLS)]
    requests[:] = requests[CALLS % len(requests) :] + requests[: CALLS % len(requests)]
    return server.cpu_for(partial(load.send_all, requests=batch, clients=CLIENTS)) / CALLS


def run():
    assert CALLS * (ROUNDS + 1) <= 10_000
    many = [load.send_request(f"Find flight {n} to Lisbon") for n in range(10_000)]
    with serving([sys.executable, load.__file__, "PORT"]) as peer:
        large, small = record(peer, many), record(peer, many[:100])
        with mitmdump(peer.port, "-w", "flows") as tap:
            load.send_all(tap.port, many, CLIENTS)
    with replaying(large) as ours, mitmdump(peer.port, "-S", "flows", "--set", "connection_strategy=lazy") as theirs:
        pairs = interleaved(partial(cpu_per_call, ours, [*many]), partial(cpu_per_call, theirs, [*many]))
        yield Comparison("CPU per replayed unary call", "`mitmdump --server-replay`", 1.0, pairs)
    with replaying(large) as ours, replaying(small) as fewer:
        pairs = interleaved(partial(cpu_per_call, ours, [*many]), partial(cpu_per_call, fewer, many[:100]))
        yield Comparison("The same, with 10,000 recorded calls", "100 calls", 1.2, pairs)
