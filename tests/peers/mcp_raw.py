"""An MCP server with no SDK, which starts at once. Its argument says how it behaves."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

mode = sys.argv[1]


def say(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def answer(text):
    return {"result": {"content": [{"type": "text", "text": text}]}}


def called(arguments):
    with Path("calls.jsonl").open("a") as calls:
        print(json.dumps(arguments), file=calls)
    return {
        "prose": answer("all is well"),
        "string-ok": answer('{"ok": "true"}'),
        "empty": {"result": {"content": []}},
        "shapeless": {"result": {"content": 7}},
        "error": {"error": {"code": -32603, "message": "it broke"}},
        "echo": answer(json.dumps({"ok": False, "saw": f"{[*arguments.values()]} {os.environ.get('KEY')}"})),
    }.get(mode, answer('{"ok": true}'))


if mode in ("silent", "parent", "daemon"):
    env = None if mode == "parent" else {"PATH": os.environ["PATH"]}
    child = subprocess.Popen(["sleep", "60"], start_new_session=True, env=env)
    Path("pids").write_text(f"{os.getpid()} {child.pid}")
if mode == "silent":
    time.sleep(60)
if mode == "dead":
    sys.exit(f"\x1b[2Jno licence for {os.environ.get('KEY')}")
if mode == "banner":
    print("Welcome!", flush=True)
if mode in ("long-line", "loud"):
    print("x" * 5 * 2**20, end="", file=sys.stdout if mode == "long-line" else sys.stderr, flush=True)
if mode == "chatty":
    for _ in range(100):
        say(method="notifications/nothing")
for request in map(json.loads, sys.stdin):
    params = request.get("params") or {}
    if request["method"] == "initialize":
        info = {"capabilities": {"tools": {}}, "serverInfo": {"name": "raw", "version": "1"}}
        say(id=request["id"], result={"protocolVersion": params["protocolVersion"], **info})
    elif request["method"] == "tools/list":
        name, more = ("judge", {}) if params.get("cursor") else ("other", {"nextCursor": "2"})
        say(id=request["id"], result={"tools": [{"name": name, "inputSchema": {"type": "object"}}], **more})
    elif request["method"] == "tools/call":
        say(id=request["id"], **called(params["arguments"]))
        if mode in ("parent", "daemon"):
            break
