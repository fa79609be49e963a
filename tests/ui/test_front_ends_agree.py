"""The terminal, the TUI and the web page draw one view model, so they must say the same about a run."""

import io

import pytest
from rich.console import Console

from a2atap.query.sources import DELEGATIONS
from a2atap.store.read.preloaded import PreloadedRun
from a2atap.store.read.recording import Recording
from a2atap.ui.terminal.detail import print_detail
from a2atap.ui.terminal.overview import whole_run
from a2atap.ui.tui.state import ViewState
from a2atap.viewmodel.related import RelatedRows
from a2atap.web.export.page import page
from support.exports import Embedded
from support.recordings import DB, record, recording
from support.traffic import CUT, error, lifecycle, message, poll, result, send, stream, task

DATA_ONLY = {"messageId": "m", "role": "ROLE_AGENT", "parts": [{"data": {"seats": 2}}]}


def printed(print_to):
    out = Console(file=io.StringIO(), width=200)
    print_to(out)
    return out.file.getvalue()


def page_data(opened):
    return Embedded("".join(page(opened)))


def outcomes():
    """Return the second line of the first delegation in `show`, its line in the TUI, and its outcome on the page."""
    with Recording.open(DB) as opened:
        state = ViewState(opened, {})
        state.catch_up()
        tree = printed(lambda out: out.print(whole_run(opened, opened.runs[0])))
        return tree.splitlines()[2], state.draw(0, 1, 120)[1].plain, page_data(opened).rows("tree")[0]["outcome"][0]


def failed_poll():
    step = poll(task("WORKING"))
    step.chunks[:] = [error(-32001)]
    return step


@pytest.mark.parametrize(
    "steps, outcome",
    [
        ([send(task("COMPLETED"))], "completed"),
        ([send(error(-32603))], "InternalError"),
        ([send(result({"message": message("yes", "AGENT")}))], "answered"),
        ([send(result({"message": DATA_ONLY}))], "answered"),
        ([send(result({}))], "no answer"),
        ([stream([{"task": task("WORKING")}, CUT])], "peer-closed"),
        ([send(task("WORKING")), failed_poll()], "TaskNotFound"),
        ([send(task("WORKING")), failed_poll(), poll(task("WORKING"))], "working"),
    ],
)
def test_a_delegation_has_one_outcome(steps, outcome):
    record(*steps)
    in_tree, in_tui, on_page = outcomes()
    assert (outcome in in_tree, outcome in in_tui, on_page) == (True, True, outcome)


def test_the_page_has_the_details_that_show_prints():
    record(
        send(task("INPUT_REQUIRED", says="Which colour?"), "paper"),
        send(task("COMPLETED", "a ream"), message("blue", taskId="t1")),
        stream(lifecycle("two ", "pens", id="t2")),
    )
    with Recording.open(DB) as opened:
        on_page = [block for _, block, *_ in page_data(opened).tabs("d1")["content"]["rows"]]
        first = next(opened.rows(DELEGATIONS))
        text = printed(lambda out: print_detail(out, opened, first, raw=False))
    assert "→ paper\n← Which colour?\n→ blue" in text
    assert [block["text"] for block in on_page if block["type"] == "text"] == [
        "paper",
        "Which colour?",
        "blue",
        "a ream",
    ]
    titles = [block["title"] for block in on_page if block["type"] == "heading"]
    assert titles == ["Artifact a1", "Timeline", "Calls"]
    assert all(f"\n{title}\n" in text for title in titles)


def test_preloading_keeps_apart_the_peers_that_use_one_task_id():
    with recording("north", "south") as session:
        for peer in ("north", "south"):
            session.play(send(task("COMPLETED", f"from {peer}")), peer=peer)
    with Recording.open(DB) as opened:
        related = RelatedRows(PreloadedRun(opened, opened.runs[0]))
        assert [related.task(row)["text"] for row in opened.rows(DELEGATIONS)] == ["from north", "from south"]
