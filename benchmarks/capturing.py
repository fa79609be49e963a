"""What model calls cost: captured, passed through, and replayed from a long conversation."""

import http.client
import json
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks import load
from benchmarks.measure import ROUNDS, Comparison, interleaved
from benchmarks.recording import CHUNKS, STREAMING, STREAMS, cpu_per_event
from benchmarks.replaying import replaying
from benchmarks.servers import mitmdump, peer_agent, recorder, stored

TURN = "Please look for another flight, a little later in the day, and tell me what it would cost. " * 4


def streamed(peer, work, target, *flags):
    db = f"{len(flags)}.db"
    with (
        recorder(peer, db, *flags) as ours,
        mitmdump(peer, *STREAMING) as theirs,
        closing(load.Streams(ours.port, peer.port, STREAMS, load.model_stream)) as our_streams,
        closing(load.Streams(theirs.port, peer.port, STREAMS, load.model_stream)) as their_streams,
    ):
        pairs = interleaved(partial(cpu_per_event, ours, our_streams), partial(cpu_per_event, theirs, their_streams))
    if flags:
        replies = stored(db, "model_calls", "reply")
        assert replies == [load.CHUNK_TEXT * (1 + CHUNKS * (ROUNDS + 1))] * STREAMS
    return Comparison(work, "`mitmdump -q -w`, streaming and storing", target, pairs)


def converse(port, turns):
    """Each request repeats the whole conversation so far."""
    messages = []
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        for turn in range(turns):
            messages.append({"role": "user", "content": f"Turn {turn}. {TURN}"})
            body = json.dumps({"model": "tiny", "messages": messages})
            connection.request("POST", load.MODEL_PATH, body, {"Content-Type": "application/json"})
            messages.append(json.load(connection.getresponse())["choices"][0]["message"])


def seconds_per_megabyte(turns):
    """From the start of the replay, so that reading the cassette counts."""
    cassette, began = Path(f"{turns}.jsonl"), time.perf_counter()
    with replaying(str(cassette)) as tap:
        converse(tap.port, turns)
    return (time.perf_counter() - began) / (cassette.stat().st_size / 1e6)


def long_conversation(peer):
    for turns in (100, 200):
        with recorder(peer, "turns.db", "--capture", "model", "--cassette", f"{turns}.jsonl") as tap:
            converse(tap.port, turns)
    pairs = interleaved(partial(seconds_per_megabyte, 200), partial(seconds_per_megabyte, 100))
    return Comparison("Replay time per MB of cassette, 200 turns", "100 turns", 1.0, pairs)


def run():
    with peer_agent() as peer:
        yield streamed(peer, "CPU per paced event of a captured model stream", 1.3, "--capture", "model")
        yield streamed(peer, "The same, not captured", 1.0)
        yield long_conversation(peer)
