"""A call that takes several hops, through a redirect or a gateway, counts once and replays."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from support.cli import a2atap
from support.forking import warm_python

# Plays a model, an MCP server and a rates API. Given the address of another, it is a gateway to that one.
SERVER = """
import json, sys, urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        is_moved = self.path.endswith("/") or self.path.startswith("/old")
        if is_moved:
            reply = b""
        elif self.path == "/mcp":
            content = [{"type": "text", "text": self.upstream("/rates", b"{}").decode()}]
            reply = json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"content": content}}).encode()
        elif sys.argv[1:]:
            if b"rude" in body:
                self.upstream(self.path, body.replace(b"rude", b"Is this rude?"))
            reply = self.upstream(self.path, body)
        else:
            choices = [{"index": 0, "message": {"role": "assistant", "content": "hello"}}]
            reply = json.dumps({"choices": choices, "usage": {"prompt_tokens": 40, "completion_tokens": 7}}).encode()
        self.send_response(307 if is_moved else 200)
        self.send_header("Location", self.path.removeprefix("/old").rstrip("/"))
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)
    def upstream(self, path, body):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({"http": self.headers["X-Proxy"]}))
        request = urllib.request.Request(sys.argv[1] + path, body, {"Content-Type": "application/json"})
        return opener.open(request).read()
server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
"""
AGENT = """
import httpx, os, sys
prompt = {"model": "tiny", "messages": [{"role": "user", "content": "hi"}]}
tool = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "rate", "arguments": {}}}
with httpx.Client(follow_redirects=True, headers={"X-Proxy": os.environ["HTTP_PROXY"]}) as client:
    print(client.post(sys.argv[1] + "/old/v1/chat/completions", json=prompt).json())
    print(client.post(sys.argv[1] + "/mcp/", json=tool).json())
    client.post(sys.argv[1] + "/mcp/", json=tool | {"params": {"name": "lost"}}, follow_redirects=False)
"""


@pytest.fixture(scope="module")
def gateway():
    urls, processes = [], []
    for _ in range(2):
        processes.append(
            subprocess.Popen([sys.executable, "-S", "-c", SERVER, *urls], stdout=subprocess.PIPE, text=True)
        )
        urls.append(processes[-1].stdout.readline().strip())
    yield urls[-1]
    for process in processes:
        process.kill()
        process.communicate()


def rows(source, *fields, at):
    return [tuple(row[name] for name in fields) for row in json.loads(a2atap("query", source, "--json", *at).stdout)]


def test_redirects_and_a_gateways_calls_count_once_and_replay_strictly(gateway):
    Path("agent.py").write_text(AGENT)
    command = ["--", warm_python(), "agent.py", gateway]
    live = a2atap("record", "--capture", "all", "--cassette", "c.jsonl", *command)
    assert "1 model call (tokens 40 in, 7 out); 2 tool calls; 4 HTTP calls" in live.stderr
    server = gateway.removeprefix("http://")
    for at in ([], ["--cassette", "c.jsonl"]):
        assert rows("model_calls", "id", "input_tokens", "error", at=at) == [("m1", 40, None)]
        assert rows("tool_calls", "id", "tool", "error", at=at) == [("t1", "rate", None), ("t2", "lost", "HTTP 307")]
        hops = [(307, None, None), (200, None, server)] * 2
        assert rows("http_calls", "status", "error", "caller", at=at) == hops
    again = a2atap("replay", "c.jsonl", "--strict", "--offline", *command)
    assert (again.returncode, again.stdout) == (0, live.stdout), again.stderr
    assert "1 model call (tokens 40 in, 7 out); 2 tool calls; 2 HTTP calls" in again.stderr


def test_a_prompt_of_the_gateways_own_is_a_model_call(gateway):
    Path("agent.py").write_text(AGENT.replace('"hi"', '"rude"'))
    a2atap("record", "--capture", "model", "--", warm_python(), "agent.py", gateway)
    own = "Is this rude?", gateway.removeprefix("http://")
    assert rows("model_calls", "text", "caller", at=[]) == [("rude", None), own]
