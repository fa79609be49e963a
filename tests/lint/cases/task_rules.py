"""Cases for the `task` rules."""

from dataclasses import replace

from lint.cases.steps import (
    DONE,
    FINISH,
    HISTORY,
    IDS,
    OLD_TASK,
    asking,
    call,
    configured,
    listing,
    old_send,
    started,
    work,
)

from support.traffic import (
    chunk,
    error,
    lifecycle,
    message,
    poll,
    result,
    send,
    stream,
    task,
    update,
)

CASES = {
    "task/id-changed": ([call("GetTask", {"id": "t2"}, DONE)], '"t2"', [poll(DONE)]),
    "task/id-reused": ([send(DONE), send(DONE)], '"t1"', [send(DONE, said := message("hi")), send(DONE, said)]),
    "task/context-changed": (
        [send(DONE, message("hi", contextId="mine"))],
        '"mine"',
        [send(DONE, message("hi", contextId="c1"))],
    ),
    "task/context-lost": ([send(DONE), poll(DONE | {"contextId": ""})], '"c1"', [send(DONE | {"contextId": ""})]),
    "task/wrong-context": (
        [asking(), send(error(-32602), message("a", taskId="t1", contextId="c2"))],
        '"c2"',
        [asking(), send(DONE, message("a", taskId="t1"))],
    ),
    "task/changed-after-end": (
        [send(DONE), poll(task("COMPLETED", "y"))],
        '"text":"y"',
        [stream(lifecycle("a", "b")), poll(task("COMPLETED", "ab"))],
    ),
    "task/illegal-transition": (
        [work(update("SUBMITTED"), FINISH)],
        "working, and then submitted",
        [asking(), stream(lifecycle("a"), message("a", **IDS))],
    ),
    "task/message-after-end": (
        [send(DONE), send(error(-32004), message("a", **IDS))],
        "completed",
        [send(DONE), send(task("COMPLETED", id="t2"), message("a", contextId="c1"))],
    ),
    "task/left-behind": (
        [asking(), send(task("COMPLETED", id="t2"))],
        '"t1" needs input',
        [asking(), send(task("COMPLETED", id="t2")), send(DONE, message("a", **IDS))],
    ),
    "task/unfinished": ([started()], "last seen working", [started(), poll(DONE)]),
    "task/returned-early": (
        [send(task("WORKING"))],
        "working",
        [old_send(OLD_TASK | {"status": {"state": "working"}}), call("tasks/get", {"id": "t1"}, OLD_TASK, headers={})],
    ),
    "task/waited": (
        [replace(configured(DONE, returnImmediately=True), chunks=[3, result({"task": DONE})])],
        "after 3.00s",
        [configured(DONE, returnImmediately=True)],
    ),
    "task/no-artifact": (
        [work(update("WORKING", says="42"), FINISH)],
        "no artifact",
        [work(chunk("42"), update("COMPLETED", says="done"))],
    ),
    "task/no-question": ([send(task("AUTH_REQUIRED"))], "no message", [send(task("AUTH_REQUIRED", says="log in"))]),
    "task/history-length": (
        [configured(DONE | {"history": HISTORY}, historyLength=0)],
        "got 2 messages",
        [configured(DONE | {"history": HISTORY}, historyLength=2)],
    ),
    "task/list-order": (
        [listing({}, task("FAILED", second=1), task("FAILED", second=2))],
        "10:00:01Z",
        [listing({}, task("FAILED", second=2), task("FAILED", second=1))],
    ),
    "task/list-paging": (
        [listing({"pageSize": 1}, task("FAILED"), task("FAILED"))],
        "has 2 tasks",
        [listing({"pageSize": 1}, task("FAILED"), token="next")],
    ),
    "task/list-filter": (
        [listing({}, DONE)],
        "includeArtifacts",
        [listing({"includeArtifacts": True, "contextId": "c1"}, DONE)],
    ),
    "task/no-context": (
        [send(result({"message": message("hi", "AGENT", messageId="m7")}))],
        '"m7" has no contextId',
        [send(result({"message": message("hi", "AGENT", contextId="c1")}))],
    ),
    "task/message-id-reused": (
        [send(DONE, message(text, messageId="m7")) for text in "ab"],
        'messageId "m7"',
        [send(DONE, message("a", messageId="m7"))] * 2,
    ),
}
