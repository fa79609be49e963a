"""What recording costs, with decoding, redaction, storage and the live lines all on."""

import secrets
import sys
import uuid
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import load
from benchmarks.measure import ROUNDS, Comparison, interleaved
from benchmarks.servers import mitmdump, peer_agent, recorder, stored, time_to_ready

CALLS = 1000
TARGET_BY_CLIENTS = {10: 0.65, 1: 0.75}
SLOW_CALLS, SLOW_PAUSE = 100, 0.05
FILE_BYTES = 20 * 2**20
STREAMS, CHUNKS, PAUSE = 10, 100, 0.002
STREAMING = ("-q", "-w", "streams", "--set", "stream_large_bodies=1", "--set", "store_streamed_bodies=true")


def cpu_per_call(server, clients, calls=CALLS, **options):
    return server.cpu_for(partial(load.send_all, server.port, load.flights(calls), clients, **options)) / calls


def cpu_per_chunked_call(server):
    return server.cpu_for(partial(load.send_all, server.port, load.flights(CALLS, load.CHUNKED), 4)) / CALLS


def added_latency(server, peer):
    through, direct = (median(load.send_all(each.port, load.flights(CALLS), 1)) for each in (server, peer))
    return through - direct


def cpu_per_event(server, streams):
    return server.cpu_for(partial(streams.flow, CHUNKS, PAUSE)) / (STREAMS * CHUNKS)


def cost_of_a_file(starting, request):
    """The CPU time and the peak memory of a new server whose first call has a file."""
    with starting as server:
        return server.cpu_for(partial(load.send_all, server.port, [request], 1)), server.peak_gigabytes


def unary(peer):
    with recorder(peer, "unary.db") as ours, mitmdump(peer, "-w", "flows") as theirs:
        for clients, target in TARGET_BY_CLIENTS.items():
            pairs = interleaved(partial(cpu_per_call, ours, clients), partial(cpu_per_call, theirs, clients))
            yield Comparison(f"CPU per recorded unary call, {clients} at a time", "`mitmdump -w`", target, pairs)
        pairs = interleaved(partial(cpu_per_chunked_call, ours), partial(cpu_per_chunked_call, theirs))
        yield Comparison("The same, 4 at a time, with a chunked reply of 1 KB", "`mitmdump -w`", 0.75, pairs)
        pairs = interleaved(partial(added_latency, ours, peer), partial(added_latency, theirs, peer))
        yield Comparison("Added median latency, one client", "`mitmdump -w`", 1.0, pairs)
    assert stored("unary.db", "delegations") == CALLS * (ROUNDS + 1) * (len(TARGET_BY_CLIENTS) + 2)


def slow_enough_to_lint(peer):
    """The other rows' traffic is too fast for a tap to lint as it passes."""
    with recorder(peer, "slow.db") as ours, mitmdump(peer, "-w", "slow") as theirs:
        pairs = interleaved(*(partial(cpu_per_call, each, 1, SLOW_CALLS, pause=SLOW_PAUSE) for each in (ours, theirs)))
    yield Comparison("CPU per recorded call, 20 a second, with live lint", "`mitmdump -w`", None, pairs)


def fresh_tokens(peer):
    with recorder(peer, "fresh.db") as fresh, recorder(peer, "fixed.db") as fixed:
        pairs = interleaved(
            partial(cpu_per_call, fresh, 4, token=secrets.token_urlsafe), partial(cpu_per_call, fixed, 4)
        )
    assert stored("fresh.db", "delegations") == CALLS * (ROUNDS + 1)
    yield Comparison("CPU per recorded call, with a fresh bearer token on each", "one fixed token", 1.2, pairs)


def file_part(peer):
    if sys.platform != "linux":
        return
    request = load.file_request(FILE_BYTES)
    rounds = interleaved(
        lambda: cost_of_a_file(recorder(peer, "files.db"), request),
        lambda: cost_of_a_file(mitmdump(peer, "-w", "files"), request),
    )
    assert Path("files.db").stat().st_size > FILE_BYTES * (ROUNDS + 1)
    cpu, memory = zip(*(zip(ours, theirs, strict=True) for ours, theirs in rounds), strict=True)
    yield Comparison("CPU to record a file part of 20 MiB", "`mitmdump -w`", 3, cpu)
    yield Comparison("The same, peak memory", "`mitmdump -w`", 2, memory, "MB")


def streamed(peer):
    with (
        recorder(peer, "streams.db") as ours,
        mitmdump(peer, *STREAMING) as theirs,
        closing(load.Streams(ours.port, peer.port, STREAMS)) as our_streams,
        closing(load.Streams(theirs.port, peer.port, STREAMS)) as their_streams,
    ):
        pairs = interleaved(partial(cpu_per_event, ours, our_streams), partial(cpu_per_event, theirs, their_streams))
    assert stored("streams.db", "events") == STREAMS * (1 + CHUNKS * (ROUNDS + 1))
    yield Comparison("CPU per paced SSE event", "`mitmdump -q -w`, streaming and storing", 1.2, pairs)


def start(peer):
    [request] = load.flights(1)
    pairs = interleaved(
        lambda: time_to_ready(recorder(peer, f"{uuid.uuid4()}.db"), request),
        lambda: time_to_ready(mitmdump(peer), request),
    )
    yield Comparison("Start to ready: record", "`mitmdump`", 1.0, pairs)


def run():
    with peer_agent() as peer:
        for suite in (unary, slow_enough_to_lint, fresh_tokens, file_part, streamed, start):
            yield from suite(peer)
