import gzip
import json
import threading
from pathlib import Path

import pytest

from support.cli import Tap, a2atap, forward, in_process
from support.recordings import on_disk, rows
from support.sockets.scripted import scripted
from support.traffic import JSON, Step, card, error, fetch_card, message, result, send, stream, task
from support.waiting import free_port

NO_CARD = Step(None, [b"no"], status=404)


def probe(url, *flags, run=in_process):
    done = run("probe", url, "--json", *flags)
    checks = json.loads(done.stdout)["checks"]
    return done.returncode, {check["name"]: (check["status"], check["message"]) for check in checks}


def only(*checks):
    return [f"--only={name}" for name in checks]


def having(status, checks):
    return {name: message for name, (its, message) in checks.items() if its == status}


@pytest.mark.parametrize(
    "sdk, departures, passes",
    [
        # 1.0 §3.6.2: an unsupported version must get VersionNotSupportedError.
        ("py", {"GRPC 1.0: ask for an unsupported version": "version/unsupported-served"}, 120),
        ("js", {}, 85),
        # 0.3 §7.7 and §3.4.1: every binding must have the list operation that JSON-RPC has.
        ("py03", {"HTTP+JSON 0.3: push config lifecycle": "ListTaskPushNotificationConfigs got InternalError"}, 30),
    ],
)
def test_the_full_probe_fails_the_official_sdks_only_where_they_depart(agent, sdk, departures, passes):
    url = agent(sdk, *["--grpc-port", str(free_port()), "--tenant", "acme"] * (sdk == "py"))
    code, checks = probe(url, "--slow-text", "slow 0.4", "--db", "a2atap.db", run=a2atap)
    failed = having("failed", checks)
    assert failed.keys() == departures.keys() and all(departures[name] in failed[name] for name in failed)
    assert code == bool(departures) and len(having("passed", checks)) >= passes
    assert "push/undelivered" not in str(checks) and "PushNotification" in rows("calls", "method")
    assert (sdk == "py03") == any("clean up" in name for name in checks)


def test_a_frameworks_redirect_of_an_unknown_route_is_no_failure(agent):
    code, checks = probe(agent("py"), *only("unknown method"))
    assert code == 0 and "HTTP 307" in having("skipped", checks)["HTTP+JSON 1.0: unknown method"]


def test_quick_makes_at_most_four_requests_and_keeps_nothing_unless_asked(agent):
    with Tap("record", *forward(peer=agent("py", "--tenant", "acme")), "--db", "tap.db") as tap:
        code, checks = probe(tap.url, "--quick")
    assert code == 0 and len(having("passed", checks)) == 4 and not Path("a2atap.db").exists()
    calls = rows("calls", db=Path("tap.db"))
    assert [call["method"] for call in calls[:3]] == ["GetAgentCard", "SendMessage", "GetTask"] and len(calls) == 4
    assert calls[1]["tenant"] == "acme" and calls[2]["request"]["historyLength"] == 0


def test_the_legacy_path_costs_the_unknown_method():
    with scripted(NO_CARD, fetch_card(card()), send(task("COMPLETED", "x")), send(b"{}")) as peer:
        _, checks = probe(peer.url, "--quick")
    assert len(peer.received) == 4 and "two of the four" in checks["JSONRPC 1.0: unknown method"][1]
    assert "card/legacy-path" in having("warned", checks)["card"]


@pytest.mark.parametrize(
    "rewrite, said",
    [
        ("corrupt", "http/not-json"),
        ("error=InternalError", "InternalError"),
        ("http=401", "--header"),
        ("hang", "no answer within"),
    ],
)
def test_an_agent_that_cannot_take_a_message_fails(agent, rewrite, said):
    with Tap("record", *forward(peer=agent("py")), "--rewrite", rewrite) as tap:
        code, checks = probe(tap.url, "--quick", "--timeout", "2")
    assert code == 1 and said in having("failed", checks)["JSONRPC 1.0: send a message"]


@pytest.mark.parametrize(
    "answer, status",
    [
        (Step(None, [b"slow down"], status=429), "skipped"),
        (Step(None, [], status=204), "failed"),
        (Step(None, [], {"Location": "/login"}, 302), "failed"),
        (Step(None, [], status=None), "warned"),
    ],
)
def test_a_refusal_passes_only_if_the_agent_gave_it(answer, status):
    with scripted(fetch_card(card()), send(result({"message": message("hi", "AGENT")})), answer) as peer:
        assert probe(peer.url, "--quick")[1]["JSONRPC 1.0: unknown method"][0] == status


@pytest.mark.parametrize("only_if, status", [("", "skipped"), (' and $.id contains "private"', "passed")])
def test_a_private_webhook_counts_as_refused_only_if_another_is_taken(agent, only_if, status):
    rules = [
        f'error=InvalidParams when method == "CreateTaskPushNotificationConfig"{only_if}',
        'state=failed when method == "SendStreamingMessage"',
    ]
    with (
        scripted(*[Step(None, [])] * 200) as hook,
        Tap("record", *forward(peer=agent("py03")), *(f"--rewrite={rule}" for rule in rules)) as tap,
    ):
        chosen = only("stream a message", "webhook on a private address")
        _, checks = probe(tap.url, *chosen, "--push-url", hook.url, "--push-listen", "0")
    assert checks["JSONRPC 0.3: webhook on a private address"][0] == status
    assert "The task is failed" in having("warned", checks)["JSONRPC 0.3: stream a message"]


