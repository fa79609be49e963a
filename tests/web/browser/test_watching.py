"""The Watch page's frame and lists."""

import re
from concurrent.futures import ThreadPoolExecutor

import httpx
from playwright.sync_api import expect

from a2atap.store.runs import delete_runs
from support.cli import Tap, forward
from support.recordings import DB, record, recording
from support.sockets.network import ask
from support.traffic import error, rpc, send, stream, task

HOSTILE = "<img src=x onerror=alert(1)>"


def answered(first, count):
    return [send(task("COMPLETED", "Yes.", id=f"task-{n}"), said=f"Question {n}.") for n in range(first, first + count)]


def test_a_real_agents_calls_appear_as_they_are_made(visit, agent):
    with (
        ThreadPoolExecutor() as pool,
        Tap("record", *forward(shop=agent("py")), "--web") as tap,
        httpx.Client(timeout=60) as client,
    ):
        page = visit(tap.web, "watch")
        expect(page.locator(".tree .notice")).to_contain_text(tap.url)
        ask(client, tap.url, send(b"", said=HOSTILE))
        expect(page.get_by_role("listbox", name="delegations").get_by_role("option")).to_contain_text(
            [re.compile(f"d1 shop {re.escape(HOSTILE)}.*completed")]
        )
        expect(page.locator(".watch .summary")).to_contain_text("1 call · 1 delegation")

        # A task that is still at work says how long it has been silent, and its detail follows it.
        slow = pool.submit(ask, client, tap.url, stream([], "slow 60"))
        expect(row := page.get_by_role("option").filter(has_text="slow 60")).to_contain_text(
            re.compile("silent.*working")
        )
        expect(page.get_by_role("button", name="client → shop")).to_contain_text("1 open")
        row.click()
        task_id = (task_link := page.locator(".detail .task a")).inner_text()
        task_link.press("Enter")
        expect(title := page.locator(".detail h2")).to_have_text(f"Task {task_id}live")
        client.post(tap.url, json=rpc("CancelTask", {"id": task_id}), headers={"A2A-Version": "1.0"})
        slow.result()
        expect(row).to_contain_text("canceled")
        expect(title).to_have_text(f"Task {task_id}")
        page.go_back()
        expect(title).to_have_text("Delegation d2")
    expect(page.get_by_role("alert").first).to_contain_text("The connection to a2atap was lost.")


def test_following_filtering_and_moving_through_a_recording(visit):
    with Tap("web") as server:
        page = visit(server.web, "watch")
        rows = page.locator(".list-panel:visible").get_by_role("option")
        chosen = page.locator(".list-panel:visible").get_by_role("option", selected=True)
        count, search = page.locator(".list-panel:visible .count"), page.get_by_label("Filter", exact=True)
        expect(page.get_by_text("Nothing has been recorded yet")).to_be_visible()

        with recording() as session:
            session.play(*answered(1, 4), send(error(-32603)), *answered(6, 115))
            expect(rows.last).to_contain_text("Question 120.")
            assert rows.count() < 50

            # Scrolling up stops the following, and a row that is pressed stays put until it is released.
            page.get_by_role("listbox", name="delegations").press("Home")
            expect(chosen).to_contain_text("Question 1.")
            rows.nth(2).hover()
            page.mouse.down()
            session.play(*answered(121, 10))
            expect(count).to_have_text("130 rows")
            page.mouse.up()
            expect(chosen).to_contain_text("Question 3.")
            expect(rows.first).to_contain_text("Question 1.")
            page.keyboard.press("End")
            expect(chosen).to_contain_text("Question 130.")
            session.play(send(task("FAILED", id="last"), said="The last."))
            expect(rows.last).to_contain_text("The last.")

        expect(page.get_by_role("button", name="2 failures")).to_be_visible()
        page.keyboard.press("f")
        expect(chosen).to_contain_text("d5")
        page.keyboard.press("f")
        expect(chosen).to_contain_text("The last.")

        search.fill('state == "failed" and pear == 1')
        expect(page.locator("#filter-error mark")).to_have_text("pear")
        search.fill("question 12")
        expect(count).to_have_text("11 matching rows")
        search.fill("no such words")
        page.get_by_role("link", name="Clear the filter").click()
        expect(count).to_have_text("131 rows")

        page.get_by_role("tab", name="Findings").first.click()
        expect(page.locator(".run-findings .finding").first).to_contain_text(re.compile("c5|c131"))

        record(*answered(1, 2))
        page.get_by_role("link", name="Show the new run 2").click()
        expect(page.locator(".watch .summary")).to_contain_text("2 calls")

        page.goto("about:blank")
        visit(server.web, "watch?row=c90")
        expect(chosen).to_contain_text("c90")
        expect(chosen).to_be_in_viewport()
        page.keyboard.press("j")
        expect(page).to_have_url(re.compile(r"row=c91&run=1&view=calls"))

        delete_runs(DB, [1])
        expect(page.get_by_text("The recording has no run 1")).to_be_visible()
        DB.write_bytes(b"Something else entirely. " * 100)
        expect(page.locator(".watch").get_by_role("alert").first).to_contain_text("is not an a2atap recording")
