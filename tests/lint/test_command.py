import contextlib
import http.client
import json
from datetime import date, timedelta
from pathlib import Path

import pytest
from junitparser import JUnitXml
from sarif_pydantic import Sarif

from a2atap.lint.catalogue import RULES
from a2atap.model.action_catalog import READY_MADE
from support.cli import Tap, a2atap, forward
from support.recordings import record, rows
from support.sockets.scripted import begin, call, scripted
from support.sockets.sdks import ROOT
from support.traffic import card, chunk, fetch_card, lifecycle, send, stream, task, update
from support.waiting import wait_for


def cut_short(id="t1"):
    return stream([{"task": task("WORKING", id=id)}])


def stray():
    return stream([{"task": task("WORKING", id="s")}, chunk("a", id="s", append=True), update("COMPLETED", "s")])


def test_repeats_are_one_finding_in_the_command_the_source_and_a_cassette():
    record(*(cut_short(f"t{n}") for n in range(30)))
    done = a2atap("lint")
    assert done.returncode == 1 and done.stdout.count("stream/early-end") == 1 and "×30" in done.stdout
    [found] = json.loads(a2atap("lint", "--json").stdout)
    assert (found["rule"], found["side"], found["call"], found["count"], found["calls"][-1]) == (
        "stream/early-end",
        "peer",
        "c1",
        30,
        "c30",
    )
    assert rows("findings") == [found]
    a2atap("export", "--format", "cassette", "-o", "run.jsonl")
    [again] = json.loads(a2atap("query", "findings", "--cassette", "run.jsonl", "--json").stdout)
    assert again["message"] == found["message"]


def test_findings_can_be_asserted_on_and_a_misspelt_rule_is_an_error():
    record(stray())
    assertions = 'no finding where severity == "error"', "no finding", 'no finding where rule == "stream/stray-apend"'
    checks = json.loads(a2atap("assert", *assertions, "--json").stdout)["checks"]
    assert [check["status"] for check in checks] == ["passed", "failed", "error"]
    assert "Did you mean stream/stray-append?" in checks[2]["message"]


def test_the_threshold_and_the_reports():
    record(fetch_card(card("https://peer/")), stray())
    assert a2atap("lint", "-o", "r.sarif", "-o", "r.md").returncode == 0
    levels = {
        result.rule_id: result.level.value
        for result in Sarif.model_validate_json(Path("r.sarif").read_text()).runs[0].results
    }
    assert (levels["stream/stray-append"], levels["security/unsigned"]) == ("warning", "note")
    assert "Send the first chunk without append" in Path("r.md").read_text()
    assert a2atap("lint", "--fail-on", "warning", "-o", "r.xml").returncode == 1
    assert JUnitXml.fromfile("r.xml").failures == 1


def test_an_empty_run_does_not_pass():
    record()
    done = a2atap("lint")
    assert done.returncode == 1 and "no A2A calls" in done.stderr
    assert a2atap("lint", "--allow-empty").returncode == 0


def test_the_first_formats_recording_is_judged_too():
    done = a2atap("lint", "--db", ROOT / "tests/fixtures/format-1.db", "--json")
    assert done.returncode == 0 and "security/unsigned" in {each["rule"] for each in json.loads(done.stdout)}


def baseline(**entry):
    Path("known.yaml").write_text(json.dumps({"baseline": [{"rule": "stream/early-end", "reason": "theirs", **entry}]}))
    return a2atap("lint", "--baseline", "known.yaml")


@pytest.mark.parametrize(
    "entry, code, said",
    [
        ({}, 0, ""),
        ({"peer": "peer", "contains": "working", "expires": str(date.today() + timedelta(1))}, 0, ""),
        ({"expires": "2020-01-01"}, 1, "known.yaml:1: this entry expired on 2020-01-01"),
        ({"peer": "other"}, 1, "stale"),
        ({"reason": " "}, 2, "reason takes some text"),
        ({"rule": "stream/early"}, 2, "Did you mean stream/early-end?"),
        ({"expires": "soon"}, 2, "expires is a date"),
        ({"untill": "x"}, 2, "unknown key untill"),
    ],
)
def test_a_baseline(entry, code, said):
    record(cut_short())
    done = baseline(**entry)
    assert (done.returncode, said in done.stderr, bool(done.stderr)) == (code, True, bool(said))


def test_an_entry_for_one_repeat_accepts_no_other():
    record(cut_short(), stream([{"task": task("SUBMITTED", id="t2")}]))
    done = baseline(contains="its task working")
    assert done.returncode == 1 and "its task submitted" in done.stdout and "accepts 1 more" in done.stdout


def test_a_finding_is_shown_live_and_once():
    with scripted(cut_short(), cut_short("t2")) as peer, Tap("record", *forward(peer=peer.url)) as tap:
        call(tap.url, cut_short())
        wait_for(lambda: "error stream/early-end" in tap.log, "the live line")
        call(tap.url, cut_short())
    assert tap.log.count("stream/early-end") == 1 and "It has 1 error" in tap.log and tap.code == 0


def test_no_rewrite_is_blamed_on_the_peer_and_its_own_faults_still_are():
    faults = [
        each for each in READY_MADE if not any(word in each for word in ("hang", "stall", "endless", "delay", "card"))
    ]
    rules = [f'--rewrite={fault} when text == "{fault}"' for fault in faults]
    steps = [stream(lifecycle("a", id=f"t{n}"), fault) for n, fault in enumerate(faults)]
    late = send(
        task("COMPLETED", "x", id="late") | {"status": {"state": "TASK_STATE_COMPLETED", "timestamp": "noon"}}, "text=x"
    )
    reaching = [
        step
        for step, fault in zip(steps, faults, strict=True)
        if fault.partition("=")[0] not in ("error", "http", "drop")
    ]
    with scripted(fetch_card(card()), *reaching, late) as peer:
        with Tap("record", *forward(peer=peer.url), "--rewrite=hostile=forged-card", *rules, "--rewrite=text=x") as tap:
            for step in (fetch_card(card()), *steps, late):
                with contextlib.suppress(OSError, http.client.HTTPException), begin(tap.url, step) as response:
                    response.read()
    assert len([rule for rule in rows("calls", "rewritten") if rule]) == len(steps) + 2
    assert [rule for rule, severity in rows("findings", "rule", "severity") if severity != "note"] == [
        "shape/timestamp"
    ]


def test_explain():
    done = a2atap("explain", "version/missing-header")
    assert "A2A 1.0 §3.6.1" in done.stdout and "client" in done.stdout
    assert [each["rule"] for each in json.loads(a2atap("explain", "--json").stdout)].count("http/cut") == 1
    assert a2atap("explain", "stream").stdout.count("at fault") == sum(rule.startswith("stream/") for rule in RULES)
    done = a2atap("explain", "stream/early")
    assert done.returncode == 2 and "Did you mean stream/early-end?" in done.stderr
