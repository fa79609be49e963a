"""The addon's hooks, called in this process in the order in which mitmproxy calls them."""

import asyncio

from mitmproxy import http
from mitmproxy.test import tflow

from a2atap.server.listeners import Listeners
from a2atap.server.mitm.addon import PipelineAddon
from support.pipeline import in_process_tap
from support.recordings import rows
from support.replaying import Client, timed
from support.traffic import send, task

DONE = send(task("COMPLETED", "booked"), "book")


def run_hooks(tap, step, other_addon=lambda flow: None):
    """Returns the flow. It has no response if mitmproxy would go on to send it to its server."""
    flow = tflow.tflow(req=http.Request.make(step.method, f"http://peer{step.path}", step.request_bytes, step.headers))
    addon = PipelineAddon(tap.pipeline, Listeners(), print)

    async def run():
        addon.requestheaders(flow)
        other_addon(flow)
        await addon.request(flow)
        if flow.response:
            await addon.responseheaders(flow)
            await addon.response(flow)

    asyncio.run(run())
    return flow


def test_a_fault_outside_the_middleware_keeps_a_replayed_call_from_its_server(monkeypatch):
    monkeypatch.setattr("a2atap.pipeline.context.read_request", lambda *_: 1 / 0)
    with in_process_tap(replayer=Client(timed(DONE)).replayer, passes_others=True) as tap:
        assert run_hooks(tap, DONE).response.status_code == 500
    assert "ZeroDivisionError" in str(tap.results.misses[0])


def test_a_call_that_another_addon_answers_is_recorded():
    def answer(flow):
        flow.response = http.Response.make(200, DONE.reply_bytes, DONE.reply_headers)

    with in_process_tap() as tap:
        assert run_hooks(tap, DONE, answer).response.raw_content == DONE.reply_bytes
    assert rows("delegations", "reply") == ["booked"]


def test_a_header_that_another_addon_adds_survives_a_change_by_the_tap():
    step = send(task("COMPLETED"), headers={"Connection": "Upgrade", "Upgrade": "websocket"})
    with in_process_tap() as tap:
        flow = run_hooks(tap, step, lambda flow: flow.request.headers.add("X-Team", "a"))
    assert "upgrade" not in flow.request.headers and flow.request.headers["X-Team"] == "a"
