"""The plugin as a forward proxy, and the fork server behind it. One pytest run serves many cases."""

import os
import subprocess
import sys
from pathlib import Path

import psutil

from support.captured.steps import chat
from support.exports import inflated
from support.plugin_runs import PYTEST, pytest
from support.sockets.network import private_tls
from support.sockets.scripted import scripted
from support.traffic import card, fetch_card, send, task
from support.waiting import free_port, wait_for

DONE = send(task("COMPLETED", "booked"))
CHAT = chat(answer="pondered")


def write_tests(body, **urls):
    Path("test_it.py").write_text(f"""
import asyncio, json, os, signal, subprocess, sys, time, urllib.request
import httpx, psutil, pytest, requests
globals().update({urls!r})
CALL = dict(json={DONE.request!r}, headers={DONE.request_headers!r})

def delegate(client=httpx, url=None):
    assert "booked" in client.post(url or PEER, **CALL).text

def think(client=httpx):
    assert "pondered" in client.post(MODEL + {CHAT.path!r}, json={CHAT.request!r}).text
{body}""")


def test_a_whole_agent_and_its_child_are_recorded_and_replayed_over_https(monkeypatch):
    tls = private_tls()
    monkeypatch.setenv("SSL_CERT_FILE", str(Path("ca.pem").absolute()))
    with scripted(DONE, DONE, tls=tls) as peer, scripted(CHAT, tls=tls) as model:
        write_tests(
            """
BEFORE = dict(os.environ)

@pytest.mark.a2atap(capture="model", strict=True, name=f"shop={PEER}")
def test_agent(a2atap):
    think()
    delegate(requests)
    subprocess.run([sys.executable, "-c", "import test_it; test_it.delegate()"], check=True)
    a2atap.expect('exactly 2 delegations where peer == "shop"')

def test_the_environment_is_restored():
    assert {name for name, _ in os.environ.items() ^ BEFORE.items()} == {"PYTEST_CURRENT_TEST"}
""",
            PEER=peer.url,
            MODEL=model.url,
        )
        assert "2 passed" in (said := pytest()), said
        assert "2 passed" in (said := pytest(ci="1")) and "warning" not in said, said
    assert (len(peer.received), len(model.received)) == (2, 1)


def test_peers_keep_their_listeners_while_the_proxy_takes_the_model():
    with scripted(fetch_card(card()), DONE, DONE) as peer, scripted(CHAT) as model:
        write_tests(
            """
EARLY = httpx.Client()

@pytest.mark.a2atap(peers={"shop": PEER}, capture="model", strict=True)
def test_agent(a2atap):
    url = os.environ["A2ATAP_URL_SHOP"]
    assert url == a2atap.urls["shop"] and url in httpx.get(url + "/.well-known/agent-card.json").text
    think()
    delegate(httpx, url)
    delegate(EARLY, url)
    a2atap.expect('exactly 2 delegations where peer == "shop"')
""",
            PEER=peer.url,
            MODEL=model.url,
        )
        assert "1 passed" in (said := pytest()), said
        assert "1 passed" in (said := pytest(ci="1")) and "warning" not in said, said
    assert (len(peer.received), len(model.received)) == (3, 1)
    assert peer.received[1].headers["Host"] == peer.url.removeprefix("http://")


def test_a_replay_does_not_call_a_real_model_in_silence():
    with scripted(DONE, DONE) as peer, scripted(*[CHAT] * 5) as model:
        tests = """
@pytest.mark.a2atap(cassette="proxy.jsonl")
def test_proxy():
    think(), delegate()

@pytest.mark.a2atap(peers={"shop": PEER})
def test_listeners(a2atap):
    think(), delegate(httpx, a2atap.urls["shop"])

@pytest.mark.a2atap(cassette="proxy.jsonl", live="model")
def test_allowed(a2atap):
    think(), delegate(httpx, *a2atap.urls.values())

@pytest.mark.a2atap(cassette="proxy.jsonl", capture="model")
def test_stale():
    think(), delegate()
"""
        write_tests(tests, PEER=peer.url, MODEL=model.url)
        assert "2 passed" in (said := pytest("-k", "test_proxy or test_listeners")), said
        said = pytest(ci="1")
    assert "3 passed, 2 warnings, 1 error" in said and said.count("called a real model server") == 2, said
    assert "was recorded without capture='model'" in said and len(model.received) == 5


