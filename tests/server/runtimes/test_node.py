import contextlib
import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from a2atap.server.runtimes import node
from support.cli import Tap, a2atap
from support.recordings import on_disk, rows
from support.sockets.network import company_proxy, private_tls
from support.sockets.sdks import program

GET = "fetch(process.argv[1]).then((r) => r.text()).then(console.log, (error) => console.log(error.cause.message))"
# fetch compiles its HTTP parser on first use, and only then listens to its socket.
SLOW_PARSER = "const {compile} = WebAssembly;"
SLOW_PARSER += "WebAssembly.compile = (b) => timers.promises.setTimeout(300, b).then(compile);"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if self.path == "/endless":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nfirst\r\n")
        elif self.path == "/redirect":
            self.wfile.write(b"HTTP/1.1 307 Moved\r\nLocation: /moved\r\nContent-Length: 0\r\n\r\n")
        else:
            self.answer(self.path.encode())

    def do_POST(self):
        self.answer(self.rfile.read(int(self.headers["Content-Length"])))

    def answer(self, body):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))


@contextlib.contextmanager
def serving(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(autouse=True)
def _needs_node():
    program("js", "client")


def run_node(*words, **variables):
    env = os.environ | {"NODE_OPTIONS": node.options(), "no_proxy": "", "NO_PROXY": ""} | variables
    return subprocess.run(["node", *words], env=env, capture_output=True, text=True, timeout=60).stdout.strip()


def test_the_official_sdk_is_recorded_and_replayed(agent):
    command = ["--", *program("js", "client"), agent("js"), "send", "stream"]
    real = a2atap("record", "--cassette", "c.jsonl", *command)
    assert real.returncode == 0 and rows("delegations", "reply") == ["ping", "[0][1][2]"]
    again = a2atap("replay", "c.jsonl", "--offline", "--strict", *command)
    assert (again.returncode, again.stdout) == (0, real.stdout) and all(rows("calls", "replayed"))


def test_each_way_to_call_goes_through_the_tap_once_and_other_sockets_do_not():
    client = Path(__file__).with_name("node_client.mjs")
    flags = "--capture", "http", "--upstream-ca", "ca.pem", "--proxy-auth", "me:p@ss word-1"
    with serving() as plain, serving(private_tls()) as secure:
        done = a2atap("record", *flags, "--", "node", client, plain, secure)
    paths = {name: f"/{name}" for name in ("dispatcher", "get", "agent", "child")}
    seen = {"redirect": ["/moved", True], "large": True, "abort": ["first", "AbortError"], **paths}
    others = {"byItself": "/itself", "socketPort": int(plain.rpartition(":")[2])}
    assert json.loads(done.stdout or "{}") == {"plain": seen, "secure": seen, **others}, done.stderr
    called = [
        url + path for url in (plain, secure) for path in ("/redirect", "/moved", "/", "/endless", *paths.values())
    ]
    assert sorted(rows("http_calls", "url")) == sorted([*called, f"{plain}/itself"])
    assert b"ss word-1" not in on_disk()


@pytest.mark.parametrize("script", [GET, SLOW_PARSER + GET], ids=["at once", "before fetch listens"])
def test_a_refused_tunnel_is_an_error_that_says_why(script):
    with serving() as url, Tap("record", "--proxy-auth", "me:password-1") as tap:
        for target in (url, url.replace("http", "https")):
            assert "407" in run_node("-e", script, target, http_proxy=tap.proxy, https_proxy=tap.proxy)


def test_no_proxy_and_a_proxy_that_the_program_chose_are_respected():
    script = "http.get(process.argv[1], {path: process.argv[2]}, (response) => response.pipe(process.stdout))"
    with serving() as url, company_proxy() as given, company_proxy() as chosen:
        proxy = f"http://{given.address}"
        assert run_node("-e", GET, f"{url}/a", http_proxy=proxy, no_proxy="example.com, 127.0.0.1") == "/a"
        assert run_node("-e", script, f"http://{chosen.address}", f"{url}/b", http_proxy=proxy) == "/b"
    assert (len(given.heads), len(chosen.heads)) == (0, 1)


def test_the_users_options_are_kept_and_the_scripts_path_may_have_spaces(monkeypatch):
    (folder := Path('my "naïve" tools').absolute()).mkdir()
    monkeypatch.setattr(node, "_SCRIPT", Path(shutil.copy(node._SCRIPT, folder)))
    monkeypatch.setenv("NODE_OPTIONS", "--title=mine")
    monkeypatch.setenv("NODE_OPTIONS", first := node.options())
    assert node.options() == first
    with serving() as url, company_proxy() as proxy:
        script = f"console.log(process.title); {GET}"
        assert run_node("-e", script, f"{url}/a", http_proxy=f"http://{proxy.address}") == "mine\n/a"
    assert len(proxy.heads) == 1
