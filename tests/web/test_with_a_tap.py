"""`--web`: the page's server as a child of the tap."""

import asyncio
import json
import signal
import socket
from contextlib import closing
from pathlib import Path

import httpx
import psutil
import pytest
from web.client import api_client
from web.processes import have_ended, serving
from web.terminal import on_a_terminal

from a2atap.server.config import LOOPBACK, ListenAddress, WebConfig
from a2atap.server.web_process import WebProcess
from support.cli import Tap, a2atap, forward
from support.waiting import wait_for

NOWHERE = forward(shop="http://127.0.0.1:1")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_the_page_knows_its_tap_and_ends_with_it(ending):
    with Tap("record", *NOWHERE, "--web") as tap, api_client(tap.web) as api:
        assert api.get("status").json()["tap"]["peers"] == tap.urls
        assert tap.web in tap.log
        server = serving(tap.web)
        serving(tap.url).send_signal(ending)
        wait_for(lambda: have_ended(server), "the server to end")


def test_a_script_gets_the_commands_output_and_exit_code():
    done = a2atap("record", *NOWHERE, "--web", "--", "sh", "-c", "cat; exit 7", input="typed")
    assert (done.returncode, done.stdout) == (7, "typed")


def test_on_a_terminal_the_page_stays_after_the_command():
    words = ["record", *NOWHERE, "--web", "--no-open", "--ready-file", "ready.json", "--", "sh", "-c", "exit 7"]
    with on_a_terminal(words) as (process, output):
        assert any("stays open" in line for line in output)
        link = json.loads(Path("ready.json").read_text())["web"]
        with api_client(link) as api:
            assert api.get("status").json()["tap"] is None
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 7
        with pytest.raises(httpx.ConnectError):
            httpx.get(link)


def test_a_port_that_is_taken_adds_no_run():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = a2atap("record", *NOWHERE, "--listen", 0, "--web", "--web-listen", taken.getsockname()[1])
    assert done.returncode == 3 and "for the web page" in done.stderr and "--web-listen PORT" in done.stderr
    assert not Path("a2atap.db").exists()


def test_a_server_that_has_stalled_does_not_block_the_taps_event_loop():
    async def stall_and_answer(web, link):
        server, asked = psutil.Process(web._process.pid), asyncio.Event()

        async def held_item(_):
            server.suspend()
            asked.set()
            return "more than a pipe holds " * 50_000

        answering = asyncio.create_task(web.answer({"held_item": held_item}))
        with api_client(link) as api:
            asking = asyncio.create_task(asyncio.to_thread(api.get, "break/item", params={"id": 1}))
            await asked.wait()  # this goes on only once the answer has been sent
            server.resume()
            assert len((await asking).json()) > 10**6
        answering.cancel()

    with closing(WebProcess(WebConfig(Path("a2atap.db"), ListenAddress(LOOPBACK, 0)))) as web:
        asyncio.run(stall_and_answer(web, web.wait_for_link()))
