"""Records examples/flights.jsonl anew, against the demo's flights agent. `make recordings` runs it."""

import subprocess
import sys
import tempfile

from a2atap.demo.processes import agents, free_ports

ports = free_ports("flights")
with agents(ports), tempfile.TemporaryDirectory() as scratch:
    flags = [f"--forward=flights=http://127.0.0.1:{ports['flights']}", f"--db={scratch}/a.db"]
    record = [sys.executable, "-m", "a2atap", "record", *flags, "--cassette=examples/flights.jsonl"]
    subprocess.run([*record, "--", sys.executable, "examples/naive.py"], check=True)
