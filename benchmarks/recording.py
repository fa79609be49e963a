"""What recording costs, with decoding, redaction, lint, storage and the live lines all on."""

import time
import uuid
from contextlib import closing
from functools import partial
from statistics import median

from benchmarks import load
from benchmarks.measure import ROUNDS, Comparison, interleaved
from benchmarks.servers import mitmdump, peer_agent, recorder, stored

CALLS = 1500
CLIENTS = (10, 1)
STREAMS, CHUNKS, PAUSE = 10, 100, 0.002
STREAMING = ("-q", "-w", "streams", "--set", "stream_large_bodies=1", "--set", "store_streamed_bodies=true")


def cpu_per_call(server, clients, calls=CALLS):
    return server.cpu_for(partial(load.send_all, server.port, load.flights(calls), clients)) / calls


def added_latency(server, peer):
    through, direct = (median(load.send_all(each.port, load.flights(CALLS), 1)) for each in (server, peer))
    return through - direct


def cpu_per_event(server, streams):
    return server.cpu_for(partial(streams.flow, CHUNKS, PAUSE)) / (STREAMS * CHUNKS)


def time_to_ready(starting):
    """Until a call is answered, since a port may be open before that."""
    began = time.perf_counter()
    with starting as server:
        load.send_all(server.port, load.flights(1), 1)
        return time.perf_counter() - began


def unary(peer):
    with recorder(peer, "unary.db") as ours, mitmdump(peer, "-w", "flows") as theirs:
        for clients in CLIENTS:
            pairs = interleaved(partial(cpu_per_call, ours, clients), partial(cpu_per_call, theirs, clients))
            yield Comparison(f"CPU per recorded unary call, {clients} at a time", "`mitmdump -w`", 0.8, pairs)
        pairs = interleaved(partial(added_latency, ours, peer), partial(added_latency, theirs, peer))
        yield Comparison("Added median latency, one client", "`mitmdump -w`", 1.0, pairs)
    assert stored("unary.db", "delegations") == CALLS * (ROUNDS + 1) * (len(CLIENTS) + 1)


def streamed(peer):
    with (
        recorder(peer, "streams.db") as ours,
        mitmdump(peer, *STREAMING) as theirs,
        closing(load.Streams(ours.port, peer.port, STREAMS)) as our_streams,
        closing(load.Streams(theirs.port, peer.port, STREAMS)) as their_streams,
    ):
        pairs = interleaved(partial(cpu_per_event, ours, our_streams), partial(cpu_per_event, theirs, their_streams))
    assert stored("streams.db", "events") == STREAMS * (1 + CHUNKS * (ROUNDS + 1))
    yield Comparison("CPU per paced SSE event", "`mitmdump -q -w`, streaming and storing", 1.5, pairs)


def start(peer):
    pairs = interleaved(
        lambda: time_to_ready(recorder(peer, f"{uuid.uuid4()}.db")), lambda: time_to_ready(mitmdump(peer))
    )
    yield Comparison("Start to ready", "`mitmdump`", 1.2, pairs)


def run():
    with peer_agent() as peer:
        for suite in (unary, streamed, start):
            yield from suite(peer)
