"""What a recorded call costs, with decoding, redaction, storage and the live lines all on."""

import json
import subprocess
import sys
from functools import partial

from benchmarks import load
from benchmarks.measure import ROUNDS, Comparison, interleaved, mitmdump, serving, tool

CALLS = 1500
CLIENTS = (10, 1)


def cpu_per_call(server, clients):
    requests = [load.send_request(f"Find flight {n} to Lisbon") for n in range(CALLS)]
    return server.cpu_for(partial(load.send_all, requests=requests, clients=clients)) / CALLS


def run():
    with (
        serving([sys.executable, load.__file__, "PORT"]) as peer,
        serving([tool("a2atap"), "record", "--forward", f"http://127.0.0.1:{peer.port}", "--listen", "PORT"]) as ours,
        mitmdump(peer.port, "-w", "flows") as theirs,
    ):
        for clients in CLIENTS:
            pairs = interleaved(partial(cpu_per_call, ours, clients), partial(cpu_per_call, theirs, clients))
            yield Comparison(f"CPU per recorded unary call, {clients} at a time", "`mitmdump -w`", 0.8, pairs)
    [stored] = json.loads(subprocess.check_output([tool("a2atap"), "runs", "--json"]))
    assert stored["delegations"] == CALLS * (ROUNDS + 1) * len(CLIENTS), stored
