import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from a2atap.model.traffic import Frame, FrameKind, Request
from a2atap.protocol.cards.fields import upgrade_card
from a2atap.protocol.decode.replies import decode_event
from a2atap.protocol.decode.requests import decode_request
from a2atap.protocol.operations import RPC_METHODS
from a2atap.protocol.routing.classifier import Classification, Endpoints, looks_like_a2a
from a2atap.util import jsontext
from support.damage import CASSETTE, edited
from support.strategies import documents
from support.traffic import card, encode, error, result, rpc, task


def request(line, body=None, version=None, **headers):
    verb, path = line.split()
    headers = headers | ({"A2A-Version": version} if version else {})
    return Request(verb, f"http://peer{path}", tuple(headers.items()), b"" if body is None else encode(body))


def reply_to(sent, body, status=200):
    return decode_event(decode_request(sent), status, Frame(0, encode(body)))


def over_rpc(method, params=None):
    return request("POST /", rpc(method, params or {}))


CONFIGS = "/tasks/t/pushNotificationConfigs"
HOOK = {"url": "u", "authentication": {"schemes": ["Bearer"]}}
FLAT_HOOK = {"taskId": "t", "id": "c", "url": "u", "authentication": {"scheme": "Bearer"}}
NAME = "tasks/t/pushNotificationConfigs/c"


@pytest.mark.parametrize(
    "sent, method, version, params",
    [
        (request("GET /a/tasks/a%2Fb?historyLength=0"), "GetTask", "1.0", {"id": "a/b", "historyLength": 0}),
        (request("GET /tasks/urn:x:1"), "GetTask", "1.0", {"id": "urn:x:1"}),
        (request("GET /v1/tasks/t"), "GetTask", "0.3", {"id": "t"}),
        (request("GET /v1/tasks/t", version="1.0"), "GetTask", "1.0", {"id": "t"}),
        (request("GET /tasks?includeArtifacts=true"), "ListTasks", "1.0", {"includeArtifacts": True}),
        (request("POST /v1/tasks/t:cancel", {"name": "tasks/t"}), "CancelTask", "0.3", {"id": "t"}),
        (request("POST /tasks/t%3Acancel"), "CancelTask", "1.0", {"id": "t"}),
        (request("GET /tasks/t:subscribe"), "SubscribeToTask", "1.0", {"id": "t"}),
        (
            request("POST /v1/message:send", {"message": {"parts": []}}),
            "SendMessage",
            "1.0",
            {"message": {"parts": []}},
        ),
        (
            request("POST /v1/message:stream", {"message": {"content": []}, "configuration": {}}, version="1.0"),
            "SendStreamingMessage",
            "0.3",
            {"message": {"parts": []}, "configuration": {"returnImmediately": True}},
        ),
        (
            request(
                f"POST /v1{CONFIGS}", {"parent": "tasks/t", "configId": "c", "config": {"pushNotificationConfig": HOOK}}
            ),
            "CreateTaskPushNotificationConfig",
            "0.3",
            FLAT_HOOK,
        ),
        (
            request(f"POST /v1{CONFIGS}", {"name": NAME, "pushNotificationConfig": HOOK}),
            "CreateTaskPushNotificationConfig",
            "0.3",
            FLAT_HOOK,
        ),
        (request(f"DELETE {CONFIGS}/c"), "DeleteTaskPushNotificationConfig", "1.0", {"taskId": "t", "id": "c"}),
        (request("GET /v1/card"), "GetExtendedAgentCard", "0.3", {}),
        (request("GET /agent/authenticatedExtendedCard"), "GetExtendedAgentCard", "0.3", {}),
        (request("GET /.well-known/agent.json?assistant_id=7"), "GetAgentCard", "0.3", {"assistant_id": "7"}),
        (
            over_rpc("tasks/pushNotificationConfig/get", {"id": "t", "pushNotificationConfigId": "c"}),
            "GetTaskPushNotificationConfig",
            "0.3",
            {"taskId": "t", "id": "c"},
        ),
        (
            over_rpc("tasks/pushNotification/set", {"id": "t", "pushNotificationConfig": {"url": "u"}}),
            "CreateTaskPushNotificationConfig",
            "0.1",
            {"taskId": "t", "url": "u"},
        ),
        (
            over_rpc("message/send", {"configuration": {"blocking": False, "pushNotificationConfig": {"url": "u"}}}),
            "SendMessage",
            "0.3",
            {"configuration": {"returnImmediately": True, "taskPushNotificationConfig": {"url": "u"}}},
        ),
        (
            over_rpc("tasks/sendSubscribe", {"id": "t", "sessionId": "s", "message": {"role": "user"}}),
            "SendStreamingMessage",
            "0.1",
            {"message": {"role": "ROLE_USER", "taskId": "t", "contextId": "s"}},
        ),
        (over_rpc("tasks/pause", {"novel": 2**70}), "tasks/pause", "0.3", {"novel": 2**70}),
        (request("POST /", b'{"jsonrpc": "2.0", "method": "SendMessage", "par'), "SendMessage", "1.0", None),
    ],
)
def test_requests_reach_the_normal_form(sent, method, version, params):
    decoded = decode_request(sent)
    assert (decoded.method, decoded.dialect.version, decoded.params) == (method, version, params)


