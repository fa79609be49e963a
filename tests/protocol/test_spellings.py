"""Legal ways to say the same thing on the wire."""

import pytest
from a2a.types import GetTaskRequest
from google.protobuf.json_format import ParseDict, ParseError

from a2atap import open_recording
from a2atap.http.trace_context import trace_context
from a2atap.model.traffic import Frame, FrameKind
from a2atap.protocol.decode.protojson import read_integer
from a2atap.protocol.decode.replies import decode_event
from a2atap.protocol.decode.requests import decode_request
from a2atap.protocol.errors import name_error
from a2atap.protocol.operations import Dialect
from a2atap.protocol.routing.classifier import Classification, Endpoints
from support.linting import alarms
from support.recordings import DB, on_disk, record, rows
from support.replaying import request_of
from support.traffic import Step, encode, lifecycle, message, result, rpc, stream, task


def info(reason, domain="a2a-protocol.org"):
    return {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason, "domain": domain}


VENDORS = info("ROW_MISSING", "db.example")
NOT_FOUND = info("TASK_NOT_FOUND")


@pytest.mark.parametrize(
    "binding, version, error, name",
    [
        ("jsonrpc", "1.0", {"code": -32001, "data": [VENDORS, NOT_FOUND]}, "TaskNotFound"),
        ("jsonrpc", "1.0", {"code": -32001.0, "data": [VENDORS]}, "TaskNotFound"),
        ("jsonrpc", "1.0", {"code": 404, "data": [VENDORS, NOT_FOUND]}, "TaskNotFound"),
        ("jsonrpc", "1.0", {"code": -32050, "data": [VENDORS]}, "-32050"),
        ("rest", "1.0", {"code": 404, "details": [VENDORS, NOT_FOUND]}, "TaskNotFound"),
        ("rest", "1.0", {"details": [info("INTERNAL_ERROR", "db.example"), NOT_FOUND]}, "TaskNotFound"),
        ("rest", "1.0", {"details": [info("OUR_OWN"), NOT_FOUND]}, "TaskNotFound"),
        ("rest", "1.0", {"details": [VENDORS, {"reason": "TASK_NOT_FOUND"}]}, "TaskNotFound"),
        ("rest", "1.0", {"details": [VENDORS, info("TASK_NOT_FOUND", "a2a")]}, "TaskNotFound"),
        ("rest", "1.0", {"details": [VENDORS, info("POLICY_DENIED")]}, "POLICY_DENIED"),
        ("rest", "1.0", {"status": "INTERNAL", "details": [VENDORS]}, "InternalError"),
        ("rest", "1.0", {"code": 404, "details": [VENDORS]}, "ROW_MISSING"),
        ("rest", "0.3", {"code": 404, "details": [VENDORS]}, "TaskNotFound"),
        ("grpc", "1.0", {"code": 5, "status": "NOT_FOUND", "details": [VENDORS, NOT_FOUND]}, "TaskNotFound"),
        ("grpc", "1.0", {"code": 5, "status": "NOT_FOUND", "details": [VENDORS]}, "TaskNotFound"),
        ("grpc", "1.0", {"status": "NOT_FOUND", "details": [info("INTERNAL_ERROR", "db.example")]}, "TaskNotFound"),
        ("grpc", "1.0", {"code": 14, "status": "UNAVAILABLE", "details": [VENDORS]}, "UNAVAILABLE"),
    ],
)
def test_a_vendors_error_info_does_not_rename_an_error(binding, version, error, name):
    assert name_error(error | {"message": "no"}, 404, "GetTask", Dialect(binding, version)) == name


def test_a_vendors_error_info_does_not_stand_in_for_the_protocols():
    def refused(*details):
        error = {"code": 404, "message": "Task not found", "details": details}
        return Step(None, [encode({"error": error})], status=404, path="/tasks/t1")

    assert alarms(refused(VENDORS, NOT_FOUND)) == []
    assert [rule for rule, _ in alarms(refused(info("TASK_NOT_FOUND", "db.example")))] == ["rpc/error-info"]


@pytest.mark.parametrize(
    "path, headers, version",
    [
        ("/v1/tasks/t1?A2A-Version=1.0", {}, "1.0"),
        ("/v1/tasks/t1?x=y&a2a-version=1%2E0", {}, "1.0"),
        ("/v1/tasks/t1?A2A-Version=0.3", {}, "0.3"),
        ("/v1/tasks/t1?A2A-Version=", {}, "0.3"),
        ("/v1/tasks/t1?A2A-Version=1.0", {"A2A-Version": "0.3"}, "0.3"),
        ("/.well-known/agent-card.json?A2A-Version=1.0", {}, "1.0"),
    ],
)
def test_the_version_may_be_in_the_query(path, headers, version):
    assert decode_request(request_of(Step(None, [], path=path, headers=headers))).dialect.version == version


def test_a_version_in_the_query_marks_a_generic_route_as_a2a():
    sent = request_of(Step(None, [], path="/tasks/t1?A2A-Version=1.0", headers={}))
    assert Endpoints().judge(sent, decode_request(sent)) is Classification.A2A


def test_a_version_in_the_query_is_no_fault():
    get = Step(None, [encode(task("COMPLETED"))], path="/v1/tasks/t1?A2A-Version=1.0", headers={})
    assert alarms(get, stream(lifecycle("a", id="t2"), path="/?A2A-Version=1.0", headers={})) == []


