"""The HTML export, opened from a file."""

import re
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from a2atap.model.traffic import Request
from a2atap.util.text import escape_controls
from a2atap.web.export import blocks, details, runs
from support.captured.whole_agent import record_whole_agent
from support.cli import a2atap
from support.exports import HOSTILE, Embedded, record_trip
from support.recordings import record, recording
from support.traffic import card, fetch_card, lifecycle, send, stream, task


def export(*flags, kind="html"):
    assert a2atap("export", "--format", kind, "-o", f"out.{kind}", *flags).returncode == 0
    return Path(f"out.{kind}").resolve()


@pytest.fixture
def view(visit):
    """Exports and opens the page. Afterwards, it must have asked for nothing but itself."""
    asked = []

    def open_page(*flags, route=""):
        page = visit(export(*flags).as_uri(), route)
        page.on("request", lambda request: asked.append(request.url))
        return page

    yield open_page
    assert [url for url in asked if not url.startswith("data:")] == []


def parts(page):
    return page.get_by_role("complementary", name="Detail"), page.locator(".watch-panel [aria-selected=true]:visible")


def test_it_opens_at_the_failure_and_has_every_view(view):
    record_trip()
    page = view()
    detail, chosen = parts(page)
    expect(chosen).to_contain_text(re.compile("d2.*Find a flight.*InternalError"))
    expect(detail).to_contain_text("no seats")
    expect(page.get_by_role("button", name="planner → flights")).to_contain_text("1 failed")
    expect(page.get_by_role("button", name=re.compile("Copy|Save|Compare"))).to_have_count(0)
    for tab, text in (("Events", "e3"), ("JSON", "-32603"), ("Raw", "HTTP 200"), ("Findings", "c3")):
        detail.get_by_role("tab", name=tab).click()
        expect(detail.get_by_role("tabpanel")).to_contain_text(text)

    detail.get_by_role("tab", name="Overview").click()
    page.get_by_role("group", name="Agents").last.get_by_role("button", name=re.compile("^planner(?! →)")).click()
    expect(detail).to_contain_text("Trip Planner")
    page.get_by_role("option").filter(has_text="Find a room").click()
    detail.get_by_role("link", name="c6").click()  # a poll without news, which has no arrow
    expect(detail.get_by_role("heading", name="Call c6")).to_be_visible()
    expect(chosen).to_contain_text("Find a room")

    page.get_by_role("tab", name="Sequence").click()
    page.get_by_role("listbox", name="Sequence").get_by_role("option").first.click()
    for key, label in (("f", "no seats"), ("ArrowRight", "Find a room"), ("End", "completed: Only a room")):
        page.keyboard.press(key)
        expect(chosen).to_contain_text(label)
    page.get_by_role("tab", name="Calls").click()
    page.get_by_label("Filter", exact=True).fill("gettask")
    expect(page.locator(".count:visible")).to_have_text("2 matching rows")
    page.get_by_label("Filter", exact=True).fill("")
    page.locator(".watch-views").get_by_role("tab", name="Findings").click()
    expect(page.locator(".run-findings .finding").first).to_contain_text("task/returned-early")


