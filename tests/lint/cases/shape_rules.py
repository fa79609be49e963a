"""Cases for the `shape` rules."""

from lint.cases.steps import DONE, FAR, OLD_TASK, call, listing, old_send, stamped

from support.traffic import (
    message,
    result,
    send,
    task,
)

CASES = {
    "shape/required": (
        [send(DONE, message("hi", messageId=""))],
        "params.message.messageId is empty",
        [send(DONE, message(""))],
    ),
    "shape/empty-list": (
        [send(DONE | {"artifacts": [{"artifactId": "a", "parts": []}]})],
        "parts is empty",
        [listing({})],
    ),
    "shape/casing": (
        [send(DONE | {"context_id": "c1"})],
        "must be written contextId",
        [send(DONE | {"metadata": {"user_count": 1}})],
    ),
    "shape/type": (
        [send(DONE | {"id": 7})],
        "is 7, and must be a string",
        [call("GetTask", {"id": "t1", "historyLength": "3"}, DONE)],
    ),
    "shape/enum": ([send(task("CANCELLED"))], "Write TASK_STATE_CANCELED", [send(task("CANCELED"))]),
    "shape/one-of": (
        [send(DONE, message("", parts=[{"text": "a", "url": FAR}]))],
        "has text and url",
        [send(DONE, message("", parts=[{"data": None}]))],
    ),
    "shape/timestamp": ([stamped("2026-01-05 10:00")], "no ISO 8601", [stamped("2026-01-05T10:00:00.123456789Z")]),
    "shape/not-utc": (
        [stamped("2026-01-05T10:00:00+00:00")],
        "+00:00",
        [old_send(OLD_TASK | {"status": {"state": "failed", "timestamp": "2026-01-05T10:00:00+00:00"}})],
    ),
    "shape/wrong-role": (
        [send(result({"message": message("hi")}))],
        "user's role",
        [send(result({"message": message("hi", "AGENT", contextId="c1")}))],
    ),
    "shape/unknown-field": ([send(DONE | {"cost": 3})], "result.task.cost", [send(DONE)]),
    "shape/range": ([listing({"pageSize": 101})], "pageSize is 101", [listing({"pageSize": 100})]),
}
