"""The detail pane in a browser."""

import base64
import json
import time
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from a2atap.model.traffic import EndReason, Frame, RecordedResponse, Request
from support.recordings import recording
from support.traffic import chunk, frames, lifecycle, result, send, stream, task, update

MARKDOWN = """# Plan <img src=x onerror="alert(1)">

<script>alert(2)</script> [run](javascript:alert(3)) [bank.example](https://other.example/) ![dot](https://other.example/dot.png)

| city | price |
|---|--:|
| Oslo | **12** |
"""
SVG = b"""<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30" onload="alert(4)"><script>alert(5)</script>
<image href="https://other.example/a.png"/><rect width="40" height="30" fill="teal"/></svg>"""
FILE = bytes(range(256))
PARTS = [
    {"text": MARKDOWN},
    {"raw": base64.b64encode(SVG).decode(), "mediaType": "image/svg+xml", "filename": "<b>chart</b>.svg"},
    {"raw": base64.b64encode(FILE).decode(), "mediaType": "text/html", "filename": "../../photo\u202egnp.bin"},
    {"url": "https://other.example/report.png", "mediaType": "image/png"},
    {"url": "javascript:alert(6)"},
    {"data": {"price": 12345678901234567890123}},
]


def record_an_edited_call(session):
    step = send(task("FAILED", id="t5"), "to Rome")
    request = Request("POST", "http://peer/", tuple(step.request_headers.items()), step.request_bytes)
    original = replace(request, body=request.body.replace(b"Rome", b"Oslo"))
    writer = session.recorder.begin("peer", time.time(), request, original_request=original)
    writer.head(200, tuple(step.reply_headers.items()))
    writer.mark(replayed=False, rewritten="a breakpoint")
    writer.original(RecordedResponse(0, 200, (), [Frame(0, result({"task": task("COMPLETED", id="t5")}))]))
    session.finish(writer, step)


@pytest.fixture(scope="module")
def served(serve, tmp_path_factory):
    db = tmp_path_factory.mktemp("detail") / "tap.db"
    hostile = task("COMPLETED", artifacts=[{"artifactId": "a", "name": "<i>plan</i>", "parts": PARTS}])
    repeated = result({"task": task("COMPLETED", id="t2")}).replace(b"{", b'{"k":1.10,"k":"\\"]\xe2\x80\xae",', 1)
    with recording(db=db) as session:
        session.play(send(hostile), send(repeated), send(b"\xff\x00ab"), stream(lifecycle(*"x" * 250, id="t3")))
        record_an_edited_call(session)
    return serve("--db", str(db)), db


def saved(page, button):
    with page.expect_download() as waiting:
        button.click()
    return waiting.value.suggested_filename, waiting.value.path().read_bytes()


def test_hostile_parts_stay_harmless(served, visit):
    page = visit(served[0], "watch?row=d1")
    page.on("dialog", lambda dialog: pytest.fail(dialog.message))
    pane = page.get_by_label("Detail", exact=True).first
    expect(pane.locator(".markdown h1")).to_have_text('Plan <img src=x onerror="alert(1)">')
    expect(pane.locator(".markdown td strong")).to_have_text("12")
    expect(pane.locator("script, svg, b, iframe, object")).to_have_count(0)
    expect(pane.locator("img")).to_have_js_property("naturalWidth", 40)
    links = pane.locator("a:not([href^='#/'])").evaluate_all("all => all.map(a => [a.href, a.text, a.rel])")
    urls = [f"https://other.example/{name}" for name in ("", "dot.png", "report.png")]
    assert links == [[url, url, "noreferrer noopener"] for url in urls]
    expect(pane).to_contain_text("../../photo\\u202egnp.bin")
    expect(pane.locator(".json")).to_contain_text("12345678901234567890123")
    assert saved(page, pane.get_by_role("button", name="Save").last) == ("photo_gnp.bin", FILE)
    pane.get_by_role("button", name="Source").click()
    expect(pane.locator(".part-text pre")).to_have_text(MARKDOWN)
    pane.get_by_role("button", name="Copy assertion").click()
    expect(page.locator(".toast")).to_contain_text("some delegation")
    assert page.evaluate("navigator.clipboard.readText()").startswith('some delegation where peer == "peer"')


