"""Cases for the `rpc` rules."""

from dataclasses import replace

from lint.cases.steps import DONE, call, config_call, envelope, old_send, rest, rest_error

from support.traffic import (
    Step,
    encode,
    error,
    poll,
    result,
    rpc,
    send,
    subscribe,
    task,
)

CASES = {
    "rpc/wrong-error": (
        [send(DONE), call("CancelTask", {"id": "t1"}, error(-32603))],
        "calls for TaskNotCancelable",
        [send(DONE), call("CancelTask", {"id": "t1"}, error(-32002))],
    ),
    "rpc/not-refused": (
        [send(DONE), subscribe([{"task": DONE}])],
        "the task is completed",
        [send(task("CANCELED")), poll(task("CANCELED"), "CancelTask")],
    ),
    "rpc/lax-validation": (
        [call("GetTask", {}, error(-32603))],
        "params.id is missing",
        [call("GetTask", {"id": "t1"}, error(-32603))],
    ),
    "rpc/unknown-method": ([call("GetTsak", {}, error(-32601))], "Did you mean GetTask?", [call("acme/Quote", {}, {})]),
    "rpc/envelope": (
        [envelope(result={"task": DONE}, error={"code": 1, "message": "x"})],
        "both",
        [envelope(result={"task": DONE})],
    ),
    "rpc/no-id": (
        [replace(send(b""), request=rpc("GetTask", {"id": "t1"}, None))],
        "no id",
        [Step(rpc("GetTask", {"id": "t1"}, 0), [result(DONE, 0)])],
    ),
    "rpc/id-mismatch": (
        [send(result({"task": DONE}, "1"))],
        'id 1, and its reply "1"',
        [envelope(id=None, error={"code": -32600, "message": "x"})],
    ),
    "rpc/empty-reply": (
        [replace(config_call("Delete"), chunks=[b'{"jsonrpc":"2.0","id":1}'])],
        "neither",
        [replace(config_call("Delete"), chunks=[result(None)])],
    ),
    "rpc/error-shape": ([envelope(error="boom")], '"boom"', [send(error(-32603))]),
    "rpc/reserved-code": ([send(error(-32500))], "-32500", [send(error(-32050)), send(error(1001))]),
    "rpc/error-details": (
        [envelope(error={"code": -32603, "message": "x", "data": [{"a": 1}]})],
        '{"a":1}',
        [old_send(encode({"jsonrpc": "2.0", "id": 1, "error": {"code": -32603, "message": "x", "data": {"a": 1}}}))],
    ),
    "rpc/error-status": (
        [rest(rest_error(500), 500)],
        "maps to 404",
        [rest(rest_error(409, "TASK_NOT_CANCELABLE"), 409)],
    ),
    "rpc/error-as-result": (
        [send(result({"error": "boom"}))],
        '"boom"',
        [send(DONE | {"metadata": {"error": "boom"}})],
    ),
    "rpc/failure-as-success": (
        [send(task("COMPLETED", "KeyError: 'a'"))],
        "KeyError",
        [send(task("FAILED", says="KeyError: 'a'"))],
    ),
    "rpc/error-info": (
        [rest(rest_error(404, "TaskNotFoundError"), 404)],
        "calls for TASK_NOT_FOUND",
        [rest(rest_error(409, "TASK_NOT_CANCELABLE"), 409)],
    ),
    "rpc/error-info-conflict": (
        [envelope(error={"code": -32002, "message": "no", "data": rest_error(404)["error"]["details"]})],
        "calls for TASK_NOT_CANCELABLE",
        [rest(rest_error(409, "TASK_NOT_CANCELABLE"), 409)],
    ),
}
