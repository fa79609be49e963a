"""--isolate, with real namespaces."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from a2a import types as t

from support import forking
from support.cli import a2atap, command_line, forward
from support.recordings import rows
from support.sockets import raw_grpc
from support.sockets.network import private_tls
from support.sockets.scripted import scripted
from support.traffic import CARD_PATH, Step, card, encode, fetch_card, send, task
from support.waiting import free_port, wait_for

ON_CI = bool(os.environ.get("CI"))
pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not (ON_CI or subprocess.run(["unshare", "-Urn", "true"]).returncode == 0),
    reason="needs user namespaces",
)
DONE = send(task("COMPLETED", "ready"))
BODY = DONE.request_bytes.decode()
POST = f"-sS -H Content-Type:application/json -H A2A-Version:1.0 -d '{BODY}'"
DIRECT = f"curl --noproxy '*' {POST}"

OWN_SERVER = """
import http.server, json, sys, threading, urllib.request
got = threading.Event()
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200); self.send_header("Content-Length", "3"); self.end_headers(); self.wfile.write(b"own")
    def do_POST(self):
        print("pushed", b"COMPLETED" in self.rfile.read(int(self.headers["Content-Length"])), flush=True)
        self.do_GET(); got.set()
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
own = f"http://127.0.0.1:{server.server_port}"
print(urllib.request.urlopen(own).read().decode(), flush=True)
body = json.loads(sys.argv[2])
body["params"]["configuration"] = {"taskPushNotificationConfig": {"url": sys.argv[3] if sys.argv[3:] else own}}
headers = {"Content-Type": "application/json", "A2A-Version": "1.0"}
urllib.request.urlopen(urllib.request.Request(sys.argv[1], json.dumps(body).encode(), headers)).read()
got.wait(0.5 if sys.argv[3:] else 20)
"""


@pytest.fixture(scope="module")
def go_client(tmp_path_factory):
    if not (shutil.which("go") or ON_CI):
        pytest.skip("needs Go")
    program, source = tmp_path_factory.mktemp("go") / "ask", Path(__file__).parents[1] / "peers/go/ask.go"
    cache = source.parents[3] / ".tools/go-cache"
    env = os.environ | {"CGO_ENABLED": "0", "GOCACHE": str(cache), "GOPROXY": "off", "GOTOOLCHAIN": "local"}
    subprocess.run(["go", "build", "-o", program, source], env=env, check=True)
    return program


def record(*words, **options):
    return a2atap("record", "--isolate", "--cassette", "c.jsonl", *words, **options)


def replay(*words, **options):
    return a2atap("replay", "c.jsonl", "--isolate", *words, **options)


def test_a_static_go_program_is_recorded_and_replayed_and_reaches_nothing_else(go_client):
    with scripted(DONE, DONE) as plain, scripted(DONE, tls=private_tls()) as secure, scripted(DONE) as other:
        urls = [plain.url, plain.url.replace("127.0.0.1", "localhost"), secure.url, other.url]
        command = ["--", go_client, BODY, *urls]
        names = [f"--name=shop={plain.url}", f"--name=bank={secure.url}"]
        live = record(*names, "--upstream-ca", "ca.pem", *command)
        assert rows("delegations", "peer") == ["shop", "shop", "bank"]
        again = replay("--strict", *names, *command)
    for done in (live, again):
        *answers, refusal = done.stdout.splitlines()
        assert done.returncode == 0 and ["ready" in each for each in answers] == [True] * 3, done
        assert "connection refused" in refusal
    assert [len(each.received) for each in (plain, secure, other)] == [2, 1, 0]


def test_a_tls_peer_is_replayed_at_another_loopback_host_and_at_a_new_port():
    with scripted(DONE, tls=private_tls("localhost")) as peer:
        url, new = peer.url.replace("127.0.0.1", "localhost"), f"https://127.0.0.1:{free_port()}"
        record(f"--name=shop={url}", "--upstream-ca", "ca.pem", "--", "sh", "-c", f"{DIRECT} {url}")
    assert "ready" in replay("--", "sh", "-c", f"{DIRECT} {peer.url}").stdout
    assert "ready" in replay(f"--name=shop={new}", "--", "sh", "-c", f"{DIRECT} {new}").stdout


def test_a_replay_refuses_a_proxied_request_unless_its_kind_is_live():
    with scripted(DONE) as peer, scripted(Step(None, [b"outside"])) as other:
        record(f"--name=shop={peer.url}", "--", "sh", "-c", f"{DIRECT} {peer.url}")
        ipv6 = peer.url.replace("127.0.0.1", "[::1]" if Path("/proc/net/if_inet6").exists() else "localhost")
        command = ["--", "sh", "-c", f"{DIRECT} {ipv6}; curl -sS {other.url}"]
        refused = replay(*command)
        assert "ready" in refused.stdout and "--isolate: refused a request" in refused.stdout and not other.received
        assert replay("--live", "http", *command).stdout.endswith("outside")


def test_behind_a_reverse_proxy_a_peers_own_port_leads_to_its_listener():
    with scripted(DONE, DONE) as peer:
        command = ["--", "sh", "-c", f"{DIRECT} {peer.url}; {DIRECT} $A2ATAP_URL_SHOP"]
        assert record(*forward(shop=peer.url), *command).stdout.count("ready") == 2
        assert rows("delegations", "peer") == ["shop", "shop"]
    again = replay("--strict", *command)
    assert (again.returncode, again.stdout.count("ready")) == (0, 2)


GRPC_CLIENT = """
import grpc, json, sys, urllib.request
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
target = json.load(opener.open(sys.argv[1]))["supportedInterfaces"][0]["url"]
channel = grpc.insecure_channel(target, [("grpc.enable_http_proxy", 0)])
print(target, channel.unary_unary("/lf.a2a.v1.A2AService/SendMessage")(bytes.fromhex(sys.argv[2]), timeout=20))
"""


@pytest.mark.parametrize("flag", ["--name", "--reverse"])
def test_a_grpc_port_on_a_card_leads_to_the_tap(flag):
    answer = t.SendMessageResponse(message=raw_grpc.said("ready", t.Role.ROLE_AGENT).message).SerializeToString()
    with raw_grpc.serving(SendMessage=lambda *_: iter([answer])) as service:
        target = service.url.removeprefix("http://")
        interface = {"url": target, "protocolBinding": "GRPC", "protocolVersion": "1.0"}
        with scripted(fetch_card(card(supportedInterfaces=[interface]))) as peer:
            sent = raw_grpc.said("hi").SerializeToString().hex()
            command = ["--", sys.executable, "-c", GRPC_CLIENT, peer.url + CARD_PATH, sent]
            live = record(flag, f"shop={peer.url}", *command)
    assert rows("delegations", "peer", "reply") == [("shop", "ready")], live
    again = replay("--strict", *command)
    assert again.returncode == 0 and "ready" in again.stdout
    assert again.stdout.startswith(target) is (flag == "--name")


def test_the_commands_own_server_is_reached_through_the_proxy_and_by_pushes():
    with scripted(send(task("WORKING"))) as peer:
        command = ["--", sys.executable, "-c", OWN_SERVER, peer.url, BODY]
        words = command_line("record", "--isolate", "--capture-push", "--cassette", "c.jsonl", *command)
        with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as live:
            wait_for(lambda: peer.received and "working" in rows("tasks", "state"), "the send")
            webhook = json.loads(peer.received[0].body)["params"]["configuration"]["taskPushNotificationConfig"]["url"]
            push = ["curl", "-sS", "--noproxy", "*", "--json", encode({"task": task("COMPLETED")}), webhook]
            subprocess.run(push, capture_output=True)
            assert live.stdout.read() == "own\npushed True\n"
    assert replay(*command).stdout == "own\npushed True\n"
    with scripted(Step(None, [b""])) as outside:
        assert "the command itself does not listen there" in replay(*command, outside.url).stderr
    assert not outside.received


def test_the_process_behind_an_isolated_connection_is_found():
    script = """
