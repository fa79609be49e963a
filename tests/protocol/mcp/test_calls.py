import asyncio
import json

import mcp_types as types
import pytest
from hypothesis import given
from hypothesis import strategies as st

from a2atap.model.traffic import EndReason, Frame, FrameKind, Request
from a2atap.protocol.mcp.calls import McpCall
from a2atap.protocol.mcp.errors import miss_response
from a2atap.protocol.mcp.messages import McpMessage
from a2atap.protocol.mcp.recognize import is_mcp, may_open_mcp_stream, opens_mcp_stream
from a2atap.protocol.mcp.sse_transport import message_event
from a2atap.protocol.mcp.tracker import McpTracker
from a2atap.replay.mcp.recorded import RecordedMcpTraffic
from support.captured.mcp_sdk import TRANSPORTS, Observer, connected, running_server


@pytest.fixture(scope="module")
def origin():
    with running_server() as origin:
        yield origin


def calling(id_=1, url="http://a/mcp", **fields):
    document = {"jsonrpc": "2.0", "id": id_, "method": "tools/call", "params": {"name": "rate"}} | fields
    return Request("POST", url, (), json.dumps(document).encode())


def answer(id_, text):
    return message_event({"jsonrpc": "2.0", "id": id_, "result": {"content": [{"type": "text", "text": text}]}})


def endpoint(url):
    return Frame(0, f"event: endpoint\ndata: {url}\n\n".encode(), FrameKind.SSE)


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_calls_are_decoded_as_the_sdk_decodes_them(origin, transport):
    exchanges = []

    async def session(*currencies):
        async with connected(origin, transport, lambda: Observer(exchanges)) as client:
            results = await asyncio.gather(*(client.call_tool("rate", {"of": each}) for each in currencies))
        return zip(currencies, results, strict=True)

    async def both():
        return await asyncio.gather(session("EUR", "GBP"), session("XXX"))

    results = dict(pair for pairs in asyncio.run(both()) for pair in pairs)
    calls = [each.call for each in RecordedMcpTraffic(dict(enumerate(exchanges))).calls if each.call.is_tool_call]
    assert sorted((call.tool, call.arguments["of"]) for call in calls) == [("rate", each) for each in sorted(results)]
    for call in calls:
        result = results[call.arguments["of"]]
        assert types.CallToolResult.model_validate(call.result) == result
        assert (call.reply, call.error) == (result.content[0].text, call.reply if result.is_error else None)
        assert call.ended_at > call.at
    assert results["XXX"].is_error
    for each in exchanges:
        opens = may_open_mcp_stream(each.request) and each.reply and each.reply.frames
        assert is_mcp(each.request) or (opens and opens_mcp_stream(each.reply.frames[0].data))


@pytest.mark.parametrize(
    ("result", "reply"),
    [
        (types.CallToolResult(content=[], structured_content={"rate": 1}), '{"rate":1}'),
        (types.CallToolResult(content=[types.ImageContent(data="AA==", mime_type="image/png")]), ""),
        (
            types.CallToolResult(
                content=[
                    types.TextContent(text="see"),
                    types.EmbeddedResource(resource=types.TextResourceContents(uri="file:///a", text="this")),
                ]
            ),
            "see\nthis",
        ),
    ],
)
def test_the_text_of_a_result(result, reply):
    call = McpCall(1, "a", McpMessage({}), 0, McpMessage({"result": result.model_dump(by_alias=True)}))
    assert (call.reply, call.error) == (reply, None)


def test_clients_of_a_stateless_server_may_use_the_same_id():
    tracker = McpTracker()
    [first], [second] = (tracker.begin(key, "a", 0, calling()) for key in (1, 2))
    assert tracker.frame(2, answer(1, "second")) == [second]
    assert tracker.end(1, 5, 503, EndReason.OK) == [first]
    assert (first.error, first.ended_at, second.reply) == ("HTTP 503", 5, "second")


def test_an_error_without_an_id_answers_its_own_post():
    tracker = McpTracker()
    [call] = tracker.begin(1, "a", 0, calling())
    tracker.frame(1, Frame(0, b'{"jsonrpc": "2.0", "id": null, "error": {"code": -32600, "message": "No session"}}'))
    assert (tracker.end(1, 1, 404, EndReason.OK), call.error) == ([], "No session")


def test_a_call_on_the_sse_transport_ends_with_its_stream_or_when_cancelled():
    tracker, url = McpTracker(), "http://a/m?s=1"
    tracker.begin(0, "a", 0, Request("GET", "http://a/sse"))
    tracker.frame(0, endpoint("/m?s=1"))
    [first], [second] = (tracker.begin(key, "a", 0, calling(key, url)) for key in (1, 2))
    assert [tracker.end(key, 1, 202, EndReason.OK) for key in (1, 2)] == [[], []]
    tracker.begin(3, "a", 2, calling(None, url, method="notifications/cancelled", params={"requestId": 2}))
    assert tracker.end(3, 2, 202, EndReason.OK) == [second]
    assert tracker.end(0, 3, 200, EndReason.PEER_CLOSED) == [first]
    assert (first.error, second.error) == ("the session's stream ended", "the client cancelled the call")


def test_an_answer_that_could_be_for_either_of_two_calls_goes_to_neither():
    tracker = McpTracker()
    tracker.begin(0, "a", 0, Request("GET", "http://a/sse"))
    tracker.frame(0, endpoint("/m?token=[redacted]"))
    calls = [tracker.begin(key, "a", 0, calling(7, "http://a/m?token=[redacted]"))[0] for key in (1, 2)]
    assert tracker.frame(0, answer(7, "whose?")) == calls
    assert {(call.reply, call.error) for call in calls} == {("", "several calls were waiting with the same id")}


def test_a_miss_is_an_error_for_each_request():
    head, body, _ = miss_response(calling("x"), "not recorded")
    error = types.JSONRPCError.model_validate_json(body.data)
    assert (head.status, error.id, error.error.message) == (200, "x", "not recorded")
    batch = Request("POST", "http://a/mcp", (), b"[%b,%b]" % (calling(1).body, calling(2).body))
    assert [each["id"] for each in json.loads(miss_response(batch, "no")[1].data)] == [1, 2]
    assert miss_response(Request("GET", "http://a/mcp"), "no")[0].status == 400


KEYS = st.sampled_from(["id", "params", "result", "error", "content", "text", "message", "name", "requestId", "_meta"])
VALUES = st.recursive(
    st.sampled_from([None, 1, True, "", "x"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(KEYS, VALUES), st.dictionaries(KEYS, VALUES))
def test_a_call_of_any_shape_ends_once(asked, answered):
    tracker = McpTracker()
    calls = tracker.begin(1, "a", 0, calling(**asked))
    ended = tracker.frame(1, message_event({"jsonrpc": "2.0", "id": 1} | answered))
    assert ended + tracker.end(1, 1, 200, EndReason.OK) + tracker.close(2) == calls
    assert all(isinstance(call.reply, str) and isinstance(call.error, str | None) for call in calls)
