"""`a2atap mock` over sockets, with the official SDKs' clients."""

import json
import shlex
import socket
from pathlib import Path

import httpx
import pytest

from support.cli import Tap, a2atap, command_line
from support.sockets import sdks
from support.traffic import message, rpc
from support.waiting import free_port, wait_for

REPLIES = Path(__file__).with_name("sdk_replies.yaml")
SCENARIOS = "send stream poll multiturn cancel hello push subscribe fail"
CARD = "/.well-known/agent-card.json"
CURRENT = {"A2A-Version": "1.0"}
SLOW_IMPORT = """
import pathlib, sys, time
def hold(event, arguments):
    if event == "import" and arguments[0] == "mitmproxy":
        (flag := pathlib.Path("loading")).touch()
        while flag.exists():
            time.sleep(0.01)
sys.addaudithook(hold)
"""


def send(url, text):
    message = {"messageId": text, "role": "ROLE_USER", "parts": [{"text": text}]}
    call = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
    return httpx.post(url, json=call, headers=CURRENT).json()


def findings_about_the_mock():
    found = json.loads(a2atap("lint", "--json").stdout)
    return {(each["rule"], each["message"]) for each in found if each["severity"] != "note" and each["side"] == "peer"}


@pytest.mark.parametrize(
    ("sdk", "flags", "more"),
    [
        ("py", "--binding jsonrpc", "parts manage"),
        ("py", "--binding rest --protocol 0.3", "manage"),  # there it can't read a file that is in base64 only once
        ("py03", "--binding jsonrpc", "parts"),
        ("js", "--binding rest", "parts"),
    ],
)
def test_official_clients_get_through_their_scenarios_and_the_traffic_lints_clean(sdk, flags, more):
    scenarios = f"{SCENARIOS} {more}"
    capabilities = {"streaming": True, "pushNotifications": True, "extendedAgentCard": True}
    Path("card.json").write_text(json.dumps({"capabilities": capabilities}))
    with Tap("mock", "--card", "card.json", "--replies", REPLIES) as tap:
        seen = sdks.play(sdk, tap.url, scenarios, *flags.split())
    assert [name for name, facts in seen.items() if facts["ok"]] == scenarios.split()
    assert seen["stream"]["states"] == ["submitted", "working", "completed"]
    assert {rule for rule, _ in findings_about_the_mock() if not rule.startswith("security/")} == set()


def test_it_passes_the_probe_with_tasks_that_take_time():
    Path("slow.yaml").write_text("- {text: done, duration: 200ms}")
    with Tap("mock", "--replies", "slow.yaml") as tap:
        probed = a2atap("probe", tap.url, "--fail-on", "warning")
    assert probed.returncode == 0, probed.stdout


def test_the_card_has_the_clients_address_and_can_be_cached_and_a_rewrite_applies():
    with Tap("mock", "--rewrite", 'state=failed when text == "bad"') as tap:
        got = httpx.get(tap.url + CARD, headers={"Host": "agent.test:81", **CURRENT})
        again = httpx.get(tap.url + CARD, headers={"If-None-Match": got.headers["etag"], **CURRENT})
        states = [send(tap.url, text)["result"]["task"]["status"]["state"] for text in ("good", "bad")]
        with Tap("mock", "--card", tap.url, "--db", "copy.db", "--name", "copy") as copy:
            assert httpx.get(copy.urls["copy"] + CARD).json()["url"] == copy.url + "/"
    assert {each["url"] for each in got.json()["supportedInterfaces"]} == {
        "http://agent.test:81/",
        "http://agent.test:81/rest",
    }
    assert (got.headers["cache-control"], again.status_code) == ("max-age=60", 304)
    assert states == ["TASK_STATE_COMPLETED", "TASK_STATE_FAILED"]


def test_a_wrapped_command_calls_it_without_mitmproxy_or_the_sdk_and_the_cassette_replays():
    for name in ("a2a", "mitmproxy"):
        Path(f"{name}.py").write_text("raise ImportError")
    client = ("--", "sh", "-c", f'{shlex.join(command_line("send"))} "$A2ATAP_URL_MOCK" hello')
    hidden = {"PYTHONPATH": str(Path.cwd())}
    mocked = a2atap("mock", "--exec", "tr a-z A-Z", "--cassette", "c.jsonl", *client, env=hidden, fresh=True)
    replayed = a2atap("replay", "c.jsonl", *client)
    for done in (mocked, replayed):
        assert done.returncode == 0 and "HELLO" in done.stdout, done.stderr


@pytest.mark.parametrize("cause", ["push", "HTTP/2"])
def test_calls_are_answered_while_mitmproxy_loads(cause):
    Path("sitecustomize.py").write_text(SLOW_IMPORT)
    with Tap("mock", env={"PYTHONPATH": str(Path.cwd())}, fresh=True) as tap, socket.socket() as connection:
        try:
            if cause == "push":
                webhook = {"taskPushNotificationConfig": {"url": f"http://127.0.0.1:{free_port()}"}}
                request = rpc("SendMessage", {"message": message("hi"), "configuration": webhook})
                httpx.post(tap.url, json=request, headers=CURRENT)
            else:
                connection.connect(("127.0.0.1", httpx.URL(tap.url).port))
                connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
            wait_for(Path("loading").exists, "the import")
            assert "result" in send(tap.url, "meanwhile")
        finally:
            Path("loading").unlink(missing_ok=True)


def test_a_commands_stderr_reaches_no_file():
    with Tap("mock", "--exec", "echo $PRIVATE >&2; exit 3", env={"PRIVATE": "walrus-tusk"}) as tap:
        status = send(tap.url, "hi")["result"]["task"]["status"]
    assert status["message"]["parts"] == [{"text": "The command exited with code 3."}]
    assert not [path for path in Path().rglob("*") if path.is_file() and b"walrus-tusk" in path.read_bytes()]


@pytest.mark.parametrize(
    ("flag", "text", "said"),
    [
        ("--card", '{"name": "a",\n"skills": [\n{"id": 1}]}', "given:3: card.skills[0].id is 1, and must be a string"),
        ("--card", '{"name": "a",}', "given:1:"),
        ("--card", " " * (5 * 2**20), "larger than the limit of 4 MiB"),
        ("--replies", "- text: a\n  delegate: b", "given:2:3: delegate names another agent of a scenario"),
    ],
    ids=["type", "syntax", "size", "delegate"],
)
def test_a_bad_file_is_refused_with_its_place(flag, text, said):
    Path("given").write_text(text)
    done = a2atap("mock", flag, "given")
    assert done.returncode == 2 and said in done.stderr and not Path("a2atap.db").exists()


def test_it_answers_in_one_way_only():
    done = a2atap("mock", "--echo", "--exec", "cat")
    assert done.returncode == 2 and "only one of" in done.stderr
