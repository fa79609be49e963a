"""Drives the endpoints of Chat and of sending again, on a server in this process."""

import asyncio
import contextlib
import json
import threading
from pathlib import Path

from web.client import api_client

from a2atap.server.config import ListenAddress, WebConfig
from a2atap.store.read.recording import Recording
from a2atap.web.context import WebContext
from a2atap.web.server import WebServer


@contextlib.contextmanager
def serving(**config):
    """Yields a client for a page's server, which records into a2atap.db."""
    context = WebContext(WebConfig(Path("a2atap.db").resolve(), ListenAddress("127.0.0.1", 0), **config))
    server = WebServer(context, "--listen")
    thread = threading.Thread(target=lambda: asyncio.run(server._serve()))
    thread.start()
    try:
        with api_client(server.link) as api:
            yield api
    finally:
        server.stop()
        thread.join()


def last_line(response):
    return json.loads(response.text.splitlines()[-1])


def text_of(turn):
    return "".join(part.get("text", "") for content in turn["contents"] for part in content["parts"])


def state_of(turn):
    return turn["outcome"][-1][0]


def runs():
    with Recording.open(Path("a2atap.db"), "all") as recording:
        return [(run.setup.kind, run.status) for run in recording.runs]


def stored_bytes():
    return b"".join(path.read_bytes() for path in Path().glob("a2atap.db*") if path.is_file())


class Chat:
    def __init__(self, api, url, headers=""):
        self.api, self.connection = api, api.post("chat/connect", json={"url": url, "headers": headers}).json()
        self.settings = {"key": self.connection["key"], "interface": {"index": 0}}

    def send(self, text, **more):
        return last_line(self.api.post("chat/send", json=self.settings | {"text": text} | more))

    def task(self, action, task_id):
        return last_line(self.api.post("chat/task", json=self.settings | {"action": action, "task_id": task_id}))

    @contextlib.contextmanager
    def streaming(self, text):
        """Yields the reports on a streamed call as they come, and then hangs up."""
        with self.api.stream("POST", "chat/send", json=self.settings | {"text": text, "is_streamed": True}) as response:
            yield map(json.loads, response.iter_lines())

    def close(self):
        assert self.api.post("chat/disconnect", json={"key": self.settings["key"]}).status_code == 200


def resend(api, call, **changes):
    draft = api.get("resend/draft", params={"id": call}).json()["draft"]
    form = {"id": call} | {name: draft[name] for name in ("verb", "url", "headers")}
    return last_line(api.post("resend/send", json=form | changes))
