"""Agents and clients on the official SDKs: `py` (Python 1.x), `py03` (Python 0.3) and `js` (JavaScript 1.x)."""

import contextlib
import fcntl
import functools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import forking
from support.forking import warm_python
from support.waiting import free_port, is_listening, wait_for

ROOT = Path(__file__).resolve().parents[3]
PEERS = ROOT / "tests" / "peers"
TOOLS = ROOT / ".tools"
PY03 = ["a2a-sdk[http-server,signing]==0.3.26", "cryptography", "uvicorn"]
PY03_PRELOAD = "import a2a.client, a2a.server.apps, anyio._backends._asyncio, httpcore, uvicorn"


def _build_once(name, recipe, *commands):
    """Test workers share the result, which is built anew when its recipe changes."""
    TOOLS.mkdir(exist_ok=True)
    with (TOOLS / f"{name}.built").open("a+") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)
        stamp.seek(0)
        if stamp.read() != recipe:
            for command in commands:
                subprocess.run(command, cwd=PEERS, check=True)
            stamp.truncate(0)
            stamp.write(recipe)


def python_with(name, requirements):
    """The interpreter of a virtual environment that has these requirements, and is built on first use."""
    uv, python = os.environ.get("UV", "uv"), TOOLS / name / "bin" / "python"
    create = [uv, "venv", "--quiet", "--clear", "--python", sys.executable, TOOLS / name]
    install = [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", python, *requirements]
    _build_once(name, f"{requirements} {sys.version}", create, install)
    return str(python)


@functools.cache
def _interpreter(sdk):
    if sdk == "py":
        return warm_python()
    if sdk == "py03":
        return warm_python(python_with("py03", PY03), PY03_PRELOAD)
    if not (shutil.which("node") and shutil.which("npm")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the JavaScript SDK's peers need Node 20+ and npm")
    _build_once("js", (PEERS / "package-lock.json").read_text(), ["npm", "ci", "--silent", "--ignore-scripts"])
    return "node"


def program(sdk, role):
    return [_interpreter(sdk), str(PEERS / f"{sdk}_{role}.{'mjs' if sdk == 'js' else 'py'}")]


@contextlib.contextmanager
def running_agent(sdk, *flags):
    port = free_port()
    process = forking.start([*program(sdk, "agent"), "--port", str(port), *flags])
    try:
        wait_for(lambda: is_listening(port), f"the {sdk} agent")
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


def play(sdk, url, scenarios, *flags):
    """What the client saw in each of the space-separated scenarios, by name."""
    command = [*program(sdk, "client"), url, *scenarios.split(), *flags]
    done = forking.run(command)
    assert done.stdout, done.stderr
    print(done.stderr, file=sys.stderr)
    return {facts.pop("scenario"): facts for facts in map(json.loads, done.stdout.splitlines())}
