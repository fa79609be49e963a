"""Drives a tap's breakpoints through its control commands, as the TUI and the web page do."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

from a2atap.server.subprocess_tap import SubprocessTap
from support.forking import warm_python
from support.waiting import wait_for


class BreakingTap(SubprocessTap):
    def __init__(self, command, *words):
        super().__init__([command, "--tui", "--listen", "0", *map(str, words)], Path("tap.log"))
        self.url = next(iter(self.urls.values()), None)
        self.clients = ThreadPoolExecutor(4)

    def next_held(self):
        wait_for(lambda: self.order(held=None), "a held item")
        return self.order(held_item=self.order(held=None)[0]["id"])

    def release(self, item, text=None, **options):
        return self.order(release={"number": item["id"], "text": text, **options})


@contextlib.contextmanager
def breaking(*words):
    with mock.patch("sys.executable", warm_python()):
        tap = BreakingTap(*words)
    try:
        yield tap
    finally:
        tap.stop()
        tap.clients.shutdown()
    assert "a fault in" not in tap.log.read_text() and "Traceback" not in tap.log.read_text()