def test_a_tenant_in_the_path_is_known_from_the_card():
    endpoints = Endpoints()
    endpoints.learn_card(
        card(supportedInterfaces=[{"url": "http://h/r", "protocolBinding": "HTTP+JSON", "tenant": "acme"}])
    )
    assert decode_request(request("GET /r/acme/tasks/t"), endpoints.tenants).params == {"id": "t", "tenant": "acme"}


PARTS = [
    {"text": "a"},
    {"raw": "AA==", "filename": "f", "mediaType": "x/y"},
    {"url": "u"},
    {"data": {"n": 1}, "new": 1},
]


@pytest.mark.parametrize(
    "sent, event",
    [
        (
            over_rpc("message/stream"),
            {
                "kind": "artifact-update",
                "taskId": "t",
                "append": True,
                "lastChunk": False,
                "artifact": {
                    "artifactId": "0",
                    "parts": [
                        {"kind": "text", "text": "a"},
                        {"kind": "file", "file": {"bytes": "AA==", "name": "f", "mimeType": "x/y"}},
                        {"kind": "file", "file": {"uri": "u"}},
                        {"kind": "data", "data": {"n": 1}, "new": 1},
                    ],
                },
            },
        ),
        (
            request("POST /v1/message:stream"),
            {
                "artifactUpdate": {
                    "taskId": "t",
                    "append": True,
                    "artifact": {
                        "artifactId": "0",
                        "parts": [
                            {"text": "a"},
                            {"file": {"fileWithBytes": "AA==", "name": "f", "mimeType": "x/y"}},
                            {"file": {"fileWithUri": "u"}},
                            {"data": {"data": {"n": 1}}, "new": 1},
                        ],
                    },
                }
            },
        ),
        (
            over_rpc("tasks/sendSubscribe"),
            {"id": "t", "artifact": {"index": 0, "append": True, "parts": [{"type": "text", "text": "a"}, *PARTS[1:]]}},
        ),
    ],
)
def test_each_dialect_gives_the_same_event(sent, event):
    body = event if "message:" in sent.url else result(event)
    wanted = {"artifactUpdate": {"taskId": "t", "append": True, "artifact": {"artifactId": "0", "parts": PARTS}}}
    assert reply_to(sent, body).body == wanted


@pytest.mark.parametrize(
    "spelling, state",
    [
        ("TASK_STATE_CANCELLED", "canceled"),
        ("input-required", "input-required"),
        (3, "completed"),
        ("unknown", None),
        ("napping", "napping"),
    ],
)
def test_states_in_any_spelling(spelling, state):
    assert reply_to(over_rpc("tasks/get"), result({"id": "t", "status": {"state": spelling}})).state == state


