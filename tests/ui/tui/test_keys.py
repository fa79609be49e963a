"""Presses keys and clicks in the TUI, and reads what it draws."""

import asyncio
import functools
import subprocess
import time
from pathlib import Path

import pytest
from textual.widgets import Input, OptionList

from a2atap import open_recording
from a2atap.cassette.reader import read_cassette
from a2atap.store.read.recording import Recording
from a2atap.store.runs import delete_runs
from a2atap.ui.tui.app import Inspector
from a2atap.ui.tui.virtual_list import VirtualList
from support.recordings import DB, record, recording
from support.sockets.scripted import scripted
from support.traffic import bearer, card, error, fetch_card, lifecycle, message, send, stream, task

HOSTILE = "[/bold] [@click=app.quit]x[/] \x1b]0;owned\x07 \x9b2J \u202e"


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def until(self, condition, what):
        """The pilot only guesses from CPU time that a key has had its effect, and on a busy machine it is wrong."""
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, f"gave up waiting for {what}:\n{self.screen}"
            await asyncio.sleep(0.05)

    async def sees(self, *texts, without=()):
        def is_shown():
            screen = self.screen
            return all(text in screen for text in texts) and not any(text in screen for text in without)

        await self.until(is_shown, f"{texts} without {without}")
        return self.screen

    async def is_in(self, widget):
        await self.until(lambda: isinstance(self.app.focused, widget), f"the focus on {widget.__name__}")

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def opens(self, key, widget):
        await self.press(key)
        await self.is_in(widget)

    async def filters(self, text):
        await self.press("escape")
        await self.until(lambda: not self.app.screen.has_class("filtering"), "the filter to close")
        await self.is_in(VirtualList)
        await self.opens("slash", Input)
        self.app.query_one("#filter").value = text
        await self.press("enter")


def in_the_tui(steps, size=(80, 24)):
    async def run():
        app = Inspector(functools.partial(Recording.open, DB))
        app.animation_level = "none"
        async with app.run_test(size=size, notifications=True) as pilot:
            await steps(User(pilot))
            pilot.app.exit()  # as `q` does. run_test alone would remove the widgets from under the workers
            while pilot.app.is_running:
                await asyncio.sleep(0.01)

    asyncio.run(run())


@pytest.fixture
def shop():
    record(
        fetch_card(card()),
        stream(lifecycle("two ", "reams"), said="Order paper", headers=bearer("a-secret-token")),
        send(task("FAILED", id="t2", says="No ink left"), said="Order ink"),
        send(error(-32603), said="Order glue"),
    )


def test_each_view_and_pane_shows_its_part(shop):
    @in_the_tui
    async def _(user):
        await user.sees("▶ d1", "completed", "failed", "InternalError", "→ Order paper", "two reams", "3  run 1")
        await user.press("j")
        await user.sees("▶ d2", "← No ink left")
        await user.press("k", "right")
        await user.sees("artifact  two", "status    completed")
        await user.press("right")
        await user.sees('"id": "d1"')
        await user.press("right")
        await user.sees("POST http://peer/", "Bearer [redacted:", without=["a-secret-token"])
        await user.press("right")
        await user.sees("The client got just what the peer sent.")
        await user.press("2")
        await user.sees("GetAgentCard", "SendStreamingMessage", "4 calls")
        await user.press("3")
        await user.sees("submitted → working → completed", "2 tasks")
        await user.press("4")
        await user.sees("Stationer", '"description": "Sells paper."', "1 peer")
        await user.press("question_mark")
        await user.sees("Copy the call as a curl command")
        await user.opens("escape", VirtualList)
        await user.press("q")
        await user.until(lambda: user.app.return_code == 0, "the exit")


def test_the_mouse_picks_rows_and_views(shop):
    @in_the_tui
    async def _(user):
        await user.sees("▶ d1")
        await user.pilot.click("VirtualList", offset=(10, 4))
        await user.sees("▶ d3", "→ Order glue")
        await user.pilot.click("#tasks")
        await user.sees("2 tasks")