def test_the_tabs_show_a_calls_traffic(served, visit):
    page = visit(served[0], "watch?row=c2&tab=json")
    reply = page.locator(".json").last
    expect(reply.locator(".members > div").first).to_have_text('"k": 1.10')
    expect(reply.locator(".members > div").nth(1)).to_have_text('"k": "\\"]\\u202e"')
    reply.locator("summary").first.press("ArrowDown")
    page.keyboard.press("ArrowLeft")
    expect(reply.get_by_text('"contextId"', exact=True)).to_be_hidden()
    reply.get_by_role("button", name="Copy").click()
    assert json.loads(page.evaluate("navigator.clipboard.readText()"))["result"]["task"]["id"] == "t2"

    page = visit(served[0], "watch?row=c3&tab=raw")
    expect(page.locator(".hex")).to_contain_text("ff 00 61 62")
    assert saved(page, page.get_by_role("button", name="Save the body").last) == ("c3-reply.bin", b"\xff\x00ab")
    page.keyboard.press("]")
    expect(page.locator(".detail .finding").first).to_contain_text("c3")

    page = visit(served[0], "watch?row=c4&tab=events")
    page.get_by_label("Last page").click()
    expect(page.locator(".pager")).to_contain_text("201–254 of 254")  # noqa: RUF001
    page.locator(".events a").last.click()
    expect(page.locator(".detail .json")).to_contain_text("TASK_STATE_COMPLETED")


def test_the_original_is_beside_what_was_passed_on(served, visit):
    page = visit(served[0], "watch?row=d5&tab=original")
    expect(page.locator(".pair h3")).to_have_text(
        ["The client sent", "The peer got", "The peer sent", "The client got"]
    )
    expect(page.locator(".differs .json")).to_contain_text(["to Oslo", "to Rome", "COMPLETED", "FAILED"])
    expect(page.locator(".json .changed")).to_have_text(
        ['"text": "to Oslo"', '"text": "to Rome"', '"state": "TASK_STATE_COMPLETED"', '"state": "TASK_STATE_FAILED"']
    )
    page.get_by_role("button", name="Edit and resend").click()
    expect(page.get_by_role("dialog")).to_contain_text("c5")
    page.keyboard.press("Escape")


def test_an_agent_leads_to_chat_and_an_unknown_id_is_explained(served, visit):
    page = visit(served[0], "watch?run=1&row=agent:peer")
    # The recorded peer has no server to call.
    page.route("**/api/chat/**", lambda route: route.fulfill(status=400, json={"error": "not in this test"}))
    page.locator(".detail").get_by_role("button", name="Chat").click()
    assert page.url.endswith("#/chat?url=http%3A%2F%2Fpeer")
    page = visit(served[0], "watch?run=1&row=d99")
    expect(page.locator(".detail .error-box")).to_contain_text("no call, event, delegation or task d99")
    page.get_by_label("Close the detail").click()
    expect(page.locator(".detail")).to_be_hidden()


def test_a_row_in_progress_grows_and_keeps_what_the_user_did(served, visit):
    link, db = served
    with recording(db=db) as session:
        writer = session.ask(stream([], "**question**"))
        writer.data(b"".join(frames([{"task": task("WORKING", id="t4")}, chunk("**one**", id="t4")])))
        page = visit(link, "watch?run=2&row=c6")
        page.get_by_role("button", name="Source").nth(1).click()
        page.locator(".from-caller .markdown strong").select_text()
        writer.data(b"".join(frames([chunk(" two", id="t4", append=True), update("COMPLETED", "t4")])))
        expect(page.locator(".detail pre:visible")).to_have_text("**one** two")
        assert page.evaluate("getSelection().toString()") == "question"
        expect(page.locator(".detail .live")).to_be_visible()
        writer.end(EndReason.OK)
        expect(page.locator(".detail .live")).to_be_hidden()
