import base64
import json
import os
import socket
import ssl
import subprocess
import threading
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from support.cli import Tap, a2atap, command_line, forward
from support.forking import warm_python
from support.recordings import on_disk, rows
from support.sockets.network import ask, company_proxy, private_tls, through
from support.sockets.scripted import call, scripted
from support.sockets.sdks import program
from support.traffic import CARD_PATH, SSE, Step, card, encode, fetch_card, send, task
from support.waiting import free_port

DONE = send(task("COMPLETED", "real"))
KEY = {"Authorization": "Bearer model-key-12345"}
MODEL = Step({"prompt": "private thoughts"}, [b'{"words": "private too"}'], path="/v1/chat", headers=KEY)
WEB = {"Content-Type": "application/grpc-web"}
GET = "import httpx, sys; print(*(httpx.get(url).text for url in sys.argv[1:]))"


def page(text, path="/"):
    return Step(None, [text.encode()], path=path)


@pytest.mark.parametrize("sdk, flags", [("py", []), ("py03", ["--forward"])])
def test_an_unchanged_program_is_recorded_replayed_and_rewritten(agent, sdk, flags):
    command = ["--", *program(sdk, "client"), url := agent(sdk), "stream", "poll"]
    real = a2atap("record", *flags, "--cassette", "c.jsonl", *command, env={"NO_PROXY": "127.0.0.1"})
    assert real.returncode == 0 and set(rows("calls", "peer")) == {urlsplit(url).netloc}
    again = a2atap("replay", "c.jsonl", "--offline", "--strict", *command)
    assert (again.returncode, again.stdout) == (0, real.stdout) and all(rows("calls", "replayed"))
    rule = f'state=failed when peer == "{urlsplit(url).netloc}"'
    assert a2atap("record", "--rewrite", rule, *command).stdout.count('"failed"]') == 2


def test_an_https_peer_with_a_private_authority_and_an_untouched_card():
    signed = fetch_card(card(signatures=[{"protected": "e30", "signature": "c2ln"}]))
    with scripted(signed, DONE, tls=private_tls()) as peer:
        flags = "--upstream-ca", "ca.pem", "--name", f"shop={peer.url}", "--cassette", "c.jsonl"
        with Tap("record", *flags) as tap, through(tap, http2=True) as client:
            real = [ask(client, peer.url, step) for step in (signed, DONE)]
    assert real[0].content == signed.reply_bytes.replace(b"ORIGIN", peer.url.encode()) and tap.urls == {}
    assert real[1].http_version == "HTTP/2" and peer.received[1].body == DONE.request_bytes
    assert rows("tasks", "peer", "text") == [("shop", "real")]
    with Tap("replay", "c.jsonl") as tap, through(tap) as client:
        assert [ask(client, peer.url, step).json() for step in (signed, DONE)] == [each.json() for each in real]
    with Tap("replay", "c.jsonl", "--mode", "forward") as tap:
        assert b"real" in call(tap.urls["shop"], DONE)


def test_an_http2_client_gets_the_trailers_of_an_http1_server():
    def serve():
        with tls.wrap_socket(server.accept()[0], server_side=True) as line:
            line.recv(2**16)
            line.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nX-Sum: 1\r\n\r\n")

    tls = private_tls()
    with socket.create_server(("127.0.0.1", 0)) as server, Tap("record", "--upstream-ca", "ca.pem") as tap:
        threading.Thread(target=serve, daemon=True).start()
        with through(tap, http2=True) as client:
            assert client.get(f"https://127.0.0.1:{server.getsockname()[1]}").text == "hi"


def test_an_untrusted_certificate_is_refused_with_the_cure():
    with scripted(DONE, tls=private_tls()) as peer, Tap("record") as tap:
        with through(tap) as client:
            assert [ask(client, peer.url, step).status_code for step in (DONE, MODEL)] == [502, 502]
        with through(tap, trusting="ca.pem") as client, pytest.raises(httpx.ConnectError):
            ask(client, peer.url, DONE)
    assert not peer.received and rows("calls", "ended") == ["unreachable"]
    assert tap.log.count("--upstream-ca FILE") == 2 and "seems not to trust the tap's certificate" in tap.log