INFO = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "domain": "a2a-protocol.org"}


@pytest.mark.parametrize(
    "sent, status, body, name",
    [
        (over_rpc("GetTask"), 200, error(-32001), "TaskNotFound"),
        (over_rpc("GetTask"), 500, error(-32603), "InternalError"),
        (over_rpc("GetTask"), 200, error(-32050), "-32050"),
        (over_rpc("GetTask"), 413, b"<html>too large</html>", "HttpError"),
        (
            request("GET /tasks/t"),
            409,
            {"error": {"code": 409, "details": [INFO | {"reason": "TASK_NOT_CANCELABLE"}]}},
            "TaskNotCancelable",
        ),
        (
            request("GET /tasks/t"),
            400,
            {"error": {"code": 400, "details": [INFO | {"reason": "INVALID_PARAMS"}]}},
            "InvalidParams",
        ),
        (request("GET /tasks/t"), 500, {"error": {"code": 500, "status": "INTERNAL", "message": "x"}}, "InternalError"),
        (request("GET /tasks/t"), 404, {"detail": "Not Found"}, "HttpError"),
        (request("GET /v1/tasks/t"), 404, {"code": -32001, "message": "x"}, "TaskNotFound"),
        (request("GET /v1/tasks/t:subscribe"), 200, {"code": -32004, "message": "x"}, "UnsupportedOperation"),
        (request("GET /v1/tasks/t"), 422, {"message": "x"}, "InvalidParams"),
        (request("GET /v1/tasks/t"), 404, {"detail": "Not Found"}, "HttpError"),
    ],
)
def test_errors_are_named_in_every_shape(sent, status, body, name):
    event = reply_to(sent, body, status)
    assert (event.kind, event.error) == ("error", name)


def test_a_delete_may_answer_with_neither_result_nor_error():
    assert reply_to(over_rpc("tasks/pushNotificationConfig/delete"), {"jsonrpc": "2.0", "id": 1}).body == {}
    assert reply_to(over_rpc("tasks/get"), {"jsonrpc": "2.0", "id": 1}).kind == "undecodable"


def test_a_0_3_card_gets_the_1_0_layout():
    old = {
        "url": "http://h/",
        "protocolVersion": "0.2.5",
        "additionalInterfaces": [
            {"url": "http://h/", "transport": "JSONRPC"},
            {"url": "http://h/r", "transport": "HTTP+JSON"},
        ],
        "supportsAuthenticatedExtendedCard": True,
        "securitySchemes": {"k": {"type": "apiKey", "in": "header", "name": "X-K"}},
        "security": [{"k": []}],
    }
    assert upgrade_card(old) == {
        "supportedInterfaces": [
            {"url": "http://h/", "protocolBinding": "JSONRPC", "protocolVersion": "0.2"},
            {"url": "http://h/r", "protocolBinding": "HTTP+JSON", "protocolVersion": "0.2"},
        ],
        "capabilities": {"extendedAgentCard": True},
        "securitySchemes": {"k": {"apiKeySecurityScheme": {"location": "header", "name": "X-K"}}},
        "securityRequirements": [{"schemes": {"k": {"list": []}}}],
    }


