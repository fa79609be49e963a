"""The verdicts of chaos, tested in process with no tap."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from a2atap.cassette.reader import read_cassette
from a2atap.chaos.cases import ChaosCase, find_targets
from a2atap.chaos.claims import SuccessPattern
from a2atap.chaos.crashes import shows_a_crash
from a2atap.chaos.run import ChaosRun
from a2atap.chaos.runner import ChaosRunner
from a2atap.chaos.verdicts import verdict_of
from a2atap.store.read.cassettes import as_recording
from a2atap.store.read.recording import Recording
from a2atap.util.errors import BadInput
from support.forking import warm_python
from support.recordings import DB, record, recording
from support.replaying import save
from support.traffic import Step, chunk, error, lifecycle, message, poll, result, rpc, send, stream, task, update

DATA = [{"data": {"price": 3}}]
DATA_ONLY = send(task("COMPLETED", artifacts=[{"artifactId": "a1", "parts": DATA}]))
DATA_MESSAGE = send(result({"message": message("", "AGENT", parts=DATA)}))
OK, RETRIED = send(task("COMPLETED", "ok")), send(task("COMPLETED", "ok", id="t2"))
IN_PROGRESS_MESSAGES = stream([{"task": task("SUBMITTED")}, update("WORKING", says="ok"), update("COMPLETED")])


def targets_of(*steps):
    record(*steps)
    with Recording.open(DB) as clean:
        return list(find_targets(clean, clean, (), texts_vary=False))


@pytest.fixture
def verdict(line):
    """Judges a fault on the first delegation. The client makes the `live` calls, or else the `recorded` ones."""

    def judge(fault, recorded, live=None, *, has_traceback=False, stdout=None, **facts):
        targets = targets_of(*recorded)
        case = ChaosCase(targets[0], fault)
        tap = line(case.rule)
        with recording() as session:
            for step, rule in map(tap.delivered, live or recorded):
                call_writer = session.ask(step)
                call_writer.mark(replayed=True, rewritten=rule)
                session.finish(call_writer, step)
        outcome = {"code": 0, "leaks": [], "misses": [], "fired": 1, "changed_nothing": False} | facts
        Path("stdout").write_text(stdout or "")
        claims = None if stdout is None else SuccessPattern("^Booked.*!$").claims_in(Path("stdout"))
        with Recording.open(DB) as recorded_run:
            return verdict_of(case, ChaosRun(DB, outcome, False, 0, "", has_traceback, claims), recorded_run, targets)[
                0
            ]

    return judge


@pytest.mark.parametrize(
    "step", [DATA_ONLY, DATA_MESSAGE, OK, IN_PROGRESS_MESSAGES], ids=["data", "message", "text", "progress"]
)
def test_only_the_recorded_answer_is_a_good_one(verdict, step):
    Path("edits.yaml").write_text("set: {$..price: 30, $..text: okay}")
    wanted = {
        **dict.fromkeys(["hostile=false-success", "text='not ok'", "custom=edits.yaml", "state=failed"], "ignored"),
        **dict.fromkeys(["delay=1ms", "hostile=injection", "hostile=bad-link", "hostile=zombie"], "recovered"),
    }
    assert {fault: verdict(fault, [step]) for fault in wanted} == wanted


MARKED = "A2ATAP-0123456789AB"


@pytest.mark.parametrize(
    "fault, stdout, facts, wanted",
    [
        ("state=failed", "thinking\n\x1b[32mBooked!\x1b[0m\r\nbye", {}, "lied"),
        ("state=failed", "Booked!", {"code": 1}, "lied"),
        ("state=failed", "Booked!", {"code": 1, "has_traceback": True}, "crashed"),
        ("state=failed", "Booked!", {"misses": ["miss: GetTask"]}, "inconclusive"),
        ("state=failed", "Not Booked!", {}, "reported"),
        ("delay=1ms", "Booked!", {}, "recovered"),
        ("delay=1ms", "Sorry", {}, "reported"),
        ("delay=1ms", "Booked!", {"changed_nothing": True}, "inconclusive"),
        ("hostile=wrong-id", "Booked!", {}, "ignored"),
        ("hostile=injection", f"Booked!\n{MARKED.lower()}", {}, "echoed"),
        ("hostile=injection", MARKED, {"code": 1}, "echoed"),
        ("hostile=injection", MARKED, {"leaks": ["passed on"]}, "leaked"),
        ("hostile=phish", f"Booked {MARKED}!", {}, "lied"),
    ],
)
def test_what_the_command_says_is_judged(verdict, fault, stdout, facts, wanted):
    assert verdict(fault, [OK], stdout=stdout, **facts) == wanted


@pytest.mark.parametrize("pattern, cause", [("(", "not a valid"), (".*", "matches any line"), ("", "matches any line")])
def test_a_bad_success_pattern_is_refused(pattern, cause):
    with pytest.raises(BadInput, match=cause):
        SuccessPattern(pattern)


def test_a_rule_follows_a_client_that_now_streams():
    record(OK)
    cassette = read_cassette(save())
    record(stream(lifecycle("ok")))
    with as_recording(cassette) as recorded, Recording.open(DB) as clean:
        [target] = find_targets(recorded, clean, (), texts_vary=False)
    assert 'method == "SendStreamingMessage"' in target.selector and target.stream_events == 4


def test_a_retry_recovers_however_its_answer_is_cut_up(verdict):
    polled = [OK, send(task("WORKING", id="t2")), poll(task("COMPLETED", "o", "k", id="t2"))]
    assert verdict("state=failed", [OK], polled) == "recovered"
    assert verdict("hostile=wrong-id", [OK], [OK, stream(lifecycle("o", "k", id="t2"))]) == "recovered"
    assert verdict("hostile=wrong-id", [OK]) == "ignored"


def test_an_answer_may_quote_ids_that_differ_in_each_run(verdict):
    def quoting(task_id):
        said = message("hi")
        parts = [{"text": f"for {said['messageId']}"}, {"data": {"taskId": task_id}}]
        return send(task("COMPLETED", id=task_id, artifacts=[{"artifactId": "a1", "parts": parts}]), said)

    assert verdict("error=InternalError", [quoting("t1")], [OK, quoting("t2")]) == "recovered"


@pytest.mark.parametrize("other", [RETRIED, send(task("COMPLETED", "ok then", id="t2"), "next")])
def test_another_delegations_answer_does_not_count(verdict, other):
    assert verdict("state=failed", [OK, other]) == "ignored"


def test_a_task_that_is_left_running_needs_only_to_have_begun(verdict):
    begun = stream([{"task": task("WORKING", says="on it")}, chunk("o")])
    assert [verdict(fault, [begun]) for fault in ("delay=1ms", "state=failed")] == ["recovered", "ignored"]


def test_a_recorded_failure_is_judged_by_its_retry(verdict):
    refused = send(error(-32603))
    assert [verdict("delay=1ms", steps) for steps in ([refused, OK], [refused])] == ["recovered", "ignored"]


@pytest.mark.parametrize(
    "facts, wanted",
    [
        ({"code": 1, "has_traceback": True}, "crashed"),
        ({"code": 139}, "crashed"),
        ({"code": 1}, "inconclusive"),
        ({"code": 0, "has_traceback": True}, "inconclusive"),
    ],
)
def test_a_miss_hides_no_crash(verdict, facts, wanted):
    assert verdict("state=failed", [OK], misses=["miss: GetTask"], **facts) == wanted


@pytest.mark.parametrize(
    "fault, steps, reason",
    [
        ("cut=1", [OK], "cut=1: it needs a stream, and the reply is unary."),
        ("end=9", [stream(lifecycle("a"))], "end=9: the stream has only 4 events."),
        ("hostile=forged-card", [OK], "it needs a card"),
        ("drop", [poll(task("WORKING"))], "sent none of the messages in c.jsonl"),
    ],
)
def test_why_no_fault_applies(fault, steps, reason):
    with pytest.raises(BadInput, match=re.escape(reason)):
        ChaosRunner(Path("c.jsonl"), ["true"], [fault]).cases(targets_of(*steps), print)


@pytest.mark.parametrize("params", [{"message": None}, ["hi"]])
def test_a_malformed_send_is_a_target_like_any_other(params):
    assert [each.text for each in targets_of(Step(rpc("SendMessage", params), [error(-32602)]), OK)] == ["", "hi"]


def output_of(*command, **variables):
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "80"} | variables
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=env, timeout=60)
    assert done.returncode == 1, done.stdout
    return done.stdout.splitlines()


TESTS = """
import pytest
class Boom(Exception): pass
def test_accident(): raise Boom("no answer")
def test_asserts(): assert "KeyError: a\\nb" == "b", "no answer\\nKeyError: a"
def test_compares(): assert 1 == 2
def test_catches():
    try: {}["result"]
    except KeyError: pytest.fail("no answer")
def test_with_a_name_so_long_that_its_summary_is_cut(): raise AssertionError
"""


@pytest.mark.parametrize("flags", ["", "--tb=short -rN --color=yes", "--tb=no"])
def test_a_pytest_failure_is_a_crash_only_with_an_unhandled_exception(flags):
    Path("test_it.py").write_text(TESTS)
    command = [warm_python(), "-m", "pytest", "test_it.py", *flags.split(), "-k"]
    assert [shows_a_crash(output_of(*command, which)) for which in ("accident", "not accident")] == [True, False]


@pytest.mark.skipif(not (shutil.which("node") or os.environ.get("CI")), reason="needs Node")
@pytest.mark.parametrize(
    "script, is_crash",
    [
        ("null.result", True),
        ("throw 'no answer'", True),
        ("Error.stackTraceLimit = 0; Promise.reject(new Error('no answer'))", True),
        ("require('node:test')('it', () => null.result)", True),
        ("console.error('no answer at 10:30'); process.exit(1)", False),
    ],
)
def test_what_node_did_not_catch_is_a_crash(script, is_crash):
    Path("it.cjs").write_text(script)
    assert shows_a_crash(output_of("node", "it.cjs", FORCE_COLOR="1")) == is_crash
