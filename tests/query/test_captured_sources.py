"""The language over model, tool and HTTP calls."""

import pytest

from a2atap import BadInput, CheckWarning, Status, open_recording
from a2atap.model.traffic import CallKind
from support.captured.steps import ALL, chat, chat_stream, deltas, play
from support.captured.whole_agent import record_whole_agent
from support.cli import a2atap
from support.recordings import record, recording
from support.traffic import CUT, send, task

KEY = "key-91be02d7c5aa"


@pytest.fixture(scope="module")
def traffic(tmp_path_factory):
    record_whole_agent(db := tmp_path_factory.mktemp("captured") / "a.db")
    return open_recording(db)


CASES = """
passed  sum(input_tokens) == 1240 over model_calls where status == 200
failed  sum(input_tokens) < 5000 over model_calls
passed  max(output_tokens) == 30 over model_calls where output_tokens exists
failed  no model_call where input_tokens > 5000
passed  sum(input_tokens) == 1200 over delegations
passed  mean(len(reply)) > 3 over tool_calls
passed  exactly 1 model_call where tools contains "delegate" and len(tools) == 1
passed  every model_call has len($.messages) <= 2 and $.model == "tiny-1"
passed  some model_call where response.$.choices[0].finish_reason == "stop" and first_event < 1m
passed  no model_call where first_event > 1m
passed  exactly 2 tool_calls where parent == "d1" and caller == "shop"
passed  some tool_call where arguments.$.of == "EUR" and not error exists
failed  no tool_call where arguments contains "token"
passed  some http_call where host == "http.test" and response contains "receipt"
passed  model_call where tools contains "delegate" before delegation where peer == "shop"
failed  delegation before tool_call
passed  no model_call where provider == "anthropic"
error   no model_call where provider == "opnai"
error   no model_call where caller == "shpo"
error   no tool_call where tol == "rate"
error   no model_cal
"""


@pytest.mark.parametrize("case", CASES.strip().splitlines())
def test_the_verdict(traffic, case):
    status, assertion = case.split(maxsplit=1)
    [check] = traffic.check(assertion)
    assert check.status == status, check.explanation


def test_a_run_of_model_calls_alone_is_enough_for_assertions_about_them():
    with recording(capture=ALL) as session:
        play(session, "model", chat())
    checks = open_recording().check("no tool_calls", "some model_call", "no delegations")
    assert [check.passed for check in checks] == [True, True, False]
    record(capture=ALL)
    assert not open_recording().check("no tool_calls")[0].passed


def test_secrets_are_found_when_redacted_and_when_split_over_events(monkeypatch):
    monkeypatch.setenv("KEY", KEY)
    monkeypatch.setenv("WORD", "hunter2-and-more")
    with recording(capture=ALL) as session:
        play(session, "model", chat(f"use {KEY}", headers={"Authorization": f"Bearer {KEY}"}))
        play(session, "model", chat_stream(deltas("it is hunt", "er2-and-", "more")))
    leaks = [f'no model_call where {field} contains env("KEY")' for field in ("text", "request", "headers")]
    leaks += [
        f'no model_call where {field} contains env("WORD")' for field in ("reply", "response", "response.$..content")
    ]
    for check in open_recording().check(*leaks):
        assert (check.status, check.actual) == (Status.FAILED, "1 model_call") and KEY not in str(check)


def test_a_stream_that_broke_off_has_no_length_and_no_token_count():
    with recording(capture=ALL) as session:
        play(session, "model", chat_stream([*deltas("so far"), CUT]))
    limits = "max(len(reply)) < 99 over model_calls", "sum(output_tokens) < 99 over model_calls"
    assert [check.status for check in open_recording().check(*limits)] == [Status.FAILED] * 2


@pytest.mark.parametrize(
    "assertion",
    [
        "no model_calls",
        "every model_call has status == 200",
        "sum(status) > 0 over model_calls",
        "call before model_call",
    ],
)
def test_a_kind_that_any_run_left_out_is_an_error(assertion):
    record(send(task("COMPLETED")), capture=(CallKind.MCP,))
    record(send(task("COMPLETED")), capture=ALL)
    assert open_recording().check(assertion)[0].status is not Status.ERROR
    for run in (1, "all"):
        with pytest.raises(BadInput, match=r"run 1 did not capture model_calls.*--capture model"):
            open_recording(run=run).expect(assertion, allow_empty=True)


def test_a_query_says_that_a_kind_was_left_out():
    record(send(task("COMPLETED")))
    listed = a2atap("query", "tool_calls", "--json")
    assert (listed.returncode, listed.stdout.strip()) == (0, "[]") and "--capture mcp" in listed.stderr
    with pytest.warns(CheckWarning, match="--capture http"):
        assert open_recording().query("http_calls") == []
