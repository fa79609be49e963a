"""Records the official SDK's client and server, and replays to that client in this process."""

import asyncio

import httpx2
import mcp_types as types
import pytest
from mcp.shared.exceptions import MCPError

from a2atap.model.cassettes import Cassette
from a2atap.model.response_stream import as_stream
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import CallKind, Frame
from a2atap.protocol.mcp.errors import miss_response
from a2atap.replay.matching.misses import Miss
from a2atap.replay.replayer import Replayer, replay_setup
from support.captured.mcp_sdk import (
    TRANSPORTS,
    WITH_QUESTIONS,
    WITH_SESSIONS,
    Observer,
    as_request,
    connected,
    running_server,
    said,
)

pytestmark = pytest.mark.filterwarnings("ignore::mcp.shared.exceptions.MCPDeprecationWarning")


class Replay(httpx2.AsyncBaseTransport):
    def __init__(self, exchanges, strict=True, masks=(), **options):
        cassette = Cassette("c.jsonl", RunConfig("cassette", (), capture=(CallKind.MCP,)), 0, [], captured=exchanges)
        self.replayer = Replayer(cassette, replay_setup(cassette, masks=masks), strict=strict, **options)
        self.misses = []

    async def handle_async_request(self, request):
        answer = self.replayer.answer_captured(CallKind.MCP, "travel", as_request(request))
        if isinstance(answer, Miss):
            self.misses.append(str(answer))
            answer = miss_response(as_request(request), str(answer))
        parts = as_stream(answer)
        head = await anext(parts)
        body = (part.data async for part in parts if isinstance(part, Frame))
        return httpx2.Response(head.status, headers=head.headers, content=body)

    @property
    def faults(self):
        return self.misses + self.replayer.captured_never_made()


class World:
    """`agent` is an async function that is given a function that connects."""

    def __init__(self, origin, transport):
        self._origin, self._transport, self.exchanges = origin, transport, []

    def record(self, agent):
        return self._run(agent, lambda: Observer(self.exchanges))

    def replay(self, agent, **options):
        self.tap = Replay(self.exchanges, **options)
        return self._run(agent, lambda: self.tap)

    def _run(self, agent, http):
        def connect(**options):
            return connected(self._origin, self._transport, http, **options)

        return asyncio.run(asyncio.wait_for(agent(connect), 20))


@pytest.fixture(scope="module")
def origin():
    with running_server() as origin:
        yield origin


@pytest.fixture
def world(origin, transport):
    return World(origin, transport)


def calling(*calls, **options):
    """An agent that makes each call in turn, and returns each text or error."""

    async def agent(connect):
        texts = []
        async with connect(**options) as client:
            for tool, arguments in calls:
                try:
                    texts.append(await said(client, tool, **arguments))
                except MCPError as error:
                    texts.append(error)
        return texts

    return agent


EUR, GBP, TICKET = ("rate", {"of": "EUR"}), ("rate", {"of": "GBP"}), ("ticket", {})


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_client_with_other_ids_and_more_housekeeping_gets_the_same(world):
    def agent(version, lists):
        async def run(connect):
            progress, me = [], types.Implementation(name="planner", version=version)

            async def note(done, *_):
                progress.append(done)

            async with connect(client_info=me, headers={"Authorization": f"Bearer key-{version}-0123456789"}) as client:
                tools = [await client.list_tools() for _ in range(lists)][-1]  # which moves all later ids
                meta = {"traceparent": f"00-{version * 32}-{version * 16}-01"}
                found = await client.call_tool("search", progress_callback=note, meta=meta)
                rates = await asyncio.gather(*(said(client, "rate", of=each) for each in ("EUR", "GBP", "XXX")))
                return tools, found, progress, rates

        return run

    recorded = world.record(agent("1", 1))
    assert recorded[3][:2] == ["1.10", "1.30"]
    assert recorded[2] in ([1, 2], [])  # a JSON reply has no place for progress
    assert (world.replay(agent("2", 3)), world.tap.faults) == (recorded, [])


@pytest.mark.parametrize("transport", ["events", "newest", "sse"])
def test_a_changed_call_fails_at_once_and_the_session_goes_on(world):
    world.record(calling(EUR))
    other_argument, other_tool, same = world.replay(calling(GBP, ("price", {"of": "EUR"}), EUR))
    assert all("matches nothing in c.jsonl" in str(error) for error in (other_argument, other_tool))
    assert same == "1.10"
    first, second = world.tap.misses
    assert all(word in first for word in ("tools/call rate", "arguments.of", "EUR", "GBP"))
    assert all(word in second for word in ("params.name", "rate", "price"))


