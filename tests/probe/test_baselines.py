"""The flags that choose and excuse the checks of `probe` and `card`."""

import json
import threading
from pathlib import Path

import pytest

from a2atap.lint.catalogue import CARD_RULES, RULES
from a2atap.lint.registry import LintRule, on_card
from support.cli import in_process
from support.sockets.scripted import scripted
from support.traffic import Step, card, error, fetch_card, message, result, send
from support.waiting import free_port

CARD = fetch_card(card(), reply_headers={"Content-Type": "application/json", "ETag": "1", "Cache-Control": "no-cache"})
WRONG_ID = send(result({"message": message("hi", "AGENT", contextId="c1")}, rpc_id="other"))
DROPPED = Step(None, [], status=None)
SEND, UNKNOWN = "JSONRPC 1.0: send a message", "JSONRPC 1.0: unknown method"


def run(command, *words):
    done = in_process(command, *words, "-o", "r.json", "-o", "r.sarif")
    done.checks = {each["name"]: each for each in json.loads(Path("r.json").read_text())["checks"]}
    done.results = json.loads(Path("r.sarif").read_text())["runs"][0]["results"]
    return done


def probe(steps, *flags):
    with scripted(*steps) as peer:
        done = run("probe", peer.url, *flags)
    done.requests = len(peer.received)
    return done


def baseline(*entries):
    Path("known.yaml").write_text(json.dumps({"baseline": [{"reason": "theirs", **each} for each in entries]}))
    return "--baseline", "known.yaml"


def test_a_written_baseline_accepts_what_failed_and_keeps_it_in_the_reports(agent):
    Path("known.yaml").write_text("baseline:\n  # ours\n  - {rule: card/required, command: card, reason: Soon}\n")
    flags = "--fail-on", "warning", "--only", "push config lifecycle", "--write-baseline", "known.yaml"
    first = run("probe", agent("py03"), *flags)
    failed = {name for name, each in first.checks.items() if each["status"] == "failed"}
    assert first.returncode == 1 and "HTTP+JSON 0.3: push config lifecycle" in failed
    written = Path("known.yaml").read_text()
    assert "# ours" in written and "Soon" in written
    second = run("probe", agent("py03"), *flags, "--baseline", "known.yaml")
    accepted = second.checks["HTTP+JSON 0.3: push config lifecycle"]
    assert second.returncode == 0 and "not yet reviewed" in accepted["baseline"] and "Internal" in accepted["message"]
    assert second.results and all(each["suppressions"][0]["kind"] == "external" for each in second.results)
    assert "stale" not in second.stderr and Path("known.yaml").read_text() == written


@pytest.mark.parametrize(
    "entry, code, said",
    [
        ({"rule": "rpc/id-mismatch", "check": SEND, "owner": "them"}, 0, ""),
        ({"rule": "rpc/id-mismatch", "check": UNKNOWN}, 1, ""),
        ({"rule": "rpc/id-mismatch", "command": "lint"}, 1, ""),
        ({"rule": "rpc/id-mismatch", "expires": "2020-01-01"}, 1, "expired on 2020-01-01"),
        ({"check": SEND}, 1, ""),
    ],
)
def test_an_entry_accepts_only_what_it_names(entry, code, said):
    done = probe([CARD, WRONG_ID], "--only", "send a message", *baseline(entry))
    assert (done.returncode, said in done.stderr, bool(done.stderr)) == (code, True, bool(said))


def test_a_full_sweep_reports_a_stale_entry(agent):
    done = run("probe", agent("py03"), *baseline({"check": SEND}))
    assert "stale" in done.checks[f"baseline: {SEND}"]["message"] and "stale" in done.stderr


@pytest.mark.parametrize(
    "steps",
    [
        [Step(None, [], status=500)],
        [fetch_card(card("http://other.invalid/"))],
        [CARD, DROPPED],
        [CARD, Step(None, [], status=503)],
        [CARD, Step(None, [], status=401)],
        [CARD, Step(None, [threading.Event()])],
    ],
)
def test_a_baseline_never_excuses_an_agent_that_cannot_be_tested(steps):
    checks = [{"check": name} for name in ("card", "an interface to call", SEND)]
    flags = baseline(*checks, *({"rule": rule} for rule in RULES))
    done = probe(steps, "--quick", "--timeout", "0.3", "--skip", "unknown method", *flags, "--write-baseline", "n.yaml")
    assert done.returncode == 1 and "check:" not in Path("n.yaml").read_text().replace("check: card\n    rule", "")
    assert not any(each["unanswered"] for each in done.checks.values())


