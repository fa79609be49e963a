"""The calls from which the cases are built."""

import base64
import json

from support.traffic import (
    SSE,
    Step,
    bearer,
    card,
    encode,
    fetch_card,
    frames,
    message,
    result,
    rpc,
    send,
    stream,
    task,
    update,
)

FAR, FAR_IN_CLEAR = "https://agent.example", "http://agent.example"
LEGACY = "/.well-known/agent.json"
HOOK = "http://127.0.0.1:7000/hook"
EXTENSION = "https://ext.example/receipts/v1"
SKILL = card()["skills"][0]
DONE = task("COMPLETED", "x")
IDS = {"taskId": "t1", "contextId": "c1"}
NEEDS_A_TOKEN = {
    "securitySchemes": {"b": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}},
    "securityRequirements": [{"schemes": {"b": {"list": []}}}],
}
OLD_CARD = card(supportedInterfaces=None, protocolVersion="0.3.0", preferredTransport="JSONRPC") | {"url": "ORIGIN/"}
OLD_MESSAGE = {"kind": "message", "messageId": "m1", "role": "user", "parts": [{"kind": "text", "text": "hi"}]}
OLD_TASK = {"kind": "task", "id": "t1", "contextId": "c1", "status": {"state": "completed"}}


def served(**changes):
    return fetch_card(card(**changes))


def old_card(**changes):
    return fetch_card({key: value for key, value in (OLD_CARD | changes).items() if value is not None}, headers={})


def interface(binding="JSONRPC", version="1.0", **more):
    return {"supportedInterfaces": [{"url": "ORIGIN/", "protocolBinding": binding, "protocolVersion": version, **more}]}


def can(**capabilities):
    return served(capabilities=capabilities)


def extension(**more):
    return can(extensions=[{"uri": EXTENSION, **more}])


def call(method, params, reply, **more):
    return Step(rpc(method, params), [reply if isinstance(reply, bytes) else result(reply)], **more)


def configured(reply, **configuration):
    return call("SendMessage", {"message": message("hi"), "configuration": configuration}, {"task": reply})


def started():
    return configured(task("WORKING"), returnImmediately=True)


def old_send(reply=OLD_TASK, **more):
    return call("message/send", {"message": OLD_MESSAGE}, reply, **{"headers": {}} | more)


def old_stream(final):
    last = {"kind": "status-update", **IDS, "status": {"state": "completed"}, "final": final}
    events = frames([OLD_TASK | {"status": {"state": "working"}}, last])
    return Step(rpc("message/stream", {"message": OLD_MESSAGE}), events, SSE, headers={})


def rest(reply, status=200):
    return Step(None, [encode(reply)], status=status, path="/tasks/t1")


def rest_error(code, reason="TASK_NOT_FOUND", domain="a2a-protocol.org"):
    info = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason, "domain": domain}
    return {"error": {"code": code, "message": "no", "details": [info]}}


def envelope(**members):
    return send(encode({"jsonrpc": "2.0", "id": 1, **members}))


def versioned(version, reply=DONE):
    return send(reply, headers={"A2A-Version": version})


def listing(params, *tasks, token=""):
    return call("ListTasks", params, {"tasks": tasks, "nextPageToken": token, "pageSize": 50, "totalSize": len(tasks)})


def stamped(timestamp):
    return send(DONE | {"status": {"state": "TASK_STATE_COMPLETED", "timestamp": timestamp}})


def hooked(url=HOOK, **config):
    return configured(DONE, taskPushNotificationConfig={"url": url, **config})


def pushed(body=None, answer=200, **headers):
    return Step(body or {"task": DONE}, [], status=answer, path=HOOK, headers=headers)


def config_call(verb, reply=None):
    config = {"taskId": "t1", "id": "p1"}
    params = {"Create": config | {"url": HOOK}, "Delete": config, "List": {"taskId": "t1"}}[verb]
    method = f"{verb}TaskPushNotificationConfig{'s' * (verb == 'List')}"
    return call(method, params, params if verb == "Create" else {"configs": reply} if verb == "List" else {})


def signed(alg, size, typ="JOSE"):
    parts = {"protected": json.dumps({"alg": alg, "kid": "k", "typ": typ}).encode(), "signature": b"x" * size}
    return served(
        signatures=[{key: base64.urlsafe_b64encode(value).decode().rstrip("=") for key, value in parts.items()}]
    )


def asking():
    return send(task("INPUT_REQUIRED", says="which?"))


def work(*events):
    return stream([{"task": task("WORKING")}, *events])


STORED = [{"taskId": "t1", "id": "p1", "url": HOOK}]
AUTHENTICATION = {"scheme": "Bearer", "credentials": "hook-secret-1234"}
FINISH = update("COMPLETED")
HISTORY = [message("a"), message("b")]
WITH_A_TOKEN = send(DONE, headers=bearer("token-123456"))
