"""Imports the HAR files that mitmdump, Playwright's Chromium and a2atap write of real traffic."""

import json
import subprocess
import sys
from pathlib import Path

from support.chromium import chromium
from support.cli import Tap, a2atap
from support.forking import warm_python
from support.recordings import on_disk, rows
from support.sockets.sdks import play, running_agent
from support.traffic import message, rpc
from support.waiting import free_port, is_listening, wait_for

TOKEN = "tok-7Hq2Lm9XbV4cZr8K"
FETCH = """async ([calls, token]) => {
    await (await fetch("/.well-known/agent-card.json")).text();
    const headers = {"Content-Type": "application/json", "A2A-Version": "1.0", Authorization: `Bearer ${token}`};
    for (const call of calls) await (await fetch("/", {method: "POST", headers, body: JSON.stringify(call)})).text();
}"""


def rules_broken(*flags):
    return {each["rule"] for each in json.loads(a2atap("query", "findings", "--json", *flags).stdout)}


def check_import_and_replay(url):
    done = a2atap("import", "x.har", "--name", f"shop={url}", "--cassette", "c.jsonl")
    assert (done.returncode, done.stderr) == (0, "")
    Path("x.har").unlink()
    replies = rows("delegations", "reply")
    assert replies[0] == "café ☕" and replies[1].startswith("雪 [redacted:") and TOKEN.encode() not in on_disk()
    assert a2atap("lint").returncode == 0 and not rules_broken() & {"stream/buffered", "http/not-kept"}
    with Tap("replay", "c.jsonl", "--mode", "reverse", "--offline") as tap:
        assert a2atap("send", tap.urls["shop"], "echo café ☕", "--stream").stdout.strip() == "café ☕"


def test_mitmdump(agent):
    url, port = agent("py"), free_port()
    options = ["-q", "--listen-host", "127.0.0.1", "-p", str(port), "--set", "hardump=x.har", "--set", "confdir=."]
    with subprocess.Popen([warm_python(), Path(sys.executable).with_name("mitmdump"), *options]) as mitmdump:
        try:
            wait_for(lambda: is_listening(port), "mitmdump")
            proxy = {"http_proxy": f"http://127.0.0.1:{port}", "no_proxy": "", "NO_PROXY": ""}
            a2atap("send", url, "echo café ☕", "--stream", env=proxy)
            a2atap("send", url, f"echo 雪 {TOKEN}", "-H", f"Authorization: Bearer {TOKEN}", env=proxy)
        finally:
            mitmdump.terminate()
    check_import_and_replay(url)


def test_chromium(agent):
    calls = [
        rpc("SendStreamingMessage", {"message": message("echo café ☕")}),
        rpc("SendMessage", {"message": message(f"echo 雪 {TOKEN}")}),
    ]
    with chromium() as browser:
        with browser.new_context(record_har_path="x.har") as context:
            page = context.new_page()
            page.goto(f"{agent('py')}/no-such-page")
            page.evaluate(FETCH, [calls, TOKEN])
    check_import_and_replay(agent("py"))


def test_an_export_comes_back_with_its_peers_pushes_and_grpc():
    with running_agent("py", "--grpc-port", str(free_port())) as url:
        with Tap("record", "--reverse", f"shop={url}", "--capture-push") as tap:
            play("py", tap.url, "send stream push")
            a2atap("send", tap.url, "chunks 3", "--stream", "--binding", "grpc")
            a2atap("task", "get", tap.url, "no-such-task", "--binding", "grpc")
    a2atap("export", "--format", "har", "-o", "x.har")
    assert a2atap("import", "x.har", "--db", "b.db", "--cassette", "c.jsonl").returncode == 0
    calls = "calls", "peer", "method", "binding", "status", "error", "ended"
    for fields in (calls, ("delegations", "peer", "state", "text", "reply")):
        assert rows(*fields, db=Path("b.db")) == rows(*fields)
    assert "PushNotification" in str(rows(*calls)) and "grpc" in str(rows(*calls))
    assert rules_broken("--db", "b.db") <= rules_broken()
    with Tap("replay", "c.jsonl", "--offline") as tap:
        assert a2atap("send", tap.urls["shop"], "chunks 3", "--stream", "--binding", "grpc").stdout == "[0][1][2]\n"