def test_hostile_text_stays_text(view):
    name = HOSTILE.replace("\ud800", "")
    steps = [
        fetch_card(card("http://peer/", name=HOSTILE, description=HOSTILE, iconUrl="probe.png", **{HOSTILE: HOSTILE})),
        stream(lifecycle(HOSTILE, id=HOSTILE), HOSTILE, headers={"X-Note": name}),
        send(task(HOSTILE, id="__proto__")),
    ]
    with recording() as session:
        for peer, step in zip((name, name, "__proto__"), steps, strict=True):
            headers = (*step.request_headers.items(),)
            request = Request(step.method, f"http://peer{step.path}", headers, step.request_bytes)
            call_writer = session.recorder.begin(peer, time.time(), request)
            call_writer.head(200, (*step.reply_headers.items(),))
            session.finish(call_writer, step)
    page, seen = view(route="watch?row=d1"), ""
    scripts = page.evaluate("document.scripts.length")
    subjects = Embedded(Path("out.html").read_text()).subjects
    for row, tab in (*((row, "overview") for row in subjects), ("c1", "json"), ("c2", "raw"), ("c2", "events")):
        page.evaluate(
            "(asked) => { location.hash = `#/watch?${new URLSearchParams(asked)}` }", {"row": row, "tab": tab}
        )
        expect(page.locator(".detail [role=tabpanel]")).not_to_contain_text("Loading")
        expect(page.locator(".error-box:visible")).to_have_count(0)
        seen += page.evaluate("""document.querySelector('main').textContent
            + [...document.querySelectorAll('[title]')].map((node) => node.title)""")
    assert escape_controls(HOSTILE) in seen
    assert escape_controls(seen) == seen
    assert page.evaluate("[window.owned, document.images.length, document.scripts.length]") == [None, 0, scripts]


def test_the_policy_forbids_markup_and_loading(browser):
    record()
    with browser.new_page() as page:
        page.goto(export().as_uri())
        blocked = page.evaluate("""() => new Promise((resolve) => {
            const seen = new Set();
            document.addEventListener('securitypolicyviolation', (event) => {
                if (seen.add(event.effectiveDirective).size === 2) resolve([...seen].sort());
            });
            new Image().src = 'probe.png';
            try { document.body.innerHTML = '<b>markup</b>'; } catch {}
            setTimeout(() => resolve([...seen]), 20000);
        })""")
    assert blocked == ["img-src", "require-trusted-types-for"]


def test_a_long_run_spans_blocks_and_names_the_command_for_what_is_left_out(view, monkeypatch):
    monkeypatch.setattr(details, "ALL_DETAILS", 100_000)
    monkeypatch.setattr(runs, "_SLICE_ROWS", 25)
    monkeypatch.setattr(blocks, "_BLOCK_CHARACTERS", 5000)
    chunks = stream(lifecycle(*(f"chunk {n}." for n in range(60))))
    record(chunks, *(send(task("COMPLETED", id=f"task-{n}"), f"job {n}.") for n in range(2, 121)))
    page = view(route="watch?row=d1&tab=raw")
    detail, chosen = parts(page)
    detail.get_by_role("button", name="Next page").click()
    expect(detail).to_contain_text("chunk 59.")
    expect(detail).not_to_contain_text("chunk 9.")
    page.get_by_role("listbox", name="delegations").press("End")
    expect(chosen).to_contain_text("job 120.")
    expect(detail).to_contain_text("a2atap show d120")
    page.get_by_role("tab", name="Sequence").click()
    expect(chosen).to_contain_text("job 120.")
    expect(chosen).to_be_in_viewport()


def test_all_runs_with_little_or_with_captured_calls(view):
    record_whole_agent()
    record(send(b"{nonsense"))
    record()
    page = view("--run", "all", route="watch?row=m2")
    detail, _ = parts(page)
    expect(page.locator(".watch .summary")).to_contain_text("tokens 1,240 in, 37 out")
    expect(detail).to_contain_text("What does a ream cost?")
    page.get_by_label("Run", exact=True).select_option("3")
    expect(page.get_by_text("This run has no delegations")).to_be_visible()
    page.get_by_label("Run", exact=True).select_option("2")
    page.get_by_role("button", name="1 failure").click()
    detail.get_by_role("tab", name="Raw").click()
    expect(detail).to_contain_text("{nonsense")


def test_a_cassette_on_a_phone(view):
    record_trip()
    page = view("--cassette", str(export(kind="cassette")))
    page.set_viewport_size({"width": 380, "height": 700})
    detail, _ = parts(page)
    expect(page).to_have_title("out.cassette · a2atap")
    expect(detail.get_by_role("heading", name="Delegation d2")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    detail.get_by_role("button", name="Close the detail").click()
    expect(detail).to_be_hidden()