def test_peers_on_one_host_are_told_apart_by_their_cards():
    cards = [fetch_card(card(f"ORIGIN/rpc/{name}"), f"/{name}{CARD_PATH}") for name in "ab"]
    sends = [send(task("COMPLETED", name), path=f"/rpc/{name}") for name in "ba"]
    with scripted(*cards, *sends) as peer:
        with Tap("record", "--name", f"bee={peer.url}/b", "--cassette", "c.jsonl") as tap, through(tap) as client:
            assert all(ask(client, peer.url, step).is_success for step in (*cards, *sends))
    expected = [("bee", "b"), (f"{urlsplit(peer.url).netloc}/a", "a")]
    assert rows("tasks", "peer", "text") == expected
    with Tap("replay", "c.jsonl") as tap, through(tap) as client:
        assert all(ask(client, peer.url, step).is_success for step in sends)
    assert rows("tasks", "peer", "text") == expected and tap.code == 0


def test_other_traffic_streams_and_is_never_stored_but_its_key_is_known():
    slow = Step(MODEL.request, [b"data: private\n\n", go_on := threading.Event(), b"data: end\n\n"], SSE)
    leak = send(task("COMPLETED"), "use model-key-12345")
    with scripted(slow, leak) as server, Tap("record") as tap, through(tap) as client:
        headers = KEY | {"Proxy-Connection": "keep-alive"}
        with client.stream("POST", server.url, json=MODEL.request, headers=headers) as response:
            assert next(response.iter_lines()) == "data: private"
            go_on.set()
        ask(client, server.url, leak)
    assert server.received[0].headers["Authorization"] == KEY["Authorization"]
    assert "Proxy-Connection" not in server.received[0].headers
    assert len(rows("calls")) == 1 and b"private" not in on_disk() and b"model-key" not in on_disk()


def test_in_replay_other_traffic_passes_and_what_may_be_a_peers_is_a_miss():
    step = send(task("COMPLETED", "real"), path="/agent")
    mislabelled = send(b"", headers={"A2A-Version": "1.0", "Content-Type": "application/octet-stream"})
    sly = Step(None, [encode(task("COMPLETED"))], path="/tasks/t1", headers={})
    with scripted(step, MODEL) as peer, scripted(MODEL, sly) as other:
        with Tap("record", "--cassette", "c.jsonl") as tap, through(tap) as client:
            ask(client, peer.url, step)
        with Tap("replay", "c.jsonl") as tap, through(tap) as client:
            replies = [ask(client, *each) for each in ((peer.url, step), (peer.url, MODEL), (other.url, MODEL))]
        assert tap.code == 0 and [reply.content for reply in replies[1:]] == [MODEL.reply_bytes] * 2
        with Tap("replay", "c.jsonl", "--offline") as tap, through(tap) as client:
            assert ask(client, peer.url, step).is_success and ask(client, other.url, MODEL).status_code == 502
        assert tap.code == 0 and "--offline: refused" in tap.log
        with Tap("replay", "c.jsonl", "--offline") as tap, through(tap) as client:
            assert ask(client, other.url, MODEL).status_code == 502
        assert tap.code == 1 and "--offline refused 1 other request" in tap.log and "around the tap" not in tap.log
        with Tap("replay", "c.jsonl") as tap, through(tap) as client:
            assert client.put(f"{peer.url}/agent/file", content=b"x").status_code == 502
            assert "not recorded" in ask(client, other.url, step).text and ask(client, other.url, sly).is_success
            assert "not recorded" in ask(client, other.url, mislabelled).text
            assert client.post(f"{other.url}/lf.a2a.v1.A2AService/SendMessage", headers=WEB).status_code == 502
    assert tap.code == 1 and "5 calls matched nothing" in tap.log
    assert (len(peer.received), len(other.received)) == (2, 2)


def test_a_miss_can_add_a_new_peer_to_the_cassette():
    with scripted(DONE) as first, scripted(DONE) as second:
        with Tap("record", "--cassette", "c.jsonl") as tap, through(tap) as client:
            ask(client, first.url, DONE)
        with Tap("replay", "c.jsonl", "--on-miss", "record") as tap, through(tap) as client:
            ask(client, second.url, DONE)
    with Tap("replay", "c.jsonl", "--strict") as tap, through(tap) as client:
        assert all(b"real" in ask(client, peer.url, DONE).content for peer in (first, second))
    assert tap.code == 0


