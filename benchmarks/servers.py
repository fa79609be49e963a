"""The processes that are measured."""

import contextlib
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil

from a2atap.query.sources import SOURCES
from a2atap.store.read.recording import Recording
from benchmarks import load


def tool(name):
    return str(Path(sys.executable).with_name(name))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Server:
    def __init__(self, process, port):
        self._process, self.port = psutil.Process(process.pid), port

    @property
    def gigabytes(self):
        return self._process.memory_info().rss / 1e9

    @property
    def peak_gigabytes(self):
        """Only on Linux."""
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1e6

    def cpu_for(self, work):
        """Over all its threads, and until it has caught up with what `work` gave it."""
        before = self._cpu()
        work()
        while (spent := self._cpu()) < self._cpu(after=0.35):  # the scrubber makes a pass every 0.25 s
            pass
        return spent - before

    def _cpu(self, after=0):
        time.sleep(after)
        return sum(self._process.cpu_times()[:2])


@contextlib.contextmanager
def serving(command):
    """PORT in the command stands for a free port."""
    port = free_port()
    words = [word.replace("PORT", str(port)) for word in command]
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            if process.poll() is not None:
                sys.exit(f"Did not start: {' '.join(words)}")
            time.sleep(0.005)
        yield Server(process, port)
    finally:
        process.terminate()
        process.wait()


def time_to_ready(starting, request):
    """Until a call is answered, since a port may be open before that."""
    began = time.perf_counter()
    with starting as server:
        load.send_all(server.port, [request], 1)
        return time.perf_counter() - began


def peer_agent():
    return serving([sys.executable, load.__file__, "PORT"])


def recorder(peer, db, *options):
    forward = ["--forward", f"http://127.0.0.1:{peer.port}", "--listen", "PORT"]
    return serving([tool("a2atap"), "record", *forward, "--db", db, *options])


def mitmdump(peer, *options):
    mode = f"reverse:http://127.0.0.1:{peer.port}@127.0.0.1:PORT"
    return serving([tool("mitmdump"), "--mode", mode, "--set", "confdir=mitmproxy", *options])


def stored(db, source, field=None):
    """The number of rows, or one field of each. A figure counts only if nothing was lost on the way to it."""
    with Recording.open(Path(db)) as recording:
        rows = recording.rows(SOURCES[source])
        return [row[field] for row in rows] if field else sum(1 for _ in rows)