def test_only_a_check_with_no_answer_is_retried():
    flags = "--only", "send a message", "--retries", "2", *baseline({"rule": "rpc/id-mismatch"})
    done = probe([DROPPED, CARD, Step(None, [], status=503), WRONG_ID], *flags, "--fail-on", "warning")
    assert (done.returncode, done.requests) == (0, 4) and "run 2 times" in done.checks[SEND]["note"]
    done = probe([CARD, send(error(-32603))], *flags)
    assert (done.returncode, done.requests) == (1, 2)
    done = probe([CARD, DROPPED, DROPPED], "--only", "send a message", "--retries", "1")
    assert (done.returncode, done.requests) == (1, 3)


def test_only_and_protocol_narrow_the_probe_and_cannot_empty_it(agent):
    done = run("probe", agent("js"), "--only", "get the task", "--protocol", "0.3")
    passed = [name for name, each in done.checks.items() if each["status"] != "skipped"]
    assert done.returncode == 0 and passed and all(name.endswith("0.3: get the task") for name in passed)
    assert run("probe", agent("js"), "--only", "list tasks", "--protocol", "0.3").returncode == 1
    assert probe([CARD], "--protocol", "0.3").returncode == 1
    done = probe([CARD], "--only", "card")
    assert (done.returncode, list(done.checks), done.requests) == (0, ["card"], 1)


@pytest.mark.parametrize(
    "words, said",
    [
        (["probe", "--only", "list task"], "Did you mean list tasks?"),
        (["probe", "--only", "list tasks", "--quick"], "--quick"),
        (["probe", "--only", "card", "--skip", "card"], "no check to run"),
        (["card", "--only", "card/requird"], "Did you mean card/required?"),
        (["card", "--only", "stream"], "about traffic"),
        (["card", "--baseline", "theirs.yaml"], "a2a-testbed's baseline"),
        (["probe", "--write-baseline", "theirs.yaml"], "a2a-testbed's baseline"),
    ],
)
def test_mistakes_are_refused_before_any_call(words, said):
    Path("theirs.yaml").write_text("version: 1\naccepted: []\n")
    with scripted() as peer:
        done = in_process(*words, peer.url)
    assert (done.returncode, said in done.stderr, peer.received) == (2, True, [])


def test_a_cards_baseline_accepts_one_field_and_goes_stale():
    def check(*flags, **changes):
        Path("card.json").write_text(json.dumps(card("https://agent.example/", **changes)))
        return run("card", "card.json", *flags)

    flags = "--baseline", "known.yaml"
    assert check("--write-baseline", "known.yaml", name=None).returncode == 1
    done = check(*flags, "--json", name=None)
    assert done.returncode == 0 and [each["ruleId"] for each in done.results if each["suppressions"]] == [
        "card/required"
    ]
    assert [each["rule"] for each in json.loads(done.stdout)[0]["findings"] if each.get("baseline")] == [
        "card/required"
    ]
    assert check(*flags, name=None, version=None).returncode == 1
    assert "stale" in check(*flags).stderr
    done = check(*flags, "--only", "security", version=None)
    assert (done.returncode, done.stderr) == (0, "")
    assert [check("--protocol", version).returncode for version in ("1.0", "0.3")] == [0, 1]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "baseline: []",
        "- rule: card/bad-url\n  reason: Kept",
        "baseline:\n- rule: card/bad-url\n  reason: Kept\n# the end",
        '{"baseline": [{"rule": "card/bad-url", "reason": "Kept", "expires": "2999-01-01"}]}',
    ],
)
def test_a_baseline_of_any_style_is_added_to(text):
    Path("known.yaml").write_text(text)
    Path("card.json").write_text(json.dumps(card("https://agent.example/", name=None)))
    codes = [
        in_process("card", "card.json", flag, "known.yaml").returncode for flag in ("--write-baseline", "--baseline")
    ]
    assert codes == [1, 0] and Path("known.yaml").read_text().count("Kept") == text.count("Kept")


def test_a_card_is_retried_and_its_fingerprints_leave_out_the_url():
    prints = []
    for steps in ([DROPPED, fetch_card(card(name=None))], [fetch_card(card(name=None))]):
        with scripted(*steps) as peer:
            done = run("card", peer.url, "--retries", "1", "--only", "card/required")
        prints.append([(each["ruleId"], each["partialFingerprints"]) for each in done.results])
    assert prints[0] == prints[1] and prints[0][0][0] == "card/required"
    assert run("card", f"http://127.0.0.1:{free_port()}", *baseline({"rule": "card/missing"})).returncode == 3


def test_the_list_of_card_rules_has_those_that_the_card_checks_name():
    named = (check.__globals__.get(name) for check in on_card.checks() for name in check.__code__.co_names)
    assert {each.id for each in named if isinstance(each, LintRule)} <= set(CARD_RULES) <= RULES.keys()