@pytest.mark.parametrize("empty", [b"data:\n\n", b"data: \r\n\r\n", b"data\n\n", b"event: ping\nid: 4\ndata:\n\n"])
def test_an_event_with_empty_data_is_skipped_and_its_bytes_are_kept(empty):
    events = lifecycle("paper")
    step = stream([empty, *events[:2], empty, *events[2:], empty])
    record(step)
    assert on_disk().count(empty) >= 3
    assert alarms(step) == [] and rows("events", "kind") == ["task", "status", "artifact", "status"]
    open_recording(DB).expect('no call where response contains "ink"', 'no event where text contains "ink"')


def test_an_event_with_blank_data_is_undecodable_as_it_is_for_the_sdks():
    assert decode_event(decode_request(request_of(stream([]))), 200, Frame(0, b"data:  \n\n", FrameKind.SSE)).problem


@pytest.mark.parametrize("written", [1, 1.0, "1", "1.0", "-1", "1e2", "10E-1", 1.5, "1.5", "", "one", True, "1e999"])
def test_an_integer_is_read_as_protobuf_reads_it(written):
    try:
        expected = ParseDict({"historyLength": written}, GetTaskRequest()).history_length
    except (ParseError, OverflowError):
        expected = None
    assert read_integer(written) == expected


@pytest.mark.parametrize(
    "step, params",
    [
        (Step(rpc("GetTask", {"id": "t", "historyLength": "1"}), []), {"id": "t", "historyLength": 1}),
        (Step(rpc("tasks/get", {"id": "t", "historyLength": 1.0}), []), {"id": "t", "historyLength": 1}),
        (Step(rpc("GetTask", {"id": "t", "historyLength": "all"}), []), {"id": "t", "historyLength": "all"}),
        (Step(None, [], path="/tasks/t?history_length=1.0"), {"historyLength": 1, "id": "t"}),
        (Step(None, [], path="/tasks?status=3&pageSize=2"), {"status": "TASK_STATE_COMPLETED", "pageSize": 2}),
        (Step(rpc("ListTasks", {"status": 2, "pageSize": "2"}), []), {"status": "TASK_STATE_WORKING", "pageSize": 2}),
        (
            Step(rpc("SendMessage", {"message": {"role": 1}, "configuration": {"historyLength": "0"}}), []),
            {"message": {"role": "ROLE_USER"}, "configuration": {"historyLength": 0}},
        ),
        (
            Step(
                rpc("SendMessage", {"message": {"parts": [{"data": {"role": 1}}]}, "metadata": {"pageSize": "1"}}), []
            ),
            {"message": {"parts": [{"data": {"role": 1}}]}, "metadata": {"pageSize": "1"}},
        ),
        (
            Step({"message": {"content": []}, "configuration": {"blocking": None}}, [], path="/v1/message:send"),
            {"message": {"parts": []}, "configuration": {"returnImmediately": True}},
        ),
    ],
)
def test_a_request_has_one_normal_form(step, params):
    assert repr(decode_request(request_of(step)).params) == repr(params)  # which tells 1 from 1.0


def test_a_reply_has_one_normal_form_and_its_document_stays_as_sent():
    sent = {"tasks": [{"status": {"state": 3}, "history": [{"role": 2}]}, {"status": {"state": 99}}], "totalSize": "2"}
    event = decode_event(decode_request(request_of(Step(rpc("ListTasks", {}), []))), 200, Frame(0, result(sent)))
    known = {"status": {"state": "TASK_STATE_COMPLETED"}, "history": [{"role": "ROLE_AGENT"}]}
    assert event.body == {"tasks": [known, {"status": {"state": 99}}], "totalSize": 2}
    assert event.document["result"] == sent


@pytest.mark.parametrize(
    "length, rules",
    [("2", []), ("2e0", []), (None, []), ("1", ["task/history-length"]), (1.0, ["task/history-length"])],
)
def test_lint_accepts_and_applies_a_history_length_in_any_spelling(length, rules):
    reply = result(task("COMPLETED", history=[message("a"), message("b")]))
    assert [rule for rule, _ in alarms(Step(rpc("GetTask", {"id": "t1", "historyLength": length}), [reply]))] == rules


TRACE, SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


@pytest.mark.parametrize(
    "value, is_valid",
    [
        (f" 00-{TRACE}-{SPAN}-01\t", True),
        (f"cc-{TRACE}-{SPAN}-01", True),
        (f"cc-{TRACE}-{SPAN}-01-what-the-future-adds", True),
        (f"cc-{TRACE}-{SPAN}-01.more", False),
        (f"ff-{TRACE}-{SPAN}-01", False),
        (f"00-{TRACE}-{SPAN}-01-more", False),
        (f"00-{TRACE}-{SPAN}-011", False),
        (f"00-{TRACE}-{SPAN}-01, 00-{TRACE[::-1]}-{SPAN}-01", False),
        (f"00-{TRACE.upper()}-{SPAN}-01", False),
        (f"00-{'0' * 32}-{SPAN}-01", False),
        (f"00-{TRACE}-{'0' * 16}-01", False),
    ],
)
def test_a_traceparent_follows_the_w3c_rules(value, is_valid):
    expected = ("traceparent", TRACE, SPAN, None) if is_valid else None
    assert trace_context((("traceparent", value),), {}) == expected
    assert trace_context((), {"metadata": {"traceparent": value}}) == expected
