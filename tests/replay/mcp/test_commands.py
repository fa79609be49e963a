"""`record` and `replay` between the official SDK's client and server, as a forward proxy and as a listener."""

import asyncio
import json
from functools import partial
from pathlib import Path

import httpx2
import pytest
from mcp.shared.exceptions import MCPError

from support.captured.mcp_sdk import TRANSPORTS, WITH_QUESTIONS, Transport, connected, running_server, said
from support.cli import Tap, a2atap, forward


def connecting(tap, origin, transport):
    if tap.url:
        return connected(tap.url, transport)
    return connected(origin, transport, lambda: httpx2.AsyncHTTPTransport(proxy=tap.proxy))


def on_each_transport(tap, origin, agent, transports=tuple(TRANSPORTS)):
    async def run(transport):
        async with connecting(tap, origin, transport) as client:
            return await agent(client, transport)

    async def run_all():
        return await asyncio.wait_for(asyncio.gather(*map(run, transports)), 30)

    return dict(zip(transports, asyncio.run(run_all()), strict=True))


async def planner(client, transport):
    progress = []

    async def note(done, *_):
        progress.append(done)

    texts = await asyncio.gather(*(said(client, "rate", of=each) for each in ("EUR", "GBP", "XXX")))
    texts += [(await client.call_tool("search", progress_callback=note)).content[0].text]
    return texts, progress, transport in WITH_QUESTIONS and await said(client, "book")


async def changed(client, _):
    with pytest.raises(MCPError) as raised:
        await said(client, "rate", of="CHF")
    return str(raised.value)


def tool_calls():
    rows = json.loads(a2atap("query", "tool_calls", "--json").stdout)
    return sorted((row["tool"], json.dumps(row["arguments"]), row["reply"] or "", bool(row["error"])) for row in rows)


@pytest.mark.parametrize("mode", ["proxy", "listener"])
def test_every_transport_is_recorded_and_then_replayed_without_its_server(mode):
    with running_server() as origin:
        listeners = forward(travel=origin) if mode == "listener" else []
        with Tap("record", "--capture", "mcp", "--cassette", "c.jsonl", *listeners) as tap:
            live = on_each_transport(tap, origin, planner)
    recorded = tool_calls()
    for row in [("rate", '{"of": "EUR"}', "1.10", False), ("rate", '{"of": "GBP"}', "1.30", False)]:
        assert recorded.count(row) == len(TRANSPORTS)
    assert recorded.count(("search", "{}", "found", False)) == len(TRANSPORTS)
    assert [arguments for _, arguments, _, failed in recorded if failed] == ['{"of": "XXX"}'] * len(TRANSPORTS)

    with Tap("replay", "c.jsonl", "--offline", "--strict", "--db", "a2atap.db") as tap:
        assert on_each_transport(tap, origin, planner) == live
    assert (tap.code, tool_calls()) == (0, recorded)

    with Tap("replay", "c.jsonl", "--offline") as tap:
        errors = on_each_transport(tap, origin, changed)
    assert all("tools/call rate matches nothing" in error for error in errors.values())
    assert (tap.code, '+ "CHF"' in tap.log) == (1, True)


def test_on_miss_record_sends_a_miss_in_a_real_session():
    transports = ("events", "json", "newest", "sse")

    async def old(client, _):
        return await said(client, "rate", of="EUR")

    async def new(client, transport):
        try:
            texts = [await old(client, transport), await said(client, "rate", of="GBP")]
        except MCPError:
            return "miss"
        return [*texts, await said(client, "book" if transport in WITH_QUESTIONS else "search")]

    booked = ["1.10", "1.30", "12A to Porto, saved in file:///trips"]
    expected = {"events": booked, "json": ["1.10", "1.30", "found"], "newest": booked, "sse": "miss"}
    with running_server() as origin:
        with Tap("record", "--capture", "mcp", "--cassette", "c.jsonl", *forward(travel=origin)) as tap:
            on_each_transport(tap, origin, old, transports)
        with Tap("replay", "c.jsonl", "--on-miss", "record") as tap:
            assert on_each_transport(tap, origin, new, transports) == expected
    assert "matches nothing" not in Path("c.jsonl").read_text()
    with Tap("replay", "c.jsonl", "--offline") as tap:
        assert on_each_transport(tap, origin, new, transports) == expected


@pytest.mark.parametrize("mode", ["proxy", "listener"])
def test_a_server_that_redirects_each_request_has_one_row_for_each_tool_call(mode, monkeypatch):
    monkeypatch.setitem(TRANSPORTS, "moved", Transport("/events/mcp/"))
    monkeypatch.setattr(httpx2, "AsyncClient", partial(httpx2.AsyncClient, follow_redirects=True))

    async def agent(client, _):
        return await said(client, "rate", of="EUR")

    expected = {"moved": "1.10"}, [("rate", '{"of": "EUR"}', "1.10", False)]
    with running_server() as origin:
        listeners = forward(travel=origin) if mode == "listener" else []
        with Tap("record", "--capture", "mcp", "--cassette", "c.jsonl", *listeners) as tap:
            answers = on_each_transport(tap, origin, agent, ["moved"])
    assert (answers, tool_calls()) == expected
    with Tap("replay", "c.jsonl", "--offline", "--strict", "--db", "a2atap.db") as tap:
        answers = on_each_transport(tap, origin, agent, ["moved"])
    assert (answers, tool_calls()) == expected and tap.code == 0, tap.log
