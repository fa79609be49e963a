"""Starts the demo's child processes, and makes sure that none outlives the demo."""

import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from a2atap.util.errors import Unavailable
from a2atap.util.process.own_modules import module_command
from a2atap.util.process.process_tree import ProcessTree
from a2atap.util.process.watchdog import Watchdog

_START_SECONDS = 60


def free_ports(*names: str) -> dict[str, int]:
    with ExitStack() as held:
        return {name: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for name in names}


@contextmanager
def agents(ports: Mapping[str, int]) -> Iterator[None]:
    """Serve each named agent, or the model, on its port."""
    process_tree, started = ProcessTree(), {}
    with Watchdog(process_tree):
        try:
            for name, port in ports.items():
                program = ["a2atap.demo.model"] if name == "model" else ["a2atap.demo.agents", name]
                command = module_command(*program, str(port))
                started[name] = subprocess.Popen(command, stdin=subprocess.DEVNULL, env=process_tree.environment)
            for name, process in started.items():
                await_port(name, ports[name], process)
            yield
        finally:
            for process in started.values():
                process.kill()
                process.wait()


def run_a2atap(*words: str) -> int:
    """Run an a2atap command in a child process, and return its exit code."""
    process_tree = ProcessTree()
    with Watchdog(process_tree):
        return subprocess.run(module_command("a2atap", *words), env=process_tree.environment).returncode


def await_port(name: str, port: int, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    raise Unavailable(f"the demo's {name} server did not start on port {port}.")