@pytest.mark.parametrize(
    "sent, verdict",
    [
        (request("POST /anywhere", rpc("message/send", {})), Classification.A2A),
        (request("POST /", rpc("Frobnicate", {})), Classification.A2A),
        (request("POST /", [rpc("GetTask", {})]), Classification.A2A),
        (request("POST /", b"{oops", version="1.0"), Classification.A2A),
        (request("POST /chain", rpc("eth_call", {})), Classification.OTHER),
        (request("POST /", rpc("tools/call", {}), version="1.0"), Classification.OTHER),
        (request("POST /mcp", rpc("tasks/get", {}), **{"Mcp-Session-Id": "1"}), Classification.OTHER),
        (request("POST /", rpc("tasks/get", {"id": "t1"}), **{"Mcp-Session-Id": "1"}), Classification.A2A),
        (request("POST /", rpc("tasks/get", {"taskId": "t1"}), **{"Mcp-Session-Id": "1"}), Classification.OTHER),
        (request("POST /", rpc("tasks/result", {"taskId": "t1"}), **{"Mcp-Session-Id": "1"}), Classification.OTHER),
        (request("POST /any", rpc("message/send", {}), **{"Mcp-Session-Id": "1"}), Classification.A2A),
        (request("POST /", {"model": "x"}, version="1.0"), Classification.OTHER),
        (request("POST /", b"user=a&password=b"), Classification.OTHER),
        (request("GET /health", version="1.0"), Classification.OTHER),
        (request("GET /todo/tasks/7"), Classification.ASK_THE_REPLY),
        (request("GET /static/agent-card.json", version="1.0"), Classification.ASK_THE_REPLY),
    ],
)
def test_a2a_is_told_from_other_traffic(sent, verdict):
    assert Endpoints("http://peer").judge(sent, decode_request(sent)) is verdict


def test_a_generic_route_is_classified_by_its_reply():
    sent = request("GET /tasks/7")
    assert looks_like_a2a(reply_to(sent, task("WORKING")))
    assert not looks_like_a2a(reply_to(sent, {"id": "7", "status": "done"}))
    assert not looks_like_a2a(reply_to(request("GET /v1/tasks/7"), {"message": "no such chore"}, 404))


@pytest.mark.parametrize("text", ["NaN", "1e999", "[" * 201 + "]" * 201, "[" * 100_000, "9" * 5000], ids=len)
def test_json_that_could_not_be_written_again_is_refused(text):
    with pytest.raises(ValueError):
        jsontext.parse(text)


def test_a_splice_leaves_other_bytes_alone():
    text = '{ "a" : "x\\u00e9",\n"n": 1.50, "b": ["old", true] }'
    assert jsontext.splice(text, {"a": "xé", "n": 1.5, "b": ["new", True]}) == text.replace("old", "new")
    assert jsontext.splice('{"a": 1, "a": 2}', {"a": 3}) == '{"a":3}'


LINES = [
    "POST /",
    "POST /message:send",
    "POST /v1/message:stream",
    "GET /v1/tasks",
    f"POST /v1{CONFIGS}",
    "GET /v1/card",
    "GET /.well-known/agent-card.json",
    "GET /tasks?pageSize=%ff&status=3&historyLength=1e999&includeArtifacts=x",
    f"GET /tasks/t%2F1?historyLength={'9' * 5000}",
    "POST /acme/tasks/t1:cancel",
    "POST /tasks/t1:subscribe",
    f"POST {CONFIGS}",
    f"GET /v1{CONFIGS}",
]
enveloped = st.builds(rpc, st.sampled_from(list(RPC_METHODS)), documents)
real = [fields["json"] for fields in map(json.loads, CASSETTE.read_text().splitlines()) if "json" in fields]
nearly_real = st.sampled_from(real).flatmap(lambda document: edited(document, documents))
bodies = st.binary() | (documents | enveloped | nearly_real).map(encode) | documents.map(result)
versions = st.sampled_from([None, "1.0", "0.3", "0.1", "x"])


@given(st.sampled_from(LINES), versions, bodies, bodies, st.sampled_from([200, 404]), st.sampled_from(FrameKind))
def test_no_bytes_make_the_decoder_raise(line, version, sent, received, status, form):
    sent = request(line, sent, version)
    decoded = decode_request(sent)
    Endpoints().judge(sent, decoded)
    facts = [decoded.params, decoded.task_id, decoded.text, decoded.tenant]
    data = b"data: " + received if form is FrameKind.SSE else received
    if event := decode_event(decoded, status, Frame(0, data, form)):
        facts += [event.body, event.task_id, event.context_id, event.state, event.text, looks_like_a2a(event)]
    assert json.loads(jsontext.dump(facts).encode()) == facts
