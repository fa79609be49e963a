"""Delegates files, and the MCP servers that they name."""

import json
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from support.sockets.sdks import ROOT

URI = "https://ext.example/limits/v1"
ON_THE_SDK = {"uri": URI, "command": ["{python}", str(ROOT / "tests/peers/mcp_judge.py")]}


def raw(mode, **more):
    return {"uri": URI, "command": [sys.executable, "-S", str(ROOT / "tests/peers/mcp_raw.py"), mode], **more}


def delegates_file(*entries, name="delegates.json"):
    Path(name).write_text(json.dumps({"delegates": entries}))
    return Path(name)


def tool_calls():
    """The arguments that the raw servers were called with."""
    path = Path("calls.jsonl")
    return [*map(json.loads, path.read_text().splitlines())] if path.exists() else []


def survivors():
    found = []
    for pid in Path("pids").read_text().split():
        with suppress(psutil.NoSuchProcess):
            found += [pid] if psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE else []
    return found