def test_a_client_that_goes_around_the_tap_fails_the_test():
    with scripted(*[DONE] * 4) as peer:
        tests = """
EARLY, EARLY_ASYNC, OPENER = httpx.Client(), httpx.AsyncClient(), urllib.request.build_opener()
DEAF = requests.Session()
DEAF.trust_env = False
WAYS = {
    "httpx": lambda: delegate(EARLY),
    "async": lambda: asyncio.run(EARLY_ASYNC.post(PEER, **CALL)),
    "urllib": lambda: OPENER.open(PEER, b"{}"),
    "requests": lambda: delegate(DEAF),
}

@pytest.mark.a2atap(cassette="good.jsonl")
def test_records():
    delegate()

@pytest.mark.a2atap(cassette="partial.jsonl")
def test_records_a_part():
    delegate(), delegate(EARLY)

@pytest.mark.a2atap(cassette="good.jsonl")
@pytest.mark.parametrize("way", WAYS)
def test_swallows_the_error(way):
    delegate()
    with pytest.raises(RuntimeError):
        WAYS[way]()

@pytest.mark.a2atap(cassette="other.jsonl", ignore_host="localhost")
def test_is_allowed(a2atap):
    delegate()
    with pytest.raises(httpx.ConnectError):
        EARLY.get("http://localhost:1")
"""
        write_tests(tests.replace("localhost:1", f"localhost:{free_port()}"), PEER=peer.url)
        said = pytest("--show-capture=no", "-rN")
    assert "5 failed, 2 passed" in said and said.count(f"a request to {peer.url} went around the tap") == 5, said
    assert len(peer.received) == 4 and not Path("partial.jsonl").exists()


def test_nothing_leaks_between_tests_that_share_a_client_and_a_dead_tap_is_replaced():
    with scripted(DONE, DONE, DONE) as peer:
        tests = """
marked = pytest.mark.a2atap(cassette="c.jsonl", strict=True)

@pytest.fixture(scope="session")
def client():
    with httpx.Client() as client:
        yield client

@marked
def test_records(client):
    delegate(client)

@marked
def test_leaves_a_rule_and_a_miss(a2atap, client):
    a2atap.rewrite("state=failed")
    assert "FAILED" in client.post(PEER, **CALL).text
    client.post(PEER, **CALL)

@marked
def test_kills_its_tap(a2atap):
    psutil.Process(a2atap._tap.pid).parent().kill()
    os.kill(a2atap._tap.pid, signal.SIGKILL)

def test_unmarked(client):
    delegate(client)

@pytest.mark.a2atap(peers={"shop": PEER})
def test_listeners(a2atap, client):
    delegate(client, a2atap.urls["shop"])

@marked
@pytest.mark.parametrize("again", [1, 2])
def test_starts_afresh(a2atap, client, again):
    delegate(client)
    a2atap.expect("exactly 1 call", 'exactly 1 delegation where state == "completed"')
"""
        write_tests(tests, PEER=peer.url)
        said = pytest("-rf")
    assert "2 failed, 5 passed" in said and "the tap ended during the test" in said, said
    assert "::test_leaves_a_rule" in said and "::test_kills" in said and len(peer.received) == 3


def test_the_projects_secrets_stay_out_of_cassettes_and_of_the_report_of_a_failed_test(monkeypatch):
    Path("a2atap.toml").write_text('redact = ["office-[0-9]+"]\n[record]\nsecret-env = ["DOOR"]\n')
    Path("pytest.ini").write_text("[pytest]\na2atap_report = reports\n")
    monkeypatch.setenv("DOOR", "open-sesame-77")
    reply = send(task("COMPLETED", "booked office-4711 open-sesame-77 desk-0815"))
    with scripted(reply, reply) as peer:
        tests = """
pytestmark = pytest.mark.a2atap(redact="desk-[0-9]+")

def test_passes():
    delegate()

def test_fails():
    delegate()
    assert False
"""
        write_tests(tests, PEER=peer.url)
        said = pytest("--show-capture=no")
    [report], [cassette] = Path("reports").rglob("*.html"), Path("cassettes").rglob("*.jsonl")
    assert "1 failed, 1 passed" in said and str(report.absolute()) in said and report.stem == "test_fails", said
    for text in ("".join(inflated(report.read_text())), cassette.read_text()):
        assert "booked" in text and not any(secret in text for secret in ("office-4711", "sesame", "desk-0815"))
    Path("a2atap.toml").write_text('\nredcat = ["x"]')
    assert "a2atap.toml:2: there is no setting redcat" in pytest("-k", "passes")


def test_nothing_outlives_a_killed_pytest():
    write_tests("""
@pytest.mark.a2atap
def test_waits(a2atap):
    with open("started", "w") as file:
        file.write("yes")
    time.sleep(60)
""")
    command = [sys.executable, *PYTEST]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | {"CI": ""}) as process:
        try:
            wait_for(Path("started").exists, "the test", 60)
            descendants = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.kill()
    assert len(descendants) == 2
    wait_for(lambda: not any(map(is_alive, descendants)), "the fork server and the tap to end")


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_the_markers_name_beats_the_projects_and_moves_a_recorded_peer():
    Path("a2atap.toml").write_text('name = ["shop=http://127.0.0.1:1"]')
    test = '@pytest.mark.a2atap(name=f"shop={PEER}", strict=True)\ndef test_agent():\n    delegate()'
    with scripted(DONE) as peer:
        write_tests(test, PEER=peer.url)
        assert "1 passed" in (said := pytest()), said
    Path("a2atap.toml").write_text('name = ["hotels=http://127.0.0.1:1"]')
    write_tests(test, PEER=f"http://localhost:{free_port()}")
    assert "1 passed" in (said := pytest(ci="1")), said
