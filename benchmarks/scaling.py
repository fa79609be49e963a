"""Whether a recorder gets slower or larger as a run goes on."""

import resource
from contextlib import closing
from functools import partial

from benchmarks import load
from benchmarks.measure import ROUNDS, Comparison, Growth, interleaved
from benchmarks.recording import cpu_per_call
from benchmarks.servers import peer_agent, recorder, stored

MANY, FEW, ROUND = 100_000, 10_000, 1000
MEASURED = ROUND * (ROUNDS + 1)
"""Half of these come before MANY or FEW is reached, and half after."""
OPEN_STREAMS = 1000


def calls(peer):
    with recorder(peer, "many.db") as many, recorder(peer, "few.db") as few:
        for server, total in ((many, MANY), (few, FEW)):
            load.send_all(server.port, load.flights(total - MEASURED // 2), 10)
        pairs = interleaved(partial(cpu_per_call, many, 10, ROUND), partial(cpu_per_call, few, 10, ROUND))
        yield Comparison("CPU per call, at 100,000 stored calls", "at 10,000", 1.2, pairs)
        yield Comparison("Memory after 100,000 calls", "after 10,000", 1.2, [(many.gigabytes, few.gigabytes)], "MB")
    assert stored("many.db", "delegations") == MANY + MEASURED // 2


def cpu_per_chunk(server, stream):
    return server.cpu_for(partial(stream.flow, ROUND, 0.001)) / ROUND


def chunks(peer):
    with (
        recorder(peer, "long.db") as many,
        recorder(peer, "short.db") as few,
        closing(load.Streams(many.port, peer.port, 1)) as long,
        closing(load.Streams(few.port, peer.port, 1)) as short,
    ):
        for server, stream, total in ((many, long, MANY), (few, short, FEW)):
            server.cpu_for(partial(stream.flow, total - MEASURED // 2, 0))
        pairs = interleaved(partial(cpu_per_chunk, many, long), partial(cpu_per_chunk, few, short))
    assert stored("long.db", "events") == 1 + MANY + MEASURED // 2
    yield Comparison("CPU per chunk, at 100,000 chunks in one artifact", "at 10,000", 1.2, pairs)


def open_streams(peer):
    with recorder(peer, "open.db") as server:
        cpu_per_call(server, 1, 1)
        idle = server.gigabytes
        with closing(load.Streams(server.port, peer.port, OPEN_STREAMS)) as streams:
            server.cpu_for(partial(streams.flow, 10, 0))
            yield Growth("Memory with 1,000 open streams", "idle", 100, server.gigabytes * 1000, idle * 1000)
    assert stored("open.db", "events") == 1 + OPEN_STREAMS * 11


def run():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * OPEN_STREAMS), hard))
    with peer_agent() as peer:
        for suite in (calls, chunks, open_streams):
            yield from suite(peer)
