"""Chromium, driven by Playwright."""

import contextlib
import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

# The headless shell comes first, since it draws no browser window around each page.
NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
FLAGS = [
    # Nothing but loopback resolves, so that neither Chromium's own services nor a faulty page can reach anything.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    # Emulating a GPU, and preparing the address bar's menus for each window, cost more than most tests do.
    "--disable-gpu",
    # This takes the place of Playwright's list, in which PaintHolding keeps early input from being dropped.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess,PaintHolding",
]


@contextlib.contextmanager
def chromium():
    if not (program := next(filter(None, map(shutil.which, NAMES)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("this test needs Chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=FLAGS) as browser:
        yield browser
