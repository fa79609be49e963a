"""Follows docs/tutorial.md as a reader does: in one shell, from top to bottom.

It does step 1 in its own way, so that the framework is installed once, and swaps the two ports for free ones.
"""

import contextlib
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

from a2atap.demo.processes import free_ports
from support.cli import command_line
from support.forking import warm_python
from support.sockets.sdks import ROOT, python_with
from support.waiting import wait_for

EXAMPLE = ROOT / "examples" / "tutorial"
# The framework looks up no prices and exports no spans by default. Its one telemetry is in the User-Agent header.
PRELOAD = """
import os
os.environ.update(AGENT_FRAMEWORK_USER_AGENT_DISABLED="true", ENABLE_INSTRUMENTATION="false")
import agent_framework_a2a, anyio._backends._asyncio, httpcore, httpcore2, truststore
from agent_framework.openai import OpenAIChatCompletionClient
from openai.resources.chat import AsyncChat
"""
TIMES_AND_THE_PROXYS_PORT = r"(\d{4}-\d\d-\d\d )?\d\d:\d\d:[\d.]+|\b[\d.]+m?s\b|(?<=proxy at http://127.0.0.1:)\d+"


class Shell:
    def __init__(self, process):
        self._process, self._count = process, 0

    def check(self, command, shown, code=0):
        """Run a command, and check its exit code and that it printed each line that is shown."""
        self._count += 1
        log, status = Path(f"{self._count}.log"), Path(f"{self._count}.status")
        print(f"{{ {command}\n}} >{log} 2>&1 </dev/null; echo $? >{status}", file=self._process.stdin, flush=True)
        exit_code = int(wait_for(lambda: status.exists() and status.read_text(), command, seconds=300))

        def missing():
            return steady_lines(shown) - steady_lines(log.read_text()) - {"...", ""}

        try:
            if command.endswith("&"):
                wait_for(lambda: not missing(), command)
        finally:
            print(f"$ {command}\n{log.read_text()}")
        assert (exit_code, missing()) == (code, set()), command


def steady_lines(text):
    return {line.rstrip() for line in re.sub(TIMES_AND_THE_PROXYS_PORT, "*", text).splitlines()}


@contextlib.contextmanager
def readers_shell():
    """A shell in which `a2atap` and `python` start as forks of interpreters that have done their imports."""
    python = python_with("tutorial", (EXAMPLE / "requirements.txt").read_text().split())
    programs = Path("bin").resolve()
    programs.mkdir()
    for name, words in {"a2atap": command_line(), "python": [warm_python(python, PRELOAD)]}.items():
        (programs / name).write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        (programs / name).chmod(0o755)
    env = {"PATH": f"{programs}:{os.environ['PATH']}", "LANG": "C.UTF-8"}  # and so no real key or proxy
    env |= {name: os.environ[name] for name in ("A2ATAP_HOME", "SSL_CERT_FILE")}
    with subprocess.Popen("bash", stdin=subprocess.PIPE, text=True, env=env, start_new_session=True) as process:
        try:
            yield Shell(process)
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def commands(transcript):
    """Each command with the output that is shown for it, and its exit code, which is 0 unless `echo $?` follows."""
    pattern = r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)(?:\$ echo \$\?\n(\d+)\n)?"
    return [(command, shown, int(code or 0)) for command, shown, code in re.findall(pattern, transcript, re.MULTILINE)]


def edit(path, diff):
    lines = diff.splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))


def test_the_tutorial_works_as_written():
    ports = free_ports("9000", "9001")

    def read(path):
        return re.sub(r"\b900[01]\b", lambda port: str(ports[port[0]]), path.read_text())

    for path in EXAMPLE.glob("*.*"):
        Path(path.name).write_text(read(path))
    agent, page = Path("agent.py"), read(ROOT / "docs" / "tutorial.md")

    with readers_shell() as shell:
        for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
            if language == "console":
                for command in commands(block):
                    shell.check(*command)
            elif language == "diff":
                edit(agent, block)
            elif language == "python":
                assert block in agent.read_text()

        # The page ends with a promise that the reader's test fails if the bug comes back.
        agent.write_text(read(EXAMPLE / "agent.py"))
        shell.check("sh test.sh", "2 reported, 2 lied. 2 of 4 failed.", code=1)
