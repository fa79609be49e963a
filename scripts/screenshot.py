"""Draws docs/tui.svg from the sample cassette: python scripts/screenshot.py"""

import asyncio
import re
import tempfile
from pathlib import Path

from a2atap.cassette.reader import read_cassette
from a2atap.store.read.cassettes import as_recording
from a2atap.store.read.recording import Recording
from a2atap.ui.tui.app import Inspector

ROOT = Path(__file__).parent.parent


async def screenshot(db):
    app = Inspector(lambda run: Recording.open(db, run))
    async with app.run_test(size=(110, 30)) as pilot:
        await pilot.pause(0.5)
        await pilot.press("G")
        await pilot.pause(0.5)
        return app.export_screenshot()


with tempfile.TemporaryDirectory() as scratch:
    with as_recording(read_cassette(ROOT / "recordings" / "trip.jsonl")) as recording:
        recording.copy_to(db := Path(scratch, "trip.db"))
    picture = asyncio.run(screenshot(db))
# rich would have the picture fetch its font.
(ROOT / "docs" / "tui.svg").write_text(re.sub(r"\s*@font-face \{.*?\}", "", picture, flags=re.DOTALL))
