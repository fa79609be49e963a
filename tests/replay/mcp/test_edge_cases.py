"""Traffic that the SDK doesn't produce, written out by hand."""

import asyncio
import json

import pytest

from a2atap.model.cassettes import Cassette
from a2atap.model.response_stream import as_stream
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import CallKind, EndReason, Exchange, Frame, FrameKind, RecordedResponse, Request, header
from a2atap.protocol.mcp.sse_transport import endpoint_in, message_event
from a2atap.replay.matching.misses import Miss
from a2atap.replay.replayer import Replayer, replay_setup
from support.replaying import documents

URL, JSON, EVENTS = "http://tools/mcp", ("Content-Type", "application/json"), ("Content-Type", "text/event-stream")
OPEN = Request("GET", "http://tools/sse", (("Accept", "text/event-stream"),))


def rpc(method, id_=1, **params):
    return {"jsonrpc": "2.0", "id": id_, "method": method, "params": params}


def tool(name, id_=1, **arguments):
    return rpc("tools/call", id_, name=name, arguments=arguments)


def result(value, id_=1):
    return {"jsonrpc": "2.0", "id": id_, "result": value}


def post(document, *headers, url=URL):
    return Request("POST", url, (JSON, *headers), json.dumps(document).encode())


def exchange(at, request, *body, status=200, headers=(JSON,), ended=EndReason.OK, lasts=0.5):
    frames = [each if isinstance(each, Frame) else Frame(at + 0.2, json.dumps(each).encode()) for each in body]
    reply = RecordedResponse(at + 0.1, status, headers, frames)
    return Exchange("tools", at, request, reply, None, ended, at + lasts, kind=CallKind.MCP)


def event(at, document):
    return Frame(at, message_event(document).data, FrameKind.SSE)


def sse_session(endpoint, *frames, **options):
    opening = Frame(0.2, f"event: endpoint\ndata: {endpoint}\n\n".encode(), FrameKind.SSE)
    return exchange(0, OPEN, opening, *frames, headers=(EVENTS,), lasts=9, **options)


class Tap:
    def __init__(self, runner, exchanges, **options):
        cassette = Cassette("c.jsonl", RunConfig("cassette", (), capture=(CallKind.MCP,)), 0, [], captured=exchanges)
        self._runner, self.replayer = runner, Replayer(cassette, replay_setup(cassette), strict=True, **options)

    def open(self, request):
        async def answer():
            return self.replayer.answer_captured(CallKind.MCP, "tools", request)

        found = self._runner.run(answer())
        return found if isinstance(found, Miss) else as_stream(found)

    def read(self, stream, seconds=5):
        return self._runner.run(asyncio.wait_for(anext(stream, None), seconds))

    def send(self, request):
        stream = self.open(request)
        return stream if isinstance(stream, Miss) else list(iter(lambda: self.read(stream), None))

    def results(self, *requests):
        return [documents(self.send(post(request)))[0]["result"] for request in requests]


@pytest.fixture
def replaying():
    with asyncio.Runner() as runner:
        yield lambda *exchanges, **options: Tap(runner, list(exchanges), **options)


def test_a_list_changes_when_the_tool_call_that_changed_it_is_made(replaying):
    listing = rpc("tools/list")
    steps = [(listing, "few"), (tool("unlock"), "done"), (listing, "many")]
    tap = replaying(*(exchange(at, post(asked), result(said)) for at, (asked, said) in enumerate(steps)))
    assert tap.results(listing, listing, tool("unlock"), listing, listing) == ["few", "few", "done", "many", "many"]


def test_what_counts_in_a_request(replaying):
    tap = replaying(exchange(0, post(tool("rate")), result("1.10")))
    for changed in (rpc("tools/call", name="rate", _meta={"tenant": "b"}), tool("rate", of=None), tool("rate", of={})):
        assert isinstance(tap.send(post(changed)), Miss)
    assert isinstance(tap.send(post(tool("rate"), url="http://other/mcp")), Miss)
    assert tap.results(rpc("tools/call", "x", name="rate", _meta={"progressToken": "p"})) == ["1.10"]


def test_ignore_names_an_argument_by_its_path_in_the_request(replaying):
    recorded = [exchange(at, post(tool("rate", day=at)), result(at)) for at in range(3)]
    tap = replaying(*recorded, ignore=["$.params.arguments.day"])
    assert tap.results(tool("rate", day=1), tool("rate", day=9), tool("rate", day=1)) == [1, 0, 2]
    assert isinstance(tap.send(post(tool("rate", day=1))), Miss)