import socket, subprocess, sys
from a2atap.analysis.processes import Processes
from a2atap.model.traffic import ClientConnection
from a2atap.server.isolation import Isolation
isolation = Isolation()
server = isolation.listen("127.0.0.1", 8700, 1)
dial = "import socket; socket.create_connection(('127.0.0.1', 8700)).recv(1)"
child = subprocess.Popen([sys.executable, "-c", dial], preexec_fn=isolation.enter)
connection, address = server.accept()
print(Processes().pid_of(ClientConnection("c", *address, connected_at=0)) == child.pid)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=30).stdout == "True\n"


def test_the_taps_private_port_is_never_one_that_the_command_has():
    """The tap would otherwise ask the command's server for a replayed stream."""
    script = """
import socket, subprocess, sys
from a2atap.server import listeners
from a2atap.server.isolation import Isolation
isolation, taken, free = Isolation(), socket.create_server(("127.0.0.1", 0)), socket.create_server(("127.0.0.1", 0))
serve = "import socket, sys; s = socket.create_server(('127.0.0.1', int(sys.argv[1]))); print(flush=True); input()"
def command_on(bound):
    command = [sys.executable, "-c", serve, str(bound.getsockname()[1])]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, preexec_fn=isolation.enter)
(first := command_on(taken)).stdout.readline()
offered, tap = [free, taken], listeners.Listeners(isolation=isolation)
listeners.bind_socket = lambda *_: offered.pop()
print(tap.bind_private() is free, command_on(free).wait())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=30)
    assert done.stdout == "True 1\n" and "Address already in use" in done.stderr


def test_the_command_keeps_its_ids_its_input_and_its_exit_code():
    done = record("--", "sh", "-c", "id -u; id -g; cat; exit 7", input="typed")
    assert (done.returncode, done.stdout) == (7, f"{os.getuid()}\n{os.getgid()}\ntyped")


@pytest.mark.parametrize("how", ["SIGTERM", "SIGKILL"])
def test_nothing_outlives_a_tap_that_is_stopped(how):
    words = command_line("record", "--isolate", "--", "sh", "-c", "echo $PPID; exec sleep 60")
    with forking.start(words, stdout=subprocess.PIPE) as tap:
        children = psutil.Process(int(tap.stdout.readline())).children(recursive=True)
        tap.send_signal(getattr(signal, how))
        assert tap.wait(20) == (143 if how == "SIGTERM" else -9)

    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(lambda: all(map(is_gone, children)), "the end of the command and the helpers")


def test_a_user_who_is_not_root(go_client):
    """A user namespace gives the tap another id and no capabilities, with the files of the test still in reach."""
    as_user = ["unshare", "--map-user=1234", "--map-group=1234"]
    with scripted(DONE) as peer, scripted(DONE) as other:
        command = ["sh", "-c", 'id -u; grep CapEff /proc/self/status; "$@"', "sh", go_client, BODY, peer.url, other.url]
        words = command_line("record", "--isolate", f"--name=shop={peer.url}", "--", *command, fresh=True)
        user, capabilities, answer, refusal = subprocess.check_output([*as_user, *words], text=True).splitlines()
    assert (user, int(capabilities.split()[1], 16)) == ("1234", 0)
    assert "ready" in answer and "connection refused" in refusal and rows("delegations", "peer") == ["shop"]


def test_without_namespaces_the_command_is_not_run():
    forbid = ["unshare", "-Ur", "sh", "-c", 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"', "sh"]
    words = command_line("record", "--isolate", "--", "touch", "ran", fresh=True)
    done = subprocess.run([*forbid, *words], capture_output=True, text=True)
    assert done.returncode == 3 and "can't make a network namespace" in done.stderr, done.stderr
    assert "user.max_user_namespaces" in done.stderr and not Path("ran").exists() and not Path("a2atap.db").exists()


def test_it_needs_a_command():
    done = record()
    assert done.returncode == 2 and "--isolate needs a command" in done.stderr


def test_chaos_isolates_each_run():
    with scripted(DONE) as peer:
        command = ["--", "sh", "-c", f"{DIRECT} {peer.url} | grep ready"]
        record(f"--name=shop={peer.url}", *command)
        done = a2atap("chaos", "c.jsonl", "--isolate", "--fault", "state=failed", "--json", *command)
    assert [each["verdict"] for each in json.loads(done.stdout)] == ["reported"] and len(peer.received) == 1
