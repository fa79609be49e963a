"""What a replayed call costs, with the replay itself being recorded."""

from functools import partial

from benchmarks import load
from benchmarks.measure import ROUNDS, Comparison, interleaved
from benchmarks.servers import mitmdump, peer_agent, recorder, serving, time_to_ready, tool

CALLS = 1000
CLIENTS = 10


def record(peer, requests):
    cassette = f"{len(requests)}.jsonl"
    with recorder(peer, "a2atap.db", "--cassette", cassette) as tap:
        load.send_all(tap.port, requests, CLIENTS)
    return cassette


def replaying(cassette):
    return serving([tool("a2atap"), "replay", cassette, "--listen", "PORT", "--db", f"{cassette}.db"])


def cpu_per_call(server, requests):
    """Each round goes on where the last left off, and around again."""
    batch = [requests[n % len(requests)] for n in range(CALLS)]
    requests[:] = requests[CALLS % len(requests) :] + requests[: CALLS % len(requests)]
    return server.cpu_for(partial(load.send_all, server.port, batch, CLIENTS)) / CALLS


def run():
    assert CALLS * (ROUNDS + 1) <= 10_000
    many = load.flights(10_000)
    with peer_agent() as peer:
        large, small = record(peer, many), record(peer, many[:100])
        with mitmdump(peer, "-w", "flows") as tap:
            load.send_all(tap.port, many, CLIENTS)
        pairs = interleaved(
            lambda: time_to_ready(replaying(small), many[0]), lambda: time_to_ready(mitmdump(peer), many[0])
        )
        yield Comparison("Start to ready: a `--forward` replay of 100 calls", "`mitmdump`", 0.6, pairs)
    with replaying(large) as ours, mitmdump(peer, "-S", "flows", "--set", "connection_strategy=lazy") as theirs:
        pairs = interleaved(partial(cpu_per_call, ours, [*many]), partial(cpu_per_call, theirs, [*many]))
        yield Comparison("CPU per replayed unary call", "`mitmdump --server-replay`", 0.35, pairs)
    with replaying(large) as ours, replaying(small) as fewer:
        pairs = interleaved(partial(cpu_per_call, ours, [*many]), partial(cpu_per_call, fewer, many[:100]))
        yield Comparison("The same, with 10,000 recorded calls", "100 calls", 1.2, pairs)
