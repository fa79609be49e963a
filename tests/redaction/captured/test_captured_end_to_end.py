"""An agent that handles many kinds of secret is recorded, exported, and replayed offline with dummies."""

import json
import sys
from pathlib import Path

from support.captured.capturing import MODEL_STREAMS, as_body
from support.cli import a2atap
from support.exports import inflated
from support.recordings import on_disk
from support.sockets.scripted import scripted
from support.traffic import Step, encode, result, task

KEY, CLIENT_SECRET = "sk-live-4be1907cd2a35f68", "Cs7Lw2Pv9Rt4Ky7MnQ"
TOKEN, SIGNATURE, PASSWORD = "At3x8Lw2Pv9Rt4Ky7Mn", "Sg5Hd8Jk2Lq9Wz4Xc7V", "Pw6Bn3Mv8Cx1Zl5Ks9D"
AGENT = """
import gzip, json, sys, urllib.error, urllib.parse, urllib.request
origin, (key, client_secret) = sys.argv[1], sys.stdin.read().split()
def call(url, body=None, token=None, **headers):
    if isinstance(body, dict):
        body, headers["Content-Type"] = json.dumps(body).encode(), "application/json"
    if token:
        headers["Authorization"] = "Bearer " + token
    try:
        return urllib.request.urlopen(urllib.request.Request(url, body, headers), timeout=10).read().decode()
    except urllib.error.HTTPError as error:
        return error.read().decode()
def chat(*texts):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text} for text in texts]})
    headers = {"Content-Encoding": "gzip", "Content-Type": "application/json"}
    return call(origin + "/v1/chat/completions", gzip.compress(body.encode()), key, **headers)
def rpc(method, params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
grant = urllib.parse.urlencode({"grant_type": "client_credentials", "client_secret": client_secret})
token = json.loads(call(origin + "/token", grant.encode()))["access_token"]
found = call(origin + "/mcp", rpc("tools/call", {"name": "find"}), token, **{"MCP-Protocol-Version": "2025-06-18"})
found = json.loads(found)["result"]["content"][0]["text"]
print(call(json.loads(found)["link"]))
refusal = json.loads(chat("a placeholder", found))["error"]["message"]
events = chat("a placeholder", found, refusal).split("\\n\\n")[:-1]
said = "".join(json.loads(event[6:])["choices"][0]["delta"]["content"] for event in events)
message = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": said}]}
done = call(origin, rpc("SendMessage", {"message": message}), token, **{"A2A-Version": "1.0"})
print(json.loads(done)["result"]["task"]["id"])
"""


def replies():
    found = json.dumps({"link": f"ORIGIN/file?sv=2024&se=2026-05-11&sig={SIGNATURE}", "password": PASSWORD})
    said = f"Log in with {PASSWORD} or {TOKEN}."
    chunks, headers = MODEL_STREAMS["http://m/v1/chat/completions"]([said[at : at + 9] for at in range(0, 60, 9)])
    return [
        Step(None, [encode({"access_token": TOKEN, "expires_in": 60})]),
        Step(None, [result({"content": [{"type": "text", "text": found}]}, 1)]),
        Step(None, [b"the file"], {"Content-Type": "text/plain"}),
        Step(None, [encode({"error": {"message": f"Slow down, {KEY[:12]}***{KEY[-4:]}"}})], status=429),
        Step(None, list(map(as_body, chunks)), dict(headers)),
        Step(None, [result({"task": task("COMPLETED", "done")}, 1)]),
    ]


def test_no_secret_is_written_and_the_replay_needs_none():
    with scripted(*replies()) as server:
        agent = ["--", sys.executable, "-c", AGENT, server.url]
        live = a2atap("record", "--capture", "all", "--cassette", "c.jsonl", *agent, input=f"{KEY} {CLIENT_SECRET}")
    assert live.returncode == 0, live.stderr
    again = a2atap("replay", "c.jsonl", "--offline", "--strict", *agent, input="placeholder x")
    assert (again.returncode, again.stdout) == (0, live.stdout), again.stderr
    for format in ("har", "html", "otlp"):
        assert a2atap("export", "--run", "1", "--format", format, "-o", f"out.{format}").returncode == 0
    assert "Log in with " in Path("c.jsonl").read_text()
    in_page = "".join(inflated(Path("out.html").read_text()))
    assert "Log in with " in in_page
    written = on_disk() + (live.stderr + again.stderr + in_page).encode()
    secrets = KEY[4:], CLIENT_SECRET, TOKEN, SIGNATURE, PASSWORD
    assert [secret for secret in secrets if secret[:8].encode() in written or secret[-8:].encode() in written] == []