def test_an_agent_whose_tasks_fail_is_warned_of(agent):
    assert (
        "--text" in having("warned", probe(agent("js"), "--quick", "--text", "fail")[1])["JSONRPC 1.0: send a message"]
    )


def test_a_long_credential_that_is_echoed_is_not_shown_in_part():
    token = "t0k3n" * 60
    with scripted(fetch_card(card()), *[send(error(-32603, f"Invalid token: {token}"))] * 2) as peer:
        done = in_process("probe", peer.url, "--quick", "-H", f"X-Pass: {token}", "-o", "r.md", "--db", "a2atap.db")
    assert "Invalid token: [redacted]" in done.stdout and b"t0k3n" not in on_disk()


def test_it_stays_on_the_cards_host_and_follows_no_redirect():
    with scripted() as other:
        elsewhere = other.url.replace("127.0.0.1", "other.invalid")
        moved = Step(None, [], {"Location": other.url}, 307)
        with scripted(fetch_card(card(elsewhere)), moved, fetch_card(card()), moved) as peer:
            results = [probe(peer.url, "--quick") for _ in range(3)]
    assert [code for code, _ in results] == [1, 1, 1] and other.received == []
    assert "--allow-host other.invalid" in results[0][1]["an interface to call"][1]
    assert "not followed" in results[1][1]["card"][1] and "card/redirected-endpoint" in str(results[2][1])


def test_a_reply_is_bounded_in_size():
    bomb = Step(None, [gzip.compress(b" " * 2**25), threading.Event()], JSON | {"Content-Encoding": "gzip"})
    with scripted(fetch_card(card()), bomb) as peer:
        code, checks = probe(peer.url, "--quick")
    assert code == 1 and "over 8 MiB" in checks["JSONRPC 1.0: send a message"][1]


def test_credentials_a_private_webhook_and_a_push_that_never_comes(agent):
    flags = "--header", "Authorization: Bearer sekrit-12345", "--db", "a2atap.db", "-o", "r.json", "--timeout", "0.5"
    chosen = only("get the task without credentials", "push delivery", "webhook on a private address")
    with scripted(*[Step(None, [])] * 200) as hook:  # which does not lead to --push-listen
        code, checks = probe(agent("py03"), *flags, *chosen, "--push-url", hook.url, "--push-listen", "0")
    warned = having("warned", checks)
    assert code == 0 and "push/undelivered" in warned["JSONRPC 0.3: push delivery"] and hook.received
    assert "push/private-address" in warned["JSONRPC 0.3: webhook on a private address"]
    assert "security/other-credentials" in warned["JSONRPC 0.3: get the task without credentials"]
    assert b"sekrit" not in on_disk()


@pytest.mark.parametrize("flags", [(), ("--stream", "--binding", "rest"), ("--protocol", "0.3")])
def test_send_speaks_the_cards_dialect_and_goes_on_with_a_task(agent, flags):
    first = json.loads(in_process("send", agent("js"), "ask", "--json", *flags).stdout)
    assert (first["state"], first["reply"]) == ("input-required", "which colour?")
    done = in_process(
        "send", agent("js"), "blue", "--task", first["task_id"], "--data", "[3]", "--db", "a2atap.db", *flags
    )
    assert (done.returncode, done.stdout) == (0, "you said blue\n") and "completed" in done.stderr
    assert rows("calls", "request")[-1]["message"]["parts"][1]["data"] in ([3], {"value": [3]})


def test_send_shows_findings_and_keeps_text_as_text():
    with scripted(fetch_card(card()), send(task("COMPLETED", "\x1b[2Jsekrit-12345"))) as peer:
        done = in_process("send", peer.url, "hi", "--header", "X-Api-Key: sekrit-12345")
    assert done.stdout.startswith("\\u001b[2J[redacted]\n") and "rpc/id-mismatch" in done.stdout
    assert peer.received[1].headers["X-Api-Key"] == "sekrit-12345"


@pytest.mark.parametrize(
    "words, code, said",
    [
        (["fail"], 1, "failed on purpose"),
        (["hi", "--task", "nope"], 1, "TaskNotFound"),
        (["hi", "--data", "{"], 2, "--data is not JSON"),
        (["hi", "--header", "a: b\r\nc: d"], 2, "--header number 1"),
        (["hi", "--binding", "grpc"], 2, "no interface"),
    ],
)
def test_send_says_what_went_wrong(agent, words, code, said):
    done = in_process("send", agent("js"), *words)
    assert (done.returncode, said in done.stderr) == (code, True)


@pytest.mark.parametrize("step, flags", [(send(result({})), ()), (stream([{"task": task("WORKING")}]), ("--stream",))])
def test_send_fails_on_half_an_answer(step, flags):
    with scripted(fetch_card(card()), step) as peer:
        assert in_process("send", peer.url, "hi", *flags).returncode == 1


def test_an_agent_that_is_down_is_exit_3():
    url = f"http://127.0.0.1:{free_port()}"
    assert [in_process(*words).returncode for words in (("probe", url), ("send", url, "hi"))] == [3, 3]
