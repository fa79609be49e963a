"""Draws docs/tui.svg and docs/web.png from the sample cassette: python scripts/screenshot.py. It needs Chromium."""

import asyncio
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from a2atap.cassette.reader import read_cassette
from a2atap.store.read.cassettes import as_recording
from a2atap.store.read.recording import Recording
from a2atap.ui.tui.app import Inspector

ROOT = Path(__file__).parent.parent


async def draw_tui(db):
    app = Inspector(lambda run: Recording.open(db, run))
    async with app.run_test(size=(110, 30)) as pilot:
        await pilot.pause(0.5)
        await pilot.press("G")
        await pilot.pause(0.5)
        picture = app.export_screenshot()
    # rich would have the picture fetch its font.
    (ROOT / "docs" / "tui.svg").write_text(re.sub(r"\s*@font-face \{.*?\}", "", picture, flags=re.DOTALL))


def draw_page(link):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 640})
        page.goto(f"{link}#/watch?row=d3")
        for drawn in (".graph-node", ".summary :text('tokens')", ".from-caller", "[role=option][aria-selected=true]"):
            page.wait_for_selector(drawn)
        page.screenshot(path=ROOT / "docs" / "web.png", animations="disabled")


def serve_and_draw_page(db):
    ready = db.with_name("ready.json")
    server = subprocess.Popen([sys.executable, "-m", "a2atap", "web", "--db", db, "--no-open", "--ready-file", ready])
    try:
        while not ready.exists() and server.poll() is None:
            time.sleep(0.1)
        draw_page(json.loads(ready.read_text())["web"])
    finally:
        server.terminate()
        server.wait()


with tempfile.TemporaryDirectory() as scratch:
    with as_recording(read_cassette(ROOT / "recordings" / "trip.jsonl")) as recording:
        recording.copy_to(db := Path(scratch, "trip.db"))
    asyncio.run(draw_tui(db))
    serve_and_draw_page(db)
