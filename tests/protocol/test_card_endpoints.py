"""A request to an endpoint that a card names is A2A, however malformed. The host's other traffic is not."""

import pytest

from a2atap.model.traffic import Request
from a2atap.protocol.decode.requests import decode_request
from a2atap.protocol.routing.classifier import Classification, Endpoints
from a2atap.protocol.routing.peer_resolver import PeerResolver
from support.traffic import card, encode, message, rpc

A2A, OTHER, ASK = Classification.A2A, Classification.OTHER, Classification.ASK_THE_REPLY
V1, MCP = {"A2A-Version": "1.0"}, {"Mcp-Session-Id": "1"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
CHAT = {"model": "m", "messages": []}


def card_with(path, binding):
    return card(supportedInterfaces=[{"url": f"http://peer{path}", "protocolBinding": binding}])


def request(line, body=b"", headers=None):
    verb, path = line.split()
    return Request(verb, f"http://peer{path}", tuple((headers or {}).items()), encode(body))


def verdict_on(sent, path, binding):
    endpoints = Endpoints()
    endpoints.learn_card(card_with(path, binding))
    return endpoints.judge(sent, decode_request(sent))


@pytest.mark.parametrize(
    ("sent", "verdict"),
    [
        *((request("POST /rpc", body), A2A) for body in (b"{oops", b"", b"\xff", [], [1], {}, 7, {"id": 1})),
        (request("POST /rpc/?x=1", {"method": "frobnicate"}), A2A),
        (request("PUT /rpc", rpc("SendMessage", {})), A2A),
        (request("POST /rpc", b"hello", FORM), A2A),
        (request("POST /rpc", b"{oops", MCP), A2A),
        (request("POST /rpc", [rpc("message/send", {"message": message("hi")})], MCP), A2A),
        (request("POST /rpc", b"user=a&password=b", FORM), OTHER),
        (request("POST /rpc", b"--x\r\n", {"Content-Type": "multipart/form-data; boundary=x"}), OTHER),
        (request("POST /rpc", CHAT), OTHER),
        (request("POST /rpc", rpc("initialize", {})), OTHER),
        (request("POST /rpc", [rpc("tools/call", {})]), OTHER),
        (request("POST /rpc", {"jsonrpc": "2.0", "id": 1, "result": {}}, MCP), OTHER),
        (request("DELETE /rpc", headers=MCP), OTHER),
        *((request(f"{verb} /rpc"), OTHER) for verb in ("GET", "HEAD", "OPTIONS")),
        *((request(f"POST {path}", b"{oops"), OTHER) for path in ("/", "/rpc/login", "/rpc2")),
        (request("PUT /tasks/7", {}, V1), OTHER),
    ],
)
def test_at_a_json_rpc_interface(sent, verdict):
    assert verdict_on(sent, "/rpc", "JSONRPC") is verdict


def test_a_query_may_be_part_of_an_endpoint():
    verdicts = [verdict_on(request(f"POST /?to={to}", {}), "/?to=a2a", "JSONRPC") for to in ("a2a", "login")]
    assert verdicts == [A2A, OTHER]


@pytest.mark.parametrize(
    ("base", "sent", "verdict"),
    [
        ("", request("POST /message/send", {}), A2A),
        ("", request("POST /v1/messages:send", {}), A2A),
        ("", request("DELETE /tasks/7"), A2A),
        ("", request("GET /tasks/7/history"), A2A),
        ("", request("POST /send", {"message": message("hi")}, V1), A2A),
        ("", request("POST /login", {"user": "a"}), OTHER),
        ("", request("POST /login", {"user": "a"}, V1), ASK),
        ("", request("POST /v1/messages", CHAT, V1), OTHER),
        ("", request("GET /health", headers=V1), OTHER),
        ("/v1", request("POST /v1/embeddings", {"input": "x"}), OTHER),
        ("/a2a", request("POST /a2a/bogus", {}, V1), A2A),
        ("/a2a", request("POST /a2a/bogus", {}), ASK),
        ("/a2a", request("POST /a2a/mcp", rpc("tools/call", {}), V1), OTHER),
        ("/a2a", request("POST /a2a2/bogus", {}, V1), OTHER),
        ("/a2a", request("DELETE /tasks/7", headers=V1), OTHER),
    ],
)
def test_under_a_rest_interface(base, sent, verdict):
    assert verdict_on(sent, base, "HTTP+JSON") is verdict


def test_the_proxy_gives_an_unknown_path_to_the_peer_whose_interface_it_is_under():
    resolver, sent = PeerResolver(), request("POST /a2a/bogus")
    resolver.learn_card("shop", card_with("/a2a", "HTTP+JSON"))
    assert resolver.peer_for(sent, decode_request(sent)) == "shop"
