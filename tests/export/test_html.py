"""The page, in a real Chromium."""

import os
import shutil
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from a2atap.model.traffic import Request
from a2atap.ui.web import size_limits
from a2atap.util.text import escape_controls
from support.recordings import record, recording
from support.traffic import card, fetch_card, lifecycle, send, stream, task
from support.whole_agent import record_whole_agent

NAMES = ("chromium", "chromium-browser", "google-chrome")
# No name resolves, so that neither Chromium's own services nor a faulty page can reach anything.
OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]


@pytest.fixture(scope="module")
def browser():
    if not (program := next(filter(None, map(shutil.which, NAMES)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the HTML export's tests need Chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=OFFLINE) as launched:
        yield launched.new_context(viewport={"width": 1400, "height": 900})


@pytest.fixture
def view(browser, export):
    """Exports and opens the page. Afterwards, it must have asked for nothing and complained of nothing."""
    page, heard, opened = browser.new_page(), [], []
    page.on("request", lambda request: heard.append(request.url))
    page.on("console", lambda message: heard.append(message.text))  # where a load that was blocked shows
    page.on("pageerror", heard.append)

    def open_page(*flags):
        opened.append(export("html", *flags).as_uri())
        page.goto(opened[-1])
        return page

    yield open_page
    page.close()
    assert heard == opened


def shows(page, heading, *texts):
    assert page.text_content("#heading") == heading
    assert [text for text in texts if text not in page.text_content("#detail")] == []


def box(page, selector):
    found = page.locator(selector).first.bounding_box()
    return found["x"], found["x"] + found["width"]


def test_the_diagrams_say_who_asked_whom_and_what_failed(trip, view):
    page = view()
    assert page.locator("#graph .agent").all_text_contents() == ["client", "planner", "flights", "hotels"]
    assert page.locator("#edges text").all_text_contents() == ["1", "1 failed", "1"]
    assert page.locator("#waterfall .bad").all_text_contents() == ["InternalError"]
    shows(page, "d2 · flights", "InternalError", "Find a flight")
    planner, hotels = (sum(box(page, f"#lanes [title={name}]")) / 2 for name in ("planner", "hotels"))
    assert box(page, ".arrow:has-text('Find a room') i") == pytest.approx((planner, hotels), abs=2)
    outer, inner = (box(page, f"[data-detail={id}] .track i") for id in ("d1", "d3"))
    assert outer[0] < inner[0]


def test_an_unknown_caller_is_drawn_beside_the_client(view):
    step = send(task("COMPLETED"))
    with recording("hotels", "weather") as session:
        call_writer = session.ask(step, "hotels")
        session.play(step, peer="weather")
        session.finish(call_writer, step)
    page = view()
    left = {name: box(page, f"#graph .agent:has-text('{name}')")[0] for name in ("client", "unknown caller", "weather")}
    assert left["client"] == left["unknown caller"] < left["weather"]


def test_clicks_show_cards_and_payloads(trip, view):
    page = view()
    page.click("#graph >> text=planner")
    shows(page, "planner", "Trip Planner", '"description": "Sells paper."')
    page.click("#waterfall >> text=Find a room")
    shows(page, "d3 · hotels", "Casa do Rio")
    page.click("#detail [data-detail=c6]")  # a poll without news, which has no arrow
    shows(page, "c6 · hotels · GetTask", "TASK_STATE_WORKING")
    page.click(".arrow:has-text('no seats')")
    page.click("#detail >> text=Part of")
    shows(page, "c3 · flights · SendMessage", '"text": "Find a flight"', '"code": -32603')


def test_stepping_moves_the_sequence_the_waterfall_and_the_payload(trip, view):
    page = view()

    def where():
        return (
            page.text_content("#position"),
            page.text_content(".arrow.chosen span"),
            page.text_content(".bar:has(.now) b"),
        )

    page.click("#next")
    assert where() == ("1 of 10", "Plan a trip", "planner")
    assert (page.is_disabled("#back"), page.locator(".later").count()) == (True, 9)
    for key, expected in (
        ("ArrowLeft", ("1 of 10", "Plan a trip", "planner")),
        ("f", ("4 of 10", "InternalError: no seats", "flights")),
        ("ArrowRight", ("5 of 10", "Find a room", "hotels")),
        ("End", ("10 of 10", "completed: Only a room", "planner")),
        ("ArrowRight", ("10 of 10", "completed: Only a room", "planner")),
    ):
        page.keyboard.press(key)
        assert where() == expected
    page.click("#back")
    assert where() == ("9 of 10", "completed: Casa do Rio", "hotels")
    assert "TASK_STATE_COMPLETED" in page.text_content("#detail")


def test_hostile_text_stays_text(view, hostile):
    name = hostile.replace("\ud800", "")
    steps = [
        fetch_card(card("http://peer/", name=hostile, description=hostile, iconUrl="probe.png", **{hostile: hostile})),
        stream(lifecycle(hostile, id=hostile), hostile, headers={"X-Note": name}),
        send(task(hostile, id="t2")),
    ]
    with recording() as session:
        for peer, step in zip((name, name, "__proto__"), steps, strict=True):
            request = Request(
                step.method, f"http://peer{step.path}", (*step.request_headers.items(),), step.request_bytes
            )
            call_writer = session.recorder.begin(peer, time.time(), request)
            call_writer.head(200, (*step.reply_headers.items(),))
            session.finish(call_writer, step)
    page = view()
    seen = page.evaluate("""() => Object.keys(data.details).map((id) => {
        drawDetail(id);
        const titles = [...document.querySelectorAll('[title]')].map((node) => node.title);
        return [...document.querySelectorAll('header, main, aside')].map((node) => node.textContent) + titles;
    }).join()""")
    assert escape_controls(hostile) in seen
    assert escape_controls(seen) == seen
    assert page.evaluate("[window.owned, document.images.length, document.scripts.length]") == [None, 0, 2]
    assert "__proto__" in page.locator("#graph .agent").all_text_contents()


def test_the_policy_stops_markup_even_if_some_got_in(trip, browser, export):
    with browser.new_page() as page:
        page.goto(export("html").as_uri())
        blocked = page.evaluate("""() => new Promise((resolve) => {
            const seen = new Set();
            document.addEventListener('securitypolicyviolation', (event) => {
                if (seen.add(event.effectiveDirective).size === 2) resolve([...seen].sort());
            });
            document.body.insertAdjacentHTML('beforeend', '<img src="probe.png" onerror="window.owned=1">');
            setTimeout(() => resolve([...seen]), 20000);
        })""")
        assert (blocked, page.evaluate("window.owned")) == (["img-src", "script-src-attr"], None)


def test_a_long_run_is_drawn_as_it_is_reached_and_its_payloads_are_bounded(view, monkeypatch):
    monkeypatch.setattr(size_limits, "ALL_PAYLOADS", 20_000)
    record(*(send(task("COMPLETED", id=f"t{number}"), f"job {number}") for number in range(250)))
    page = view()
    assert page.locator(".arrow").count() < 500
    page.keyboard.press("End")
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".arrow.chosen:has-text('job 249')")).to_be_in_viewport()
    expect(page.locator(".bar.chosen:has-text('job 249')")).to_be_in_viewport()
    shows(page, "c250 · peer · SendMessage", "a2atap show c250")
    page.locator("#messages .scroll").evaluate("(list) => { list.scrollTop = list.scrollHeight / 2; }")
    expect(page.locator(".arrow:has-text('job 127')")).to_be_in_viewport()
    page.check("#align")
    assert box(page, "[data-detail=d1] .track i")[0] == box(page, "[data-detail=d50] .track i")[0]


def test_on_a_phone_the_payload_opens_below_and_closes(trip, view):
    page = view()
    page.set_viewport_size({"width": 380, "height": 700})
    assert not page.is_visible("aside")
    page.keyboard.press("End")
    expect(page.locator("#heading")).to_be_in_viewport()
    expect(page.locator(".arrow.chosen span")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    page.click("#close")
    assert not page.is_visible("aside")


def test_runs_with_little_in_them(view):
    record()
    assert view().is_visible("text=no A2A calls")
    record(fetch_card(card("http://peer/")))
    shows(view(), "peer", "Stationer")
    record(send(b"{nonsense"))
    page = view("--run", "all")
    assert page.text_content("#summary") == "3 runs · 1 delegation · 2 calls"
    page.keyboard.press("f")
    shows(page, "c2 · peer · SendMessage", "unreadable reply", "{nonsense")


def test_model_and_tool_calls_have_bars_arrows_and_details(view, hostile):
    record_whole_agent(said=hostile)
    page = view()
    bars = page.locator("#waterfall .bar")
    assert [bar.get_attribute("data-detail") for bar in bars.all()] == ["m1", "d1", "m2", "t1", "t2", "m3"]
    assert "tokens 1,240 in, 37 out" in page.text_content("#summary")
    assert page.text_content("#waterfall [data-detail=d1] .tokens") == "1,200 in, 30 out"
    page.click("#waterfall [data-detail=m1]")
    shows(page, "m1 · tiny-1", "</script>", "Tools asked for", "delegate")
    page.click(".arrow:has-text('Five euros')")
    shows(page, "m2 · tiny-1", "Part of d1", "What does a ream cost?")
    assert page.get_attribute("#waterfall .chosen", "data-detail") == "m2"
    page.click("#graph [title='mcp.test:81']")
    page.click("#detail [data-detail=h1]")
    shows(page, "h1 · POST · mcp.test", "initialize")
    assert page.evaluate("window.owned") is None