@pytest.mark.parametrize("transport", ["events", "stateless", "sse"])
def test_equal_calls_are_answered_in_order_and_strict_counts_them(world):
    first, second = world.record(calling(TICKET, TICKET))
    assert first != second
    assert world.replay(calling(TICKET, TICKET, TICKET), strict=False) == [first, second, second]
    *answered, extra = world.replay(calling(TICKET, TICKET, TICKET))
    assert (answered, "more often than was recorded" in str(extra)) == ([first, second], True)
    assert world.replay(calling(TICKET)) == [first]
    assert [fault.partition(" to ")[0] for fault in world.tap.faults] == ["tools/call ticket"]


@pytest.mark.parametrize("transport", ["events", "sse"])
def test_one_session_or_several_get_the_answers_in_order(world):
    async def one_for_each_call(connect):
        return [(await calling(TICKET)(connect))[0] for _ in range(3)]

    recorded = world.record(one_for_each_call)
    assert (world.replay(calling(TICKET, TICKET, TICKET)), world.tap.faults) == (recorded, [])


@pytest.mark.parametrize("transport", WITH_SESSIONS)
def test_each_session_gets_the_answers_that_followed_its_own_calls(world):
    def users(*names, times=1):
        agents = [calling(GBP, ("login", {"user": name}), GBP, *[("whoami", {})] * times) for name in names]
        return lambda connect: all_at_once(agent(connect) for agent in agents)

    async def all_at_once(runs):
        return [texts[3:] for texts in await asyncio.gather(*runs)]

    assert world.record(users("ann", "bob", "cy")) == [["ann"], ["bob"], ["cy"]]
    assert (world.replay(users("cy", "ann", "bob")), world.tap.faults) == ([["cy"], ["ann"], ["bob"]], [])
    assert world.replay(users("bob", times=2), strict=False) == [["bob", "bob"]]
    assert world.replay(users(*["bob", "ann"] * 3), strict=False) == [["bob"], ["ann"]] * 3


@pytest.mark.parametrize("transport", WITH_QUESTIONS)
def test_a_result_holds_only_for_the_answers_that_the_client_gave(world):
    book = ("book", {})
    assert world.record(calling(book)) == ["12A to Porto, saved in file:///trips"]
    assert (world.replay(calling(book)), world.tap.faults) == (["12A to Porto, saved in file:///trips"], [])
    [error] = world.replay(calling(book, seat="3C"))
    assert "matches nothing" in str(error)
    assert all(word in world.tap.misses[0] for word in ("12A", "3C"))
    assert world.replay(calling(book, seat="3C"), masks=[r"\d+[A-F]\b"])[0].startswith("12A")


@pytest.mark.parametrize("transport", WITH_SESSIONS)
def test_what_the_server_says_outside_a_call_comes_after_that_call(world):
    async def agent(connect):
        heard = asyncio.Queue()
        async with connect(message_handler=heard.put) as client:
            await client.list_tools()
            early = heard.qsize()
            return early, await said(client, "announce"), (await heard.get()).method

    assert world.record(agent) == (0, "announced", "notifications/tools/list_changed")
    assert (world.replay(agent), world.tap.faults) == ((0, "announced", "notifications/tools/list_changed"), [])


@pytest.mark.parametrize("transport", ["newest"])
def test_a_subscription_has_its_live_id_and_waits_for_the_call_that_changed_something(world):
    def agent(subscriptions):
        async def run(connect):
            async with connect() as client:
                for _ in range(subscriptions - 1):
                    async with client.listen(tools_list_changed=True):
                        pass
                async with client.listen(tools_list_changed=True) as changes:
                    change = asyncio.ensure_future(anext(aiter(changes)))
                    await said(client, "rate", of="GBP")
                    early = change.done()
                    await said(client, "announce")
                    return early, type(await change).__name__

        return run

    assert world.record(agent(1)) == world.replay(agent(2)) == (False, "ToolsListChanged")


@pytest.mark.parametrize("transport", ["events", "sse"])
def test_an_upgraded_client_may_probe_and_ping(world):
    async def upgraded(connect):
        async with connect(mode="auto") as client:
            await client.send_ping()
            return await said(client, "rate", of="EUR")

    world.record(calling(EUR))
    assert (world.replay(upgraded), world.tap.faults) == ("1.10", [])
