import json

import pytest
from mcp_types import methods

from a2atap.model.traffic import Request
from a2atap.protocol.mcp.recognize import is_mcp, is_mcp_method, may_open_mcp_stream, opens_mcp_stream
from a2atap.protocol.mcp.sse_transport import EndpointRewriter, endpoint_target
from a2atap.util.urls import Origin

VERSION, SESSION, EVENTS = (
    ("MCP-Protocol-Version", "2025-06-18"),
    ("Mcp-Session-Id", "s"),
    ("Accept", "text/event-stream"),
)


def post(*headers, url="http://a/mcp", **fields):
    return Request("POST", url, headers, json.dumps({"jsonrpc": "2.0", "id": 1, **fields}).encode())


def test_every_method_in_the_sdk_is_known():
    tables = (methods.CLIENT_REQUESTS, methods.CLIENT_NOTIFICATIONS)
    names = {name for table in tables for name, _ in table}
    assert len(names) > 15
    assert [name for name in names if not is_mcp_method(name)] == []


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        (post(method="initialize"), True),
        (post(method="tasks/get", params={"taskId": "t"}), True),
        (post(method="tasks/get", params={"id": "t"}), False),
        (post(VERSION, method="acme/custom"), True),
        (post(method="acme/custom", url="http://a/messages?sessionId=1"), True),
        (post(method="eth_blockNumber"), False),
        (post(result={}), True),
        (Request("POST", "http://a/mcp", (), b'[{"jsonrpc": "2.0", "id": 1, "method": "ping"}]'), True),
        (Request("POST", "http://a/mcp", (), b'{"jsonrpc": '), False),
        (Request("GET", "http://a/mcp", (SESSION, EVENTS)), True),
        (Request("DELETE", "http://a/mcp", (SESSION,)), True),
        (Request("DELETE", "http://a/mcp"), False),
        (Request("GET", "http://a/.well-known/oauth-authorization-server", (VERSION,)), False),
        (Request("POST", "http://a/token", (VERSION,), b"grant_type=refresh_token"), False),
    ],
)
def test_which_requests_are_mcp(request_, expected):
    assert is_mcp(request_) is expected


def test_only_the_reply_shows_that_a_get_opens_a_session():
    request = Request("GET", "http://a/sse", (EVENTS,))
    assert (is_mcp(request), may_open_mcp_stream(request)) == (False, True)
    assert not may_open_mcp_stream(Request("GET", "http://a/sse"))
    body = b": hello\r\n\r\ndata: /messages?id=1\r\nevent:endpoint\r\n\r"
    assert {opens_mcp_stream(body[:end]) for end in range(len(body))} == {None}
    assert opens_mcp_stream(body) is True
    assert opens_mcp_stream(b"data: endpoint\n\n" + body) is False
    assert opens_mcp_stream(b"x" * 5000) is False


@pytest.mark.parametrize(
    ("endpoint", "target"),
    [
        ("/messages/?s=1", "/messages/?s=1"),
        ("messages/?s=1", "/v1/messages/?s=1"),
        ("../messages?s=1", "/messages?s=1"),
        ("?s=1", "/v1/sse?s=1"),
        ("//a:8/messages?s=1", "/messages?s=1"),
        ("https://[redacted]@a/messages?s=1#top", "/messages?s=1"),
    ],
)
def test_an_endpoint_is_resolved_against_its_stream(endpoint, target):
    assert endpoint_target("http://a/v1/sse?key=k", endpoint) == target


@pytest.mark.parametrize(
    ("chunks", "changes"),
    [
        ([b"event: endpoint\r\ndata: http://a:80/m\r\n\r\n"], True),
        ([b": hi\n\nevent:endpoint\ndata:", b"http://a:80/m", b"\n\n"], True),
        ([b"event: endpoint\ndata: http://b:80/m\n\n"], False),
        ([b"event: link\ndata: http://a:80/m\n\n"], False),
        ([b"event: endpoint\ndata: /m\n\n", b"data: http://a:80/m\n\n"], False),
    ],
)
def test_only_the_origin_of_the_servers_own_endpoint_is_removed(chunks, changes):
    sent = b"".join(chunks)
    passed = b"".join(map(EndpointRewriter(Origin("http", "a", 80)).feed, chunks))
    assert passed == (sent.replace(b"http://a:80", b"") if changes else sent)
