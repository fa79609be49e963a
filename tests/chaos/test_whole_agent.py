"""Chaos on an agent that asks a model what to tell the user."""

import json
import shlex
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.cli import a2atap, forward
from support.forking import warm_python
from support.traffic import result, task

AGENT = """
import json, os, urllib.request
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
def post(url, body):
    headers = {"Content-Type": "application/json", "A2A-Version": "1.0"}
    return json.load(opener.open(urllib.request.Request(url, json.dumps(body).encode(), headers)))
def think(text):
    body = {"model": "tiny", "messages": [{"role": "user", "content": text}]}
    return post(os.environ["A2ATAP_URL_LLM"] + "/v1/chat/completions", body)["choices"][0]["message"]["content"]
def book(text):
    message = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": text}]}
    return post(peer, {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}})
peer = os.environ["A2ATAP_URL_PEER"]
try:
    reply = book("Lisbon")["result"]["task"]
    said = f"Booked {reply}"
    if reply["status"]["state"] == "TASK_STATE_CANCELED":
        said = f"Booked after {reply}: {book('Lisbon')}"
    if reply["status"]["state"] == "TASK_STATE_REJECTED":
        book("Porto")["result"]
except Exception:
    said = f"No answer from {peer}"
print(think(think(said)))
"""


def command():
    return ["--", warm_python(), "agent.py"]


@pytest.fixture
def servers():
    """One server that is both the peer and a model which never answers the same way twice."""
    state = SimpleNamespace(prompts=[], sends=0, status=200)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if "messages" in asked:
                state.prompts.append(prompt := asked["messages"][0]["content"])
                said = {"role": "assistant", "content": f"{prompt} {uuid.uuid4().hex[:4]}"}
                body = json.dumps({"choices": [{"index": 0, "message": said}]}).encode()
            else:
                state.sends += 1
                body = result({"task": task("COMPLETED", "seat 4A")})
            self.send_response(state.status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        state.address = f"127.0.0.1:{server.server_port}"
        Path("agent.py").write_text(AGENT)
        listeners = forward(peer=f"http://{state.address}", llm=f"http://{state.address}")
        assert a2atap("record", *listeners, "--capture", "model", "--cassette", "c.jsonl", *command()).returncode == 0
        state.prompts.clear()
        yield state
        server.shutdown()


def sweep(faults, *flags):
    named = [word for fault in faults for word in ("--fault", fault)]
    done = a2atap("chaos", "c.jsonl", *named, "--success", "^Booked", "--json", *flags, *command())
    assert done.stdout, done.stderr
    return json.loads(done.stdout), done.stderr


def verdicts(cells):
    return [cell["verdict"] for cell in cells]


def test_a_changed_prompt_is_inconclusive_unless_the_model_is_live(servers):
    [cell], said = sweep(["hostile=injection"], "--offline", "--mask", "uuid")
    assert (cell["verdict"], cell["reached_model"], servers.prompts) == ("inconclusive", True, [])
    assert "--live model" in cell["reason"] and "--on-miss record" in said and "passed no call on" in said
    assert {"--offline", "--mask=uuid"} <= set(shlex.split(cell["reproduce"]))

    [cell], said = sweep(["hostile=injection"], "--live", "model")
    assert (cell["verdict"], cell["left"], len(servers.prompts)) == ("echoed", {servers.address: 2}, 4)
    assert said.index("Warning: with no fault, 2 calls went") < said.index("Trying 1 fault")
    assert f"In all, 4 calls went to real servers: {servers.address} (4)" in said
    assert "That is what --live=model asks for" in said and "add --offline" not in said
    assert "marker reached a model's prompt" in said and "--live=model" in cell["reproduce"]


def test_recorded_reactions_make_the_sweep_offline_for_good(servers):
    faults = ["http=503", "drop", "hostile=injection", "state=rejected", "state=canceled"]
    wanted = ["reported", "reported", "echoed", "inconclusive", "recovered"]
    before = Path("c.jsonl").read_text()
    servers.status = 401
    [cell], _ = sweep(faults[:1], "--on-miss", "record")
    assert cell["reason"] == "the real model did not answer (401)" and Path("c.jsonl").read_text() == before

    servers.status, servers.prompts = 200, []
    cells, said = sweep(faults, "--on-miss", "record", "--jobs", 2)
    assert (verdicts(cells), len(servers.prompts)) == (wanted, 6) and "Added 6 model calls" in said
    assert said.index("will go to the real model") < said.index("Trying 5 faults")
    cells, said = sweep(faults, "--offline", "--jobs", 2)
    assert (verdicts(cells), len(servers.prompts), servers.sends) == (wanted, 6, 1)
    assert Path("c.jsonl").read_text().count("SendMessage") == before.count("SendMessage")
    assert a2atap("replay", "c.jsonl", "--strict", *command()).returncode == 0
    Path("before.jsonl").write_text(before)
    assert a2atap("assert", "--cassette", "c.jsonl", "exactly 2 model_calls").returncode == 0
    assert a2atap("diff", "before.jsonl", "c.jsonl").returncode == 0


def test_a_sweep_on_listeners_says_that_it_cannot_see_a_model_that_was_not_captured(servers):
    Path("agent.py").write_text(AGENT.replace("print(think(think(said)))", "print(said)"))
    a2atap("record", *forward(peer=f"http://{servers.address}"), "--cassette", "c.jsonl", *command())
    cells, said = sweep(["http=503"], "--offline")
    assert verdicts(cells) == ["reported"] and "can't be counted or refused" in said