def test_the_command_trusts_the_tap_and_what_it_trusted_before():
    with scripted(page("opened"), tls=(tls := private_tls())) as opened, scripted(page("tunnel"), tls=tls) as ignored:
        words = "--ignore-host", urlsplit(ignored.url).netloc, "--", warm_python(), "-c", GET, opened.url, ignored.url
        assert (
            a2atap("record", *words, env={"SSL_CERT_FILE": str(Path("ca.pem").absolute())}).stdout == "opened tunnel\n"
        )


def test_a_tunnel_is_not_opened_and_its_server_may_speak_first():
    with socket.create_server(("127.0.0.1", 0)) as server, Tap("record", "--ignore-host", "127.0.0.0/8") as tap:
        with socket.create_connection(("127.0.0.1", urlsplit(tap.proxy).port), 10) as client:
            client.sendall(b"CONNECT 127.0.0.1:%d HTTP/1.1\r\n\r\n" % server.getsockname()[1])
            with server.accept()[0] as accepted:
                accepted.sendall(b"220 hello\r\n")
            assert client.makefile("rb").read().endswith(b"\r\n\r\n220 hello\r\n")


@pytest.mark.parametrize("has_tls", [False, True])
def test_a_protocol_that_is_not_http_passes(has_tls):
    tls = private_tls()

    def echo():
        accepted = server.accept()[0]
        with tls.wrap_socket(accepted, server_side=True) if has_tls else accepted as line:
            line.sendall(line.recv(100))

    with socket.create_server(("127.0.0.1", 0)) as server, Tap("record", "--upstream-ca", "ca.pem") as tap:
        threading.Thread(target=echo, daemon=True).start()
        client = socket.create_connection(("127.0.0.1", urlsplit(tap.proxy).port), 10)
        client.sendall(b"CONNECT 127.0.0.1:%d HTTP/1.1\r\n\r\n" % server.getsockname()[1])
        assert b" 200 " in client.recv(100)
        trusting = ssl.create_default_context(cafile=tap.ca)
        with trusting.wrap_socket(client, server_hostname="127.0.0.1") if has_tls else client as line:
            line.sendall(b"*1\r\n$4\r\nPING\r\n")
            assert line.recv(100) == b"*1\r\n$4\r\nPING\r\n"


