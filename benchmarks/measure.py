"""Rounds are interleaved, so that a machine which speeds up or slows down treats both sides alike."""

import contextlib
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import psutil

ROUNDS = 5


@dataclass
class Comparison:
    work: str
    beside: str
    target: float
    pairs: list
    """Ours and theirs for each round, in thousands of `unit`."""
    unit: str = "ms"

    def __str__(self):
        ours, theirs = (median(side) * 1000 for side in zip(*self.pairs, strict=True))
        ratios = [mine / other for mine, other in self.pairs]
        spread = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        verdict = "" if median(ratios) <= self.target else ", missed"
        figures = " | ".join(f"{figure:.{0 if figure > 50 else 2}f} {self.unit}" for figure in (ours, theirs))
        return f"| {self.work} | {self.beside} | {figures} | {spread} | {self.target}{verdict} |"


def interleaved(ours, theirs):
    """Each is called once to warm up, then once a round."""
    return [(ours(), theirs()) for _ in range(ROUNDS + 1)][1:]


def tool(name):
    return str(Path(sys.executable).with_name(name))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Server:
    def __init__(self, process, port):
        self._process, self.port = psutil.Process(process.pid), port

    def cpu_for(self, work):
        """Over all its threads, and until it has caught up with what `work` gave it."""
        before = sum(self._process.cpu_times()[:2])
        work(self.port)
        time.sleep(0.15)
        return sum(self._process.cpu_times()[:2]) - before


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
            time.sleep(0.02)
        yield Server(process, port)
    finally:
        process.terminate()
        process.wait()


def mitmdump(peer_port, *options):
    mode = f"reverse:http://127.0.0.1:{peer_port}@127.0.0.1:PORT"
    return serving([tool("mitmdump"), "--mode", mode, "--set", "confdir=mitmproxy", *options])
