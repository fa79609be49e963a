"""Model, tool and HTTP calls in `show`, in the TUI's lists and in the live log."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from a2atap import open_recording
from a2atap.model.runs import RunConfig
from a2atap.query.language.syntax import QueryError
from a2atap.query.sources import CAPTURED_SOURCES
from a2atap.store.read.recording import Recording
from a2atap.store.write.recorder import Recorder
from a2atap.ui.terminal.live.log import LiveLog
from a2atap.ui.tui.lines import VIEWS
from a2atap.ui.tui.panes import PANES
from a2atap.ui.tui.state import ViewState
from a2atap.viewmodel.detail.snippets import as_assertion
from a2atap.viewmodel.overview.filters import matching_rows
from a2atap.viewmodel.overview.order import Order
from a2atap.viewmodel.related import RelatedRows
from support.captured.steps import ALL, chat, mcp, play, tool_request, tool_result
from support.captured.whole_agent import record_whole_agent
from support.cli import a2atap
from support.recordings import DB, Session, record
from support.traffic import send, task

HOSTILE = "[/bold] \x1b]0;owned\x07 \u202e"


def shown(*words):
    run = a2atap("show", *words)
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_the_tree_has_each_call_under_its_cause_with_tokens():
    record_whole_agent()
    tree = shown()
    heads = re.findall(r"(?m)^(.*)── ([mtd]\d)", tree)
    assert [(len(indent) > 1, handle) for indent, handle in heads] == [
        (False, "m1"),
        (False, "d1"),
        (True, "m2"),
        (True, "t1"),
        (True, "t2"),
        (False, "m3"),
    ]
    assert "3 model calls · 2 tool calls · 2 HTTP calls · tokens 1,240 in, 37 out" in tree
    assert tree.count("tokens 1,200 in, 30 out") == 2  # m2 and its delegation
    for text in (
        "asks for delegate",
        'rate({"of":"EUR"',
        '← "1.10"',
        "HTTP 429  Too fast",
        "h1 initialize",
        "h2 GET /file",
    ):
        assert text in tree
    described = json.loads(shown("--json"))
    assert described["runs"][0]["tokens"] == {"input_tokens": 1240, "output_tokens": 37, "is_complete": True}
    assert (described["runs"][0]["calls"], len(described["model_calls"]), len(described["tool_calls"])) == (1, 3, 2)


def test_each_run_has_its_own_tokens():
    record_whole_agent()
    record(send(task("COMPLETED")))
    assert ["tokens" in line for line in shown("--run", "all").splitlines() if line.startswith("Run")] == [True, False]


def test_each_kind_of_call_has_a_detail():
    record_whole_agent()
    expected = {
        "m1": ("Model call m1", "40 in, 7 out", "Prompt\nuser\nBuy paper", "Tools asked for\ndelegate", '"to": "shop"'),
        "m3": ("Too fast for Buy paper", "Earlier messages\nsystem\nBe brief"),
        "t1": ("Tool call t1", "parent     d1", '"of": "EUR"', "Reply\n1.10"),
        "h2": ("HTTP call h2", "http://http.test:81/file", "a receipt"),
        "d1": ("1,200 in, 30 out", "m2", "t2"),
    }
    for handle, texts in expected.items():
        detail = shown(handle)
        assert [text for text in texts if text not in detail] == []
    assert "POST http://model.test:81/v1/chat/completions" in shown("m2", "--raw")
    assert json.loads(shown("t1", "--json"))["tool"] == "rate"


def test_a_task_that_shares_its_id_with_a_tool_call_is_still_shown():
    record_whole_agent()
    record(send(task("COMPLETED", id="t1")))
    assert "Task t1" in (both := shown("t1")) and "Tool call t1" in both


def test_text_from_traffic_stays_text():
    record_whole_agent(said=HOSTILE)
    for output in (shown(), shown("m1"), shown("m3"), shown("t2"), shown("d1")):
        assert not set(output) & set("\x1b\x07\u202e")
    assert "[/bold]" in shown()


def test_the_tui_lists_filters_and_describes_them():
    record_whole_agent()
    with Recording.open(DB) as opened:
        state = ViewState(opened, {})
        state.catch_up()
        lines = [line.plain for line in state.draw(0, 10, 120)[1:]]
        assert [(line[:2], "└" in line) for line in lines] == [
            (handle, handle in ("m2", "t1", "t2")) for handle in ("m1", "d1", "m2", "t1", "t2", "m3")
        ]
        assert "1,200 in, 30 out" in lines[1] and "▓" in lines[2] and "▒" in lines[3]

        def matching(text, view="delegations"):
            return [row.handle for row in matching_rows(opened, VIEWS[view].sources, text)]

        assert (matching("ream"), matching('tool == "rate"'), matching("error exists")) == (
            ["d1", "m2"],
            ["t1"],
            ["t2", "m3"],
        )
        assert matching("", "calls") == ["h1", "c1", "h2"]
        with pytest.raises(QueryError, match="takes a number"):
            matching('status == "429"')
        rows = [row for source in CAPTURED_SOURCES for row in opened.rows(source)]
        assert all(pane(RelatedRows(opened), row) for row in rows for pane in PANES.values())
        open_recording().expect(*map(as_assertion, rows))


@given(st.lists(st.lists(st.none() | st.integers(0, 12), max_size=5), max_size=5))
def test_rows_that_arrive_in_batches_are_in_depth_first_order(batches):
    order, parents = Order(), []
    for batch in batches:
        first = len(parents)
        parents += batch
        order.extend(enumerate(batch, first))

    def path(key):
        return [*path(parents[key]), key] if parents[key] is not None and parents[key] < key else [key]

    assert order.keys == sorted(range(len(parents)), key=path)
    assert [order.depth(key) for key in order.keys] == [len(path(key)) - 1 for key in order.keys]


def test_the_live_log_has_a_line_for_each_call_and_counts_them(capfd):
    log = LiveLog(Path("a2atap.db"))
    session = Session(Recorder(DB, RunConfig("record", capture=ALL), log))
    play(session, "model", chat(HOSTILE), chat("again", tokens=None))
    play(session, "mcp", mcp(tool_request("rate", of="EUR"), [tool_result("1.10")]), mcp(None, [b""], status=405))
    play(session, "mcp", mcp(tool_request("stock"), [tool_result("none left", isError=True)]))
    log.summary(1, session.recorder.close())
    log.explain_silence(0, keep_card=False)
    *lines, summary = capfd.readouterr().err.splitlines()
    assert [line.split()[1:3] for line in lines] == [
        ["m1", "tiny-1"],
        ["m2", "tiny-1"],
        ["t1", "mcp.test:81"],
        ["t2", "mcp.test:81"],
    ]
    assert "tokens 40 in, 7 out" in lines[0] and "\x1b" not in lines[0]
    assert '← "1.10"' in lines[2] and "failed: none left" in lines[3]
    assert "2 model calls (tokens at least 40 in, 7 out); 2 tool calls; 1 HTTP call; 1 call failed" in summary
