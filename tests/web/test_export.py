"""The HTML export's data and its joined script, without a browser."""

import json

import pytest

from a2atap.server.config import LOOPBACK, ListenAddress, WebConfig
from a2atap.store.read import preloaded
from a2atap.store.read.recording import Recording
from a2atap.viewmodel.serialize import to_json
from a2atap.web.api import detail
from a2atap.web.bundle import join_modules
from a2atap.web.context import WebContext
from a2atap.web.export import details, runs
from a2atap.web.export.page import page
from support.captured.whole_agent import record_whole_agent
from support.exports import Embedded, inflated, record_trip
from support.recordings import DB, record
from support.traffic import error, lifecycle, send, stream, task
from support.waiting import wait_for


def exported():
    with Recording.open(DB) as opened:
        return Embedded("".join(page(opened)))


@pytest.mark.parametrize("make", [record_trip, record_whole_agent])
def test_every_detail_is_what_the_server_answers(make):
    make()
    data, context = exported(), WebContext(WebConfig(DB, ListenAddress(LOOPBACK, 0)))
    assert {row["id"] for name in ("tree", "calls", "tasks", "steps") for row in data.rows(name)} < set(data.subjects)
    wait_for(lambda: detail.findings(context, detail.SubjectInRun(id="c1", run=1)).value, "the findings")
    for subject in data.subjects:
        asked = detail.ContentSlice(id=subject, run=1)
        for tab, found in data.tabs(subject).items():
            answer = json.loads(to_json(getattr(detail, tab)(context, asked)))
            assert found == (answer["value"] if tab == "findings" else answer), (subject, tab)
    context.file.close()


def record_mishaps():
    record(stream(lifecycle("a", "b")), send(error(-32603)), send(task("WORKING", id="t2")), send(b"{cut"))
    record(send(task("FAILED", says="in another run")))


@pytest.mark.parametrize("make", [record_trip, record_whole_agent, record_mishaps])
def test_preloading_changes_nothing_in_the_page(make, monkeypatch):
    def values():
        with Recording.open(DB, "all") as opened:
            return inflated("".join(page(opened)))

    make()
    with_everything_kept = values()
    monkeypatch.setattr(preloaded, "LARGEST_FILE_KEPT", 0)
    with_only_rows_kept = values()
    monkeypatch.setattr(runs, "PreloadedRun", Recording.of_run)
    assert with_everything_kept == with_only_rows_kept == values()


@pytest.mark.parametrize(("limit", "value"), [("_BATCH_ROWS", 3), ("_CHARACTERS_AHEAD", 3000)])
def test_the_order_in_which_tabs_are_made_changes_nothing_in_the_page(limit, value, monkeypatch):
    def values():
        with Recording.open(DB) as opened:
            return inflated("".join(page(opened)))

    record_trip()
    usual = values()
    monkeypatch.setattr(details, limit, value)
    assert values() == usual


def test_progress_reaches_the_total_of_each_stage():
    record_trip()
    steps = []
    with Recording.open(DB) as opened:
        list(page(opened, lambda *step: steps.append(step)))
    assert steps and all(steps.count((stage, total)) == total for stage, total in set(steps))


def test_a_long_tab_is_whole_up_to_the_limit_and_then_says_where_the_rest_is(monkeypatch):
    record(stream(lifecycle(*["x" * 500] * 60)))
    data = exported()
    assert "x" * 30_000 in json.dumps(data.tabs("d1")["content"]) and data.tabs("c1")["traffic"]["total"] > 60
    monkeypatch.setattr(details, "LONGEST_TAB", 25_000)
    data = exported()
    content, traffic = json.dumps(data.tabs("d1")["content"]), data.tabs("c1")["traffic"]
    assert "`a2atap show d1`" in content and len(content) < 25_000
    assert "`a2atap show c1 --raw`" in json.dumps(traffic["messages"]["reply"]) and traffic["total"] == 50


def test_failures_are_the_last_to_be_left_out(monkeypatch):
    record(*(send(task("COMPLETED", id=f"task-{n}")) for n in range(10)), send(error(-32603)))
    monkeypatch.setattr(details, "ALL_DETAILS", 25_000)
    data = exported()
    assert len(data.rows("tree")) == 11
    assert [handle in data.subjects for handle in ("d11", "c11", "d1", "d10")] == [True, True, True, False]


@pytest.mark.parametrize(
    "source",
    [
        "import other from './other.js';",
        "import * as other from './other.js';",
        "import './other.js';",
        "import { a } from 'package';",
        "import { a } from './entry.js';",
        "const later = () => import('./other.js');",
        "export default 1;",
        "export let a = 1;",
        "export { a } from './other.js';",
        "const end = '</SCRIPT>';",
    ],
)
def test_a_module_that_cannot_be_joined_is_refused(tmp_path, source):
    (tmp_path / "other.js").write_text("export const a = 1;\n")
    (entry := tmp_path / "entry.js").write_text(f"{source}\n")
    with pytest.raises(ValueError, match=r"entry\.js"):
        join_modules(entry)
