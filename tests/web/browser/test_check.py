"""The Check page, from typing to the saved file."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from playwright.sync_api import expect
from web.client import api_client

from support.sockets.scripted import scripted
from support.traffic import Step, card, error, fetch_card, result, task
from support.waiting import wait_for

TOKEN = "tok-5f1d8c2a9b7e4d60"


def button(page, name):
    return page.get_by_role("button", name=name)


def saved(page):
    with page.expect_download() as download:
        button(page, "Save as HTML").click()
    return Path(download.value.path()).read_text()


def manifest(schema):
    return {"extension": {"uri": "urn:x"}, "agent_card_payload_schema": schema}


def test_each_sample_shows_its_mistake_at_its_line_until_it_is_mended(link, visit):
    page = visit(link, "check")
    editor = page.get_by_label("Document", exact=True)
    for kind, words, wrong, right in [
        ("Agent card", "card/bind-address", "http://0.0.0.0", "https://travel.example"),
        ("Extension manifest", "'int'", '"int"', '"integer"'),
        ("ACS manifest", "Did you mean security_labels", "securitylabels", "security_labels"),
    ]:
        button(page, kind).click()
        button(page, words).press("Enter")
        assert wrong in editor.evaluate("area => area.value.slice(area.selectionStart, area.selectionEnd)")
        expect(page.get_by_label("Kind of document")).to_contain_text(f"{kind} (detected)")
        expect(page.locator(f'.marks [title*="{wrong.strip('"')}"]').first).to_be_attached()
        editor.fill(editor.input_value().replace(wrong, right))
        expect(button(page, words)).to_have_count(0)
        if kind != "ACS manifest":
            button(page, "Clear").click()
    expect(page.get_by_text("no findings")).to_be_visible()
    page.get_by_label("Kind of document").select_option("card")
    expect(button(page, "This is not JSON")).to_be_visible()
    assert page.url.endswith("#/check?kind=card")


def test_a_manifest_is_fetched_only_by_the_button_that_names_it(link, visit):
    with scripted(fetch_card(manifest({"required": ["<b>most"]}))) as host:
        body = card(host.url, iconUrl=f"{host.url}/icon", capabilities={"extensions": [{"uri": f"{host.url}/v1"}]})
        Path("card.json").write_text(json.dumps(body, indent=2))
        page = visit(link, "check")
        page.locator(".check-page input[type=file]").set_input_files("card.json")
        expect(page.get_by_text("1 not checked")).to_be_visible()
        assert host.received == []
        button(page, f"{host.url}/v1/manifest.json").click()
        expect(button(page, "extension/params")).to_be_visible()
        assert [each.path for each in host.received] == ["/v1/manifest.json"]
    Path("report.html").write_text(saved(page))
    visit(Path("report.html").resolve().as_uri())
    expect(page.locator("li").first).to_contain_text("'<b>most' is a required property")
    expect(page.locator("li").first).to_have_css("display", "grid")  # so the policy lets the file's own style through


def test_a_full_probe_of_a_real_agent_is_saved_without_its_credentials(link, visit, agent):
    page = visit(link, "check?tab=probe")
    page.get_by_label("The agent's URL").fill(f"{agent('js')}?api_key={TOKEN}q")
    page.get_by_label("Headers").fill(f"X-Pass: {TOKEN}\n")
    page.get_by_label(re.compile("Full.*real messages")).check()
    page.get_by_text("Options").click()
    page.get_by_label("--protocol").select_option("1.0")
    page.get_by_label("Record the calls").check()
    button(page, "Start the probe").click()
    expect(page.get_by_role("link", name="See the calls in run")).to_be_visible(timeout=60_000)
    report = saved(page)
    assert report.count("<li>") == page.locator(".checks li").count() > 25
    assert TOKEN not in report + page.url and link.partition("token=")[2] not in report and "<script" not in report


def test_a_probe_shows_progress_and_cancels_its_task_when_it_is_stopped(link, visit):
    never = threading.Event()
    working = Step(None, [result({"task": task("working")})])
    with scripted(fetch_card(card()), working, Step(None, [never]), Step(None, [b"{}"])) as peer:
        page = visit(link, f"check?url={peer.url}")
        page.get_by_label(re.compile("^Full")).check()
        button(page, "Start the probe").click()
        expect(page.get_by_text(re.compile(r"2 of \d+ done · JSONRPC 1.0: get the task"))).to_be_visible()
        wait_for(lambda: len(peer.received) == 3, "the call that hangs")
        button(page, "Stop").click()
        wait_for(lambda: b"CancelTask" in peer.received[-1].body, "the clean-up")
        never.set()
    expect(page.get_by_text("Stopped before the end.")).to_be_visible()
    expect(button(page, "Save as HTML")).to_be_disabled()


def test_a_header_that_the_agent_echoes_is_in_no_result(link):
    echo = Step(None, [error(-32603, f"bad {TOKEN}")])
    with scripted(fetch_card(card()), echo, echo, echo) as peer, api_client(link) as api:
        answer = api.post("check/probe", json={"url": peer.url, "headers": f"X-Pass: {TOKEN}"}).text
    assert peer.received[1].headers["X-Pass"] == TOKEN and "bad " in answer and TOKEN not in answer


def test_a_huge_document_is_refused_and_a_regex_that_never_ends_is_given_up(link):
    text = json.dumps(card(capabilities={"extensions": [{"uri": "urn:x", "params": {"a" * 60 + "!": 1}}]}))
    fetched = {"urn:x": json.dumps(manifest({"patternProperties": {"^(a+)+$": {}}}))}
    with api_client(link) as api, ThreadPoolExecutor() as pool:
        slow = pool.submit(api.post, "check/document", json={"text": text, "fetched": fetched})
        assert "at most 200,000" in api.post("check/document", json={"text": " " * 200_001}).json()["error"]
        assert "it takes over 2 s" in slow.result().text
