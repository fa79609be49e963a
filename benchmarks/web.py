"""The web page in Chromium: opening a run, a click while events pour in, the cost to the tap, and the HTML export."""

import json
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from benchmarks import load
from benchmarks.asserting import make_run, wall_time
from benchmarks.inspecting import busy_and_idle, pouring
from benchmarks.measure import Comparison, Reading, interleaved
from benchmarks.servers import peer_agent, recorder, tool

CHROMIUM = ("chromium", "chromium-browser", "google-chrome")
OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
ROW = ".tree [role=option]"
CALLS_A_SECOND, SECONDS_OF_CALLS = 100, 2
EXPORTED_CALLS = 5000

# Timed in the page, from the click until the frame that shows the row's content.
CLICK = """async (row) => {
    const began = performance.now(), id = row.querySelector('small').textContent;
    const isShown = () => document.querySelector('.detail h2').textContent.endsWith(` ${id}`)
        && document.querySelector('.detail .content > *');
    row.click();
    do await new Promise(requestAnimationFrame); while (!isShown() && performance.now() < began + 30000);
    if (!isShown()) throw new Error(`${id} was never shown`);
    return (performance.now() - began) / 1000;
}"""


def link_in(ready_file):
    deadline = time.monotonic() + 60
    while not ready_file.exists():
        assert time.monotonic() < deadline, "the page's server did not start"
        time.sleep(0.02)
    return json.loads(ready_file.read_text())["web"]


@contextmanager
def web_server(db):
    (ready_file := Path("web.json")).unlink(missing_ok=True)
    command = [tool("a2atap"), "web", "--no-open", "--db", db, "--ready-file", ready_file]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield link_in(ready_file)
        finally:
            process.terminate()


def time_to_rows(page, link):
    """From the start of the navigation until the frame that has the tree's first rows."""
    page.goto(link, wait_until="commit")
    return page.evaluate(
        """async (row) => {
            while (!document.querySelector(row) && performance.now() < 60000) await new Promise(requestAnimationFrame);
            if (!document.querySelector(row)) throw new Error('no row was shown');
            return performance.now() / 1000;
        }""",
        ROW,
    )


def opening_time(browser, db):
    """With a new server, which has read nothing yet."""
    with web_server(db) as link, browser.new_page() as page:
        return time_to_rows(page, link)


def click_time(page):
    times = []
    for index in range(5):
        page.wait_for_timeout(370)
        times.append(page.evaluate(f"() => ({CLICK})(document.querySelectorAll('{ROW}')[{2 + index}])"))
    return median(times)


def click_times(browser, db):
    with pouring(db) as is_on, web_server(db) as link, browser.new_page() as page:
        time_to_rows(page, link)
        return busy_and_idle(is_on, partial(click_time, page))


def latency(tap):
    took = load.send_all(tap.port, load.flights(CALLS_A_SECOND * SECONDS_OF_CALLS), 1, pause=1 / CALLS_A_SECOND)
    return median(took)


def latencies(browser):
    flags = "--web", "--no-open", "--ready-file", "tap.json"
    with peer_agent() as peer, recorder(peer, "tap.db", *flags) as tap, ThreadPoolExecutor(1) as thread:
        link = link_in(Path("tap.json"))

        def without_page():
            time.sleep(0.5)
            return thread.submit(latency, tap).result()  # Playwright has this thread's event loop

        def with_page():
            with browser.new_page() as page:
                time_to_rows(page, link)
                return without_page()

        without_page()
        return interleaved(with_page, without_page)


def export():
    work, command = f"The HTML export of {EXPORTED_CALLS:,} calls", (tool("a2atap"), "export", "--format", "html")
    db, output = make_run(EXPORTED_CALLS), Path("run.html")
    yield Reading(f"{work}: time", 3, wall_time(*command, "--db", db, "-o", output), "s")
    yield Reading(f"{work}: size", 5, output.stat().st_size / 1e6, "MB")


def run():
    yield from export()
    program = next(filter(None, map(shutil.which, CHROMIUM)), None)
    small, large = map(make_run, (10, 100_000))
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=OFFLINE) as chromium:
        browser = chromium.new_context(viewport={"width": 1400, "height": 900})
        pairs = interleaved(partial(opening_time, browser, large), partial(opening_time, browser, small))
        yield Comparison("Opening the web page, 100,000 calls", "10 calls", 2, pairs)
        pairs = click_times(browser, Path("live.db"))
        yield Comparison("A click's answer in the web page, at 1,000 events a second", "no events", 2, pairs)
        yield Comparison("Median latency through the tap, with the page open", "no page", 1.1, latencies(browser))
