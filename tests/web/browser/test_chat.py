"""The Chat page, and the dialog for sending a call again, against an agent on the Python SDK."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect
from web.chatting import runs, serving, stored_bytes

from support.sockets.scripted import scripted
from support.traffic import card, fetch_card

SECRET = "plain words of mine"


@pytest.fixture
def link():
    """A server of its own, since these tests read its recording."""
    with serving() as api:
        yield f"{api.base_url.join('/')}?token={api.headers['Authorization'].split()[1]}"


def say(page, text):
    count = page.locator(".turn").count()
    page.get_by_label("Message", exact=True).fill(text)
    page.keyboard.press("Enter")
    turn = page.locator(".turn").nth(count)
    expect(turn).to_contain_text("in Watch")
    return turn


def test_a_conversation(visit, link, agent):
    page = visit(link, f"chat?url={agent('py')}")
    expect(page.get_by_label("Agent URL")).to_have_value(agent("py"))
    expect(page.get_by_text("The recording has no peers yet.")).to_be_visible()
    assert not Path("a2atap.db").exists()
    page.get_by_role("button", name="Connect").click()
    expect(page.get_by_role("complementary", name="Peer")).to_contain_text("Obeys the first word.")

    expect(say(page, "ask")).to_contain_text("input-required")
    page.get_by_label("Interface").select_option("HTTP+JSON 1.0")
    page.locator(".chat input[type=file]").set_input_files(
        {"name": "<b>.txt", "mimeType": "text/plain", "buffer": b"x"}
    )
    expect(say(page, "red")).to_contain_text("you said red")
    expect(page.locator(".said").last).to_contain_text("<b>.txt")

    page.get_by_label("Interface").select_option("JSONRPC 1.0")
    slow = say(page, "slow 30")
    slow.get_by_role("button", name="Cancel").click()
    expect(slow).to_contain_text("canceled")
    expect(page.locator(".turn").last).to_contain_text("canceled")
    growing = say(page, "chunks 600")
    expect(growing).to_contain_text("[2]")
    growing.get_by_role("button", name="Stop").click()
    expect(growing).to_contain_text("You hung up.")
    growing.get_by_role("button", name="Subscribe").click()
    expect(page.get_by_text("Subscribe to task")).to_be_visible()
    expect(page.locator(".turn").last).to_contain_text("[2]")
    expect(page.locator(".turn footer").last).to_be_in_viewport()
    growing.get_by_role("button", name="Cancel").click()
    expect(page.locator(".turn").last).to_contain_text("canceled")

    page.get_by_role("button", name="Add data").click()
    page.get_by_label("Data part", exact=True).fill("{")
    page.get_by_role("button", name="Send", exact=True).click()
    expect(page.get_by_role("alert").filter(has_text="Data part 1 is not JSON")).to_be_visible()
    page.get_by_role("button", name="New conversation").click()
    expect(page.locator(".turn")).to_have_count(0)
    page.get_by_role("button", name="Disconnect").click()
    expect(page.locator(".peer")).to_contain_text(agent("py"))
    assert runs() == [("chat", "finished")]


def test_a_call_is_edited_and_sent_again(visit, link, agent):
    page = visit(link, f"chat?url={agent('py')}")
    page.get_by_label(re.compile("^Headers")).fill("X-Mine: an earlier secret")
    page.get_by_role("button", name="Connect").click()
    say(page, "echo before").get_by_role("link", name="c2 in Watch").click()
    page.get_by_role("button", name="Edit and resend").click()

    dialog = page.get_by_role("dialog")
    body = dialog.get_by_role("textbox", name="Body")
    body.fill(body.input_value().replace("before", f"after {SECRET}"))
    dialog.get_by_role("button", name="Send").click()
    password = dialog.get_by_label("X-Mine in the headers", exact=True)
    expect(password).to_be_focused()
    password.fill(SECRET)
    page.keyboard.press("Enter")
    expect(dialog.locator(".turn")).to_contain_text("after [redacted]")
    expect(dialog.locator(".turn")).to_contain_text("completed")
    assert b"after [redacted" in stored_bytes() and SECRET.encode() not in stored_bytes()
    dialog.get_by_role("link", name="c3 in Watch").click()
    expect(dialog).to_have_count(0)

    page.get_by_role("link", name="Chat", exact=True).click()
    page.get_by_role("button", name="Disconnect").click()
    with scripted(fetch_card(card())) as other:
        page.get_by_label("Agent URL").fill(other.url)
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Disconnect")).to_be_visible()
    assert [each.headers["X-Mine"] for each in other.received] == [None]
