"""The agent graph, the sequence and the Runs page in a browser."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.cli import a2atap
from support.recordings import recording
from support.traffic import error, lifecycle, send, stream, task

MARKUP = "<b>hotels</b>"


@pytest.fixture(scope="module")
def served(serve, tmp_path_factory):
    db = tmp_path_factory.mktemp("diagrams") / "tap.db"
    for city in ("Oslo", "Bergen"):
        with recording("flights", db=db) as session:
            session.play(*(stream(lifecycle(city, id=f"t{n}"), f"ask {n}") for n in range(1 + 30 * (city == "Oslo"))))
            session.play(send(error(-32603, "no beds")), peer=MARKUP)
    return serve("--db", str(db)), db


def test_stepping_through_the_graph_and_the_sequence(served, visit):
    page = visit(served[0], "watch?run=1&view=sequence&row=d2&q=Oslo")
    expect(page.get_by_text("The filter does not apply to the sequence.")).to_be_visible()
    chosen = page.get_by_role("listbox", name="Sequence").get_by_role("option", selected=True)
    expect(chosen).to_contain_text("ask 1")
    page.keyboard.press("ArrowRight")
    expect(chosen).to_contain_text("submitted")
    expect(page).to_have_url(re.compile(r"row=e\d+"))
    page.keyboard.press("f")
    expect(chosen).to_contain_text("no beds")
    expect(page.get_by_text("126 of 126 steps")).to_be_visible()
    expect(page.locator(".lanes").get_by_role("button", name=MARKUP)).to_be_in_viewport()

    graph = page.get_by_role("group", name="Agents").last
    expect(graph.get_by_role("button", name=f"client → {MARKUP}")).to_contain_text("1 failed")
    graph.get_by_role("button", name="client", exact=True).focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("row=agent%3Apeer"))
    expect(graph.get_by_role("button", pressed=True)).to_be_focused()


def test_comparing_runs_and_saving_a_cassette(served, visit):
    link, db = served
    page = visit(link, "watch?run=2")
    with page.expect_download() as waiting:
        page.get_by_role("button", name="Save cassette").click()
    a2atap("export", "--format", "cassette", "--db", str(db), "--run", "2", "-o", "two.jsonl")
    assert waiting.value.path().read_bytes() == Path("two.jsonl").read_bytes()

    page.get_by_role("button", name="Compare").click()
    page.locator(".runs form").get_by_role("button", name="Compare").click()
    expect(page).to_have_url(re.compile(r"runs\?old=1&new=2"))
    expect(page.get_by_text("31 differences in behaviour.")).to_be_visible()
    expect(page.locator(".change ins")).to_have_text("Bergen")
    page.get_by_role("link", name="d33 in run 2").click()
    expect(page.get_by_role("option", selected=True).filter(has_text="ask 0")).to_be_visible()


def test_both_follow_a_live_run(served, visit):
    link, db = served
    with recording("flights", db=db) as session:
        call = session.ask(step := send(task("FAILED"), "book it"), "flights")
        page = visit(link, "watch?run=3&view=sequence")
        edge = page.get_by_role("button", name="client → flights")
        expect(edge).to_contain_text("1 open")
        edge.focus()
        session.finish(call, step)
        expect(edge).to_contain_text("1 failed")
        expect(edge).to_be_focused()
        expect(page.locator(".arrow > span")).to_have_text(["book it", "failed"])
