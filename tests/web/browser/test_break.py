"""The Break page, beside a real tap."""

from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect
from web.processes import serving

from support.cli import Tap, forward
from support.sockets.scripted import call, scripted
from support.traffic import bearer, lifecycle, send, stream, task

SECRET = "sk-live-4f9c2b7d81e3a6059d"
DONE = send(task("COMPLETED", "booked"), "book")


def test_calls_are_held_edited_and_failed_by_keyboard(visit):
    streamed = stream(lifecycle("one", "two"), f"<b>book</b> with {SECRET}", headers=DONE.headers | bearer(SECRET))
    with (
        scripted(streamed, DONE, DONE) as peer,
        ThreadPoolExecutor() as clients,
        Tap("record", *forward(shop=peer.url), "--web", "--break", "request") as tap,
    ):
        page = visit(tap.web, "watch")
        answer = clients.submit(call, tap.url, streamed)
        expect(page.get_by_role("link", name="Break 1 held")).to_be_visible()
        expect(notice := page.locator(".held-notice")).to_contain_text("holds a request to shop SendStreamingMessage")
        notice.get_by_role("link").press("Enter")
        expect(notice).to_be_hidden()
        body, held = page.get_by_label("Body"), page.get_by_label("Held", exact=True)
        expect(held).to_contain_text("<b>book</b> with [redacted:")

        page.keyboard.press("b")
        page.get_by_label("What to hold").select_option("reply")
        page.keyboard.type("peer = \n")
        expect(page.get_by_label("Breakpoints").get_by_role("alert")).to_contain_text("^")
        page.get_by_label("Condition").fill('text contains "cancel"')
        page.keyboard.press("Enter")
        expect(page.get_by_role("checkbox", name='reply when text contains "cancel"')).to_be_checked()

        text = body.input_value()
        body.fill("{oops")
        page.keyboard.press("Control+Enter")
        expect(page.get_by_role("button", name="Send it anyway")).to_be_focused()
        body.fill(text.replace("book", "cancel"))
        page.keyboard.press("Control+Enter")
        for event, keys in ((1, ["g"]), (2, ["f", *"end=0", "Enter"])):
            expect(held).to_contain_text(f"reply, event {event}")
            expect(body).to_be_visible()
            for key in keys:
                page.keyboard.press(key)
        assert answer.result().count(b"data: ") == 1
        assert f"<b>cancel</b> with {SECRET}".encode() in peer.received[0].body and SECRET not in text
        expect(page.get_by_text("Nothing is held")).to_be_visible()

        with page.expect_response("**/api/rewrites/switch"):
            page.get_by_role("checkbox", name="http=503").check()
        answer = clients.submit(call, tap.url, DONE)
        expect(held).to_contain_text("request")
        page.goto("about:blank")
        serving(tap.web).kill()
        assert answer.result().startswith(b"503")  # with nobody left to decide, the call was let go