def test_the_authority_is_made_once_and_its_key_is_private(monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    monkeypatch.setenv("A2ATAP_HOME", "home")
    racing = [subprocess.Popen(command_line("ca"), stdout=subprocess.PIPE, text=True) for _ in range(3)]
    [printed] = {each.communicate()[0] for each in racing}
    facts = json.loads(a2atap("ca", "--json").stdout)
    assert printed.splitlines()[0] == facts["ca"] and "export HTTPS_PROXY=http://127.0.0.1:8700" in printed
    holders = [path for path in Path("home").rglob("*") if path.is_file() and b"PRIVATE" in path.read_bytes()]
    assert [(path.name, path.stat().st_mode & 0o777) for path in holders] == [("ca-key.pem", 0o600)]
    roots = Path(facts["env"]["SSL_CERT_FILE"]).read_text()
    assert Path(facts["ca"]).read_text() in roots and roots.count("BEGIN CERTIFICATE") > 50
    holders[0].write_text("damaged")
    assert "Delete it" in a2atap("ca").stderr


def test_a_password_is_asked_for_and_goes_no_further():
    with (
        scripted(DONE) as plain,
        scripted(DONE, tls=private_tls()) as secure,
        Tap("record", "--proxy-auth", "me:s3cret pass", "--upstream-ca", "ca.pem") as tap,
    ):
        for login in ("", "me:wrong@"):
            with through(tap, login) as client:
                assert ask(client, plain.url, DONE).status_code == 407
                with pytest.raises(httpx.ProxyError, match="407"):
                    ask(client, secure.url, DONE)
        with through(tap, "me:s3cret%20pass@") as client:
            assert all(ask(client, peer.url, DONE).is_success for peer in (plain, secure))
    assert "Proxy-Authorization" not in plain.received[0].headers and rows("calls", "ended") == ["ok", "ok"]
    assert b"s3cret" not in on_disk() and base64.b64encode(b"me:s3cret pass") not in on_disk()


def test_the_proxy_neither_serves_pages_nor_calls_itself_for_ever():
    with scripted(DONE) as peer, Tap("record") as tap, through(tap) as client:
        disguised = httpx.get(tap.proxy, headers={"Host": urlsplit(peer.url).netloc}, trust_env=False)
        assert disguised.status_code == client.get(tap.proxy).status_code == 400
    assert not peer.received


@pytest.mark.parametrize("flags", [[], ["--rewrite", "text=x"]])
@pytest.mark.parametrize("as_listeners", [False, True])
def test_a_company_proxy_is_chained_with_its_exceptions(as_listeners, flags):
    with (
        company_proxy() as company,
        scripted(DONE) as plain,
        scripted(DONE, tls=private_tls("peer.invalid")) as secure,
        scripted(DONE) as near,
    ):
        urls = {name: peer.url.replace("127.0.0.1", "peer.invalid") for name, peer in (("a", plain), ("b", secure))}
        urls["c"] = near.url
        env = dict.fromkeys(("http_proxy", "https_proxy"), f"http://me:company%40word@{company.address}")
        words = [*(forward(**urls) if as_listeners else ()), "--upstream-ca", "ca.pem", *flags]
        with Tap("record", *words, env=env | {"NO_PROXY": "example.com, 127.0.0.0/8"}) as tap:
            with httpx.Client(trust_env=False) if as_listeners else through(tap) as client:
                assert all(ask(client, url, DONE).is_success for url in (tap.urls or urls).values())
    assert [head.split()[:2] for head in company.heads] == [["POST", urls["a"] + "/"], ["CONNECT", urls["b"][8:]]]
    login = base64.b64encode(b"me:company@word")
    assert all(login.decode() in head for head in company.heads) and login not in on_disk()
    assert "Proxy-Authorization" not in secure.received[0].headers and rows("calls", "ended") == ["ok"] * 3


def test_a_wrapped_command_reaches_its_listener_despite_a_company_proxy():
    with company_proxy() as company, scripted(page("hi")) as peer:
        get = "import httpx, os; print(httpx.get(os.environ['A2ATAP_URL_PEER']).text)"
        env = {"http_proxy": company.address, "NO_PROXY": ""}
        assert a2atap("record", *forward(peer=peer.url), "--", warm_python(), "-c", get, env=env).stdout == "hi\n"
    assert [head.split()[1] for head in company.heads] == [peer.url + "/"]


def test_a_shell_that_was_set_up_by_hand_can_start_the_tap_too():
    proxy = f"http://127.0.0.1:{free_port()}"
    env = json.loads(a2atap("ca", "--json", "--proxy", proxy).stdout)["env"]
    with scripted(page("hi"), tls=private_tls()) as peer:
        with Tap("record", "--upstream-ca", "ca.pem", listen=proxy[7:], env=env):
            done = subprocess.run([warm_python(), "-c", GET, peer.url], env=os.environ | env, capture_output=True)
    assert done.stdout == b"hi\n"


@pytest.mark.parametrize(
    "words, env, cause",
    [
        (["--listen", "0.0.0.0:0"], {}, "--proxy-auth USER:PASSWORD"),
        (["--listen", "a=1"], {}, "one port for all peers"),
        (["--proxy-auth", "s3cret"], {}, "takes USER:PASSWORD"),
        (["--name", "http://localhost:1"], {}, "needs a name"),
        (["--forward", "--forward", "http://localhost:1"], {}, "Use one or the other"),
        (["--forward", "http://localhost:1", "--ignore-host", "a"], {}, "is for the forward proxy"),
        (["--ignore-host", "^a.*$"], {}, "is not a host"),
        (["--name", "a=http://a.example.com", "--ignore-host", "example.com"], {}, "covers the peer a"),
        (["--rewrite", 'drop when peer == "flihgts"'], {}, "flihgts"),
        ([], {"https_proxy": "socks5://me:s3cret@localhost:1"}, "$https_proxy is not"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(words, env, cause):
    done = a2atap("record", *words, "--", "true", env=env)
    assert done.returncode == 2 and cause in done.stderr and "s3cret" not in done.stderr
    assert not Path("a2atap.db").exists()