def test_a_filter_is_a_condition_or_a_word(shop):
    @in_the_tui
    async def _(user):
        await user.sees("▶ d1")
        await user.opens("slash", Input)
        await user.press(*"INK", "enter")
        await user.sees(" 1  run 1", "Order ink", without=["Order paper"])
        await user.filters('state == "completed"')
        await user.sees(" 1  run 1", "Order paper", without=["Order ink"])
        await user.filters('turns == 1 and stat == "failed"')
        await user.sees(" " * 15 + "^ delegations have no field stat. Did you mean state?")
        await user.filters("nowhere")
        await user.sees("Nothing matches")
        await user.press("escape")
        await user.sees("3  run 1")


def test_it_follows_a_live_run_unless_paused():
    with recording() as session:

        @in_the_tui
        async def _(user):
            await user.sees("No delegations yet. Point your A2A client at", "● live")
            session.play(send(task("WORKING"), said="first"))
            await user.sees("▶ d1", "working")
            await user.press("space")
            await user.sees("paused")
            session.play(send(task("COMPLETED", id="t2"), said="second"))
            await asyncio.sleep(0.6)
            await user.sees("paused", without=["second"])
            await user.press("space")
            await user.sees("▶ d2", "second")
            await user.press("k")
            await user.sees("▶ d1")
            child = message("third", referenceTaskIds=["t1"])
            session.play(send(task("COMPLETED", id="t3"), said=child))
            screen = await user.sees("▶ d1", "d3 └ peer")
            assert screen.index("d3 └") < screen.index("d2 ")


def test_runs_can_be_switched_and_saved_as_cassettes(shop):
    record(send(task("COMPLETED"), said="another day"))

    @in_the_tui
    async def _(user):
        await user.sees("run 2", "another day")
        await user.opens("r", OptionList)
        await user.sees("Runs")
        await user.press("down", "enter")
        await user.sees("run 1", "Order paper")
        for said in ("Saved run-1.jsonl", "exists already"):
            await user.opens("s", Input)
            await user.sees("Save the run as a cassette")
            await user.press("enter")
            await user.sees(said)

    assert len(read_cassette(Path("run-1.jsonl")).exchanges) == 4


def test_choosing_a_run_that_has_been_deleted_leaves_the_screen_working(shop):
    record(send(task("COMPLETED"), said="another day"))

    @in_the_tui
    async def _(user):
        await user.sees("run 2", "another day")
        await user.opens("r", OptionList)
        await asyncio.to_thread(delete_runs, DB, [1])
        await user.press("down", "enter")
        await user.sees("has no run 1")
        await user.press("2")
        await user.sees("run 2", "SendMessage")


def test_copied_assertions_hold_and_copied_commands_repeat_the_call():
    step = send(task("COMPLETED", 'it\'s "done"\n'), said="$(touch owned) 'a' \"b\" `c` \\ " + HOSTILE)
    record(step)
    copied = []

    @in_the_tui
    async def _(user):
        await user.sees("▶ d1")
        for key in "ac":
            await user.press(key)
            await user.sees({"a": "Copied: some", "c": "as a curl"}[key])
            copied.append(user.app.clipboard)

    open_recording().expect(copied[0])
    assert all(field in copied[0] for field in ("peer ==", "text ==", "state ==", "reply =="))
    with scripted(step) as peer:
        subprocess.run(copied[1].replace("http://peer", peer.url), shell=True, check=True, capture_output=True)
    assert peer.received[0].body == step.request_bytes
    assert not Path("owned").exists()


def test_hostile_text_is_drawn_as_text():
    with recording(HOSTILE) as session:
        session.play(fetch_card(card(name=HOSTILE)), send(task(HOSTILE, HOSTILE, id=HOSTILE), HOSTILE), peer=HOSTILE)

    async def steps(user):
        for view in "1234":
            await user.press(view, "G")
            for _ in range(1 if view == "4" else 5):
                await user.press("right")
                await user.pilot.pause(0.1)
                assert not set(await user.sees("[/bold] [@click")) & set("\x1b\x07\x9b\u202e")

    in_the_tui(steps, size=(160, 50))


def test_findings_have_a_view_with_their_cure_and_their_call():
    record(send(task("FAILED")), stream([{"task": task("WORKING", id="t2")}]), send(b"<html>"))

    @in_the_tui
    async def _(user):
        await user.press("5")
        await user.sees("stream/early-end", "http/not-json")
        await user.sees("Send a terminal", "A2A 1.0 §3.1.2")
        await user.filters("not-json")
        await user.sees("http/not-json", without=["early-end"])
        await user.press("right", "right", "right")
        await user.sees("c3 request")
