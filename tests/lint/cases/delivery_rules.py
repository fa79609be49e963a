"""Cases for the rules about how updates are delivered, and about the options and parameters of a call."""

from dataclasses import replace

from lint.cases.steps import DONE, FINISH, HOOK, IDS, call, config_call, configured, hooked, rest, started

from support.traffic import chunk, error, message, result, send, subscribe, task, update


def watching(*events):
    return subscribe([{"task": task("WORKING")}, *events])


def answering(media_type, *modes):
    reply = DONE | {"artifacts": [{"artifactId": "a1", "parts": [{"text": "x", "mediaType": media_type}]}]}
    return configured(reply, acceptedOutputModes=modes)


def with_token(task_id, token):
    config = {"taskId": task_id, "url": HOOK, "token": token}
    return call("CreateTaskPushNotificationConfig", config, config | {"id": "p1"})


def querying(query):
    return replace(rest(DONE), path=f"/tasks/t1?{query}")


DELETED = [config_call("Create"), config_call("Delete")]
NEEDS_AUTHORIZATION = send(task("AUTH_REQUIRED", says="Sign in first."))

CASES = {
    "stream/out-of-order": (
        [started(), watching(update("WORKING", second=5), update("WORKING", second=3), chunk("x"), FINISH)],
        ":03",
        [started(), watching(update("WORKING", second=3), update("WORKING", second=3), chunk("x"), FINISH)],
    ),
    "task/unaccepted-mode": (
        [answering("image/png", "text/plain")],
        '"image/png"',
        [answering("text/csv; charset=utf-8", "text/*")],
    ),
    "task/empty-history": (
        [configured(DONE | {"history": []}, historyLength=0)],
        '"history": []',
        [configured(DONE, historyLength=0)],
    ),
    "task/auth-reply-refused": (
        [NEEDS_AUTHORIZATION, send(error(-32004, "Not now"), message("No.", messageId="m2", **IDS))],
        '"Not now"',
        [NEEDS_AUTHORIZATION, send(DONE, message("No.", messageId="m2", **IDS))],
    ),
    "push/inline-task-id": ([hooked(taskId="t1")], '"t1"', [hooked()]),
    "push/shared-token": (
        [with_token("t1", "tok-12345678"), with_token("t2", "tok-12345678")],
        '"t1" and "t2"',
        [with_token("t1", "tok-12345678"), with_token("t2", "tok-87654321")],
    ),
    "push/second-delete": (
        [*DELETED, replace(config_call("Delete"), chunks=[error(-32603)])],
        "InternalError",
        [*DELETED, config_call("Delete")],
    ),
    "http/not-utf8": (
        [send(result({"task": task("COMPLETED", "cafe")}).replace(b"cafe", "café".encode("latin-1")))],
        "0xE9",
        [send(result({"task": task("COMPLETED", "cafe")}).replace(b"cafe", "café".encode()))],
    ),
    "rpc/unknown-field-refused": (
        [send(error(-32602, 'Message has no field named "priority"'), message("hi", priority=1))],
        "params.message.priority",
        [send(error(-32603, "The priority queue is full"), message("hi", priority=1))],
    ),
    "http/bad-query": ([querying("history_length=1")], "historyLength", [querying("historyLength=1&key_id=a|b")]),
}