def test_a_batch_may_be_split_or_ordered_in_another_way(replaying):
    tap = replaying(exchange(0, post([tool(name, name) for name in "abc"]), [result(name, name) for name in "cba"]))
    assert documents(tap.send(post([tool("c", 7), tool("a", 8)]))) == [[result("c", 7), result("a", 8)]]
    assert len(tap.replayer.captured_never_made()) == 1
    assert documents(tap.send(post(tool("b", 9)))) == [result("b", 9)]


def test_http_errors_are_replayed_in_their_order(replaying):
    challenge, stream = ("WWW-Authenticate", "Bearer"), Request("GET", URL, (("Mcp-Protocol-Version", "1"),))
    tap = replaying(
        exchange(0, post(rpc("initialize")), Frame(0, b"Who are you?"), status=401, headers=(challenge,)),
        exchange(1, post(rpc("initialize")), result({})),
        exchange(2, stream, status=400),
    )
    head, body, _ = tap.send(post(rpc("initialize")))
    assert (head.status, head.headers, body.data) == (401, (challenge,), b"Who are you?")
    assert [tap.send(each)[0].status for each in (post(rpc("initialize")), stream)] == [200, 400]
    assert tap.send(Request("DELETE", URL, (("Mcp-Session-Id", "s"),)))[0].status == 405


@pytest.mark.parametrize("recorded", ["s-1", "[redacted]"])
def test_each_session_has_an_id_of_its_own(replaying, recorded):
    named = ("Mcp-Session-Id", recorded)
    tap = replaying(
        exchange(0, post(rpc("initialize")), result({}), headers=(JSON, named)),
        exchange(1, post(tool("rate"), named), result("1.10"), headers=(JSON, named)),
    )
    first, second = (header(tap.send(post(rpc("initialize")))[0].headers, "mcp-session-id") for _ in range(2))
    assert (first == recorded, first == second) == (recorded == "s-1", False)
    assert header(tap.send(post(tool("rate"), ("Mcp-Session-Id", second)))[0].headers, "mcp-session-id") == second


def test_a_call_without_an_answer_ends_as_it_did(replaying):
    tap = replaying(
        exchange(0, post(tool("crash")), headers=(EVENTS,), ended=EndReason.PEER_CLOSED),
        exchange(1, post(tool("slow")), headers=(EVENTS,), ended=EndReason.CLIENT_CLOSED),
        exchange(2, post(tool("huge")), Frame(2, b'{"jsonrpc": "2', FrameKind.TRUNCATED)),
    )
    assert tap.send(post(tool("crash")))[1:] == [EndReason.PEER_CLOSED]
    assert "not whole" in str(tap.send(post(tool("huge"))))
    slow = tap.open(post(tool("slow")))
    assert tap.read(slow).status == 200
    with pytest.raises(TimeoutError):
        tap.read(slow, 0.01)


@pytest.mark.parametrize("endpoint", ["http://tools/m?sessionId=1", "m/1", "/m?sessionId=1&token=[redacted]"])
def test_each_sse_session_gets_an_endpoint_on_the_tap(replaying, endpoint):
    url = "http://tools/" + endpoint.removeprefix("http://tools").lstrip("/")
    tap = replaying(
        sse_session(endpoint, event(2, result("1.10"))), exchange(1, post(tool("rate"), url=url), status=202)
    )
    streams = [tap.open(OPEN) for _ in range(2)]
    paths = [tap.read(stream) and endpoint_in(tap.read(stream)) for stream in streams]
    assert paths[0] != paths[1]
    assert all(path.startswith("/m") and "redacted" not in path for path in paths)
    assert tap.send(post(tool("rate", "x"), url=f"http://tools{paths[1]}"))[0].status == 202
    assert documents([tap.read(streams[1])]) == [result("1.10", "x")]


def test_a_server_that_dropped_its_stream_during_a_call_does_so_again(replaying):
    call = post(tool("crash"), url="http://tools/m")
    tap = replaying(sse_session("/m", ended=EndReason.PEER_CLOSED), exchange(1, call, status=202))
    stream = tap.open(OPEN)
    assert (tap.read(stream).status, endpoint_in(tap.read(stream)), tap.send(call)[0].status) == (200, "/m", 202)
    assert tap.read(stream) is EndReason.PEER_CLOSED
