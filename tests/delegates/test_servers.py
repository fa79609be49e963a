import asyncio
from dataclasses import replace

import pytest

from a2atap.client.delegates.config import read_delegates
from a2atap.client.delegates.verdicts import judge
from support.delegates import URI, delegates_file, raw, survivors, tool_calls

pytestmark = pytest.mark.usefixtures("warm_children")


def judged(entry, arguments=None, tool="judge", seconds=60):
    delegate = replace(read_delegates(delegates_file(entry))[URI], seconds=seconds)
    return asyncio.run(judge(delegate, tool, arguments or {}, str))


@pytest.mark.parametrize(
    ("mode", "reason"),
    [
        ("dead", "exited with the code 1\nIts stderr ends: "),
        ("banner", "not JSON-RPC: Welcome!"),
        ("long-line", "more than 4 MiB"),
        ("loud", "more than 4 MiB"),
        ("prose", "`ok` is true or false: all is well"),
        ("string-ok", "`ok` is true or false"),
        ("empty", "`ok` is true or false"),
        ("shapeless", "could not be understood"),
        ("error", "the error -32603: it broke"),
    ],
)
def test_a_broken_server_gives_no_verdict(mode, reason):
    verdict, message = judged(raw(mode))
    assert verdict is None and reason in message and len(message) < 1000


def test_a_server_that_only_chatters_gives_no_verdict(monkeypatch):
    monkeypatch.setattr("a2atap.client.delegates.process._MAX_LINES", 50)
    verdict, message = judged(raw("chatty"))
    assert verdict is None and "50 lines with no answer" in message


def test_a_missing_command_or_tool_gives_no_verdict():
    verdict, message = judged({"uri": URI, "command": "./absent --token hunter2hunter2"})
    assert verdict is None and "./absent: No such file" in message and "hunter2" not in message
    assert judged(raw("ok"), tool="jduge") == (None, "the MCP server has no tool jduge. It has: other, judge")


def test_a_silent_server_is_ended_with_its_children():
    verdict, message = judged(raw("silent"), seconds=3)
    assert verdict is None and "no answer within 3" in message and survivors() == []


def test_a_server_that_answers_and_exits_leaves_no_child():
    assert judged(raw("parent")).verdict == "ok" and survivors() == []


def test_arguments_arrive_as_they_are():
    arguments = {"text": "$(touch ran)\n\u2028é\ud83d", "number": 2**70, "nothing": None}
    assert judged(raw("ok"), arguments).verdict == "ok" and tool_calls() == [arguments]


@pytest.mark.parametrize("mode", ["dead", "echo"])
def test_a_servers_text_is_masked_and_escaped(mode):
    _, message = judged(raw(mode, env={"KEY": "correct-hörse-battery"}), {"auth": {"password": "tr0ub4dor-and-3"}})
    assert "[redacted" in message and not any(each in message for each in ("battery", "tr0ub4dor", "\x1b"))
