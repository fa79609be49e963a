"""For each rule, traffic that breaks it, and like traffic that raises no alarm at all."""

import base64
import json
from dataclasses import replace

import pytest

from a2atap.lint.catalogue import RULES
from support.linting import HERE, UNREACHABLE, alarms, at, findings
from support.traffic import (
    CUT,
    JSON,
    SSE,
    Step,
    bearer,
    card,
    chunk,
    encode,
    error,
    fetch_card,
    frames,
    lifecycle,
    message,
    poll,
    result,
    rpc,
    send,
    status,
    stream,
    subscribe,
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
    return fetch_card({key: value for key, value in (OLD_CARD | changes).items() if value is not None})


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


def rest_error(code, reason="TASK_NOT_FOUND"):
    info = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason}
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


def signed(alg, size):
    parts = {"protected": json.dumps({"alg": alg, "kid": "k"}).encode(), "signature": b"x" * size}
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

# rule: (traffic that breaks it, words of its message, traffic that doesn't)
CASES = {
    "card/required": ([served(version=None)], "card.version is missing", [served()]),
    "card/empty-list": ([served(skills=[])], "card.skills is empty", [old_card(skills=[])]),
    "card/no-transport": (
        [old_card(preferredTransport=None)],
        '"0.3.0"',
        [old_card(preferredTransport=None, protocolVersion="0.2.5")],
    ),
    "card/mixed-layout": ([old_card(**interface())], "both", [old_card()]),
    "card/internal-scheme": (
        [served(securitySchemes={"b": {"scheme": {"$case": "mtlsSecurityScheme", "value": {}}}})],
        "$case",
        [served(**NEEDS_A_TOKEN)],
    ),
    "card/bad-url": ([served(url="/a2a")], '"/a2a"', [served(**interface("GRPC", url="localhost:50051"))]),
    "card/bind-address": ([served(url="http://[::]:8000/")], "[::]:8000", [served(url="http://[::1]:8000/")]),
    "card/loopback-url": ([at(FAR, served(url="http://localhost:8000/"))], FAR, [served(url="http://localhost:8000/")]),
    "card/plain-http": ([at(FAR, served(url=FAR_IN_CLEAR))], FAR_IN_CLEAR, [at(FAR, served())]),
    "card/unknown-binding": ([served(**interface("REST"))], '"REST"', [served(**interface("https://b.example/ws/v1"))]),
    "card/duplicate-id": ([served(skills=[SKILL, SKILL])], '"sell"', [served(skills=[SKILL, SKILL | {"id": "buy"}])]),
    "card/repeated-value": ([served(defaultInputModes=["a/b", "a/b"])], '"a/b" 2 times', [served()]),
    "card/undefined-scheme": ([served(**NEEDS_A_TOKEN | {"securitySchemes": None})], '"b"', [served(**NEEDS_A_TOKEN)]),
    "card/missing": ([fetch_card(b"no", status=404)], "HTTP 404", [fetch_card(b"no", status=503), served()]),
    "card/legacy-path": (
        [fetch_card(b"no", status=404), fetch_card(card(), LEGACY)],
        "only at",
        [served(), fetch_card(card(), LEGACY)],
    ),
    "card/no-caching": (
        [served()],
        "Cache-Control or ETag",
        [fetch_card(card(), reply_headers=JSON | {"Cache-Control": "max-age=9", "ETag": '"1"'})],
    ),
    "card/redirected-endpoint": (
        [send(b"", status=307, reply_headers={"Location": "/a2a/"})],
        '"/a2a/"',
        [fetch_card(b"", status=301, reply_headers={"Location": "/c"})],
    ),
    "card/undeclared-binding": ([served(), rest(DONE)], "speaks rest", [served(**interface("HTTP+JSON")), rest(DONE)]),
    "card/tenant": (
        [served(**interface(tenant="acme")), poll(DONE)],
        '"acme"',
        [served(**interface(tenant="acme")), call("GetTask", {"id": "t1", "tenant": "acme"}, DONE)],
    ),
    "card/capability-unmet": (
        [served(), replace(stream([]), chunks=[error(-32004)], reply_headers=JSON)],
        "declares streaming",
        [served(), replace(subscribe([]), chunks=[error(-32004)], reply_headers=JSON)],
    ),
    "card/capability-undeclared": (
        [can(), stream(lifecycle("a"))],
        "does not declare streaming",
        [served(), stream(lifecycle("a"))],
    ),
    "card/capability-ignored": ([served(), hooked()], "pushNotifications", [can(pushNotifications=True), hooked()]),
    "version/missing-header": (
        [send(error(-32009), headers={})],
        "means 0.3",
        [send(DONE, headers={}, path="/?A2A-Version=1.0"), fetch_card(card(), headers={})],
    ),
    "version/mismatch": (
        [old_send(headers={"A2A-Version": "1.0"})],
        "written in 0.3",
        [old_send(headers={"A2A-Version": "0.3"})],
    ),
    "version/undeclared": ([served(), old_send()], 'declares ["1.0"]', [old_card(protocolVersion="0.2.6"), old_send()]),
    "version/refused": ([send(error(-32009))], '"1.0"', [send(error(-32603))]),
    "version/declared-unserved": ([served(), send(error(-32601))], "MethodNotFound", [served(), send(DONE)]),
    "version/unsupported-served": (
        [served(), versioned("1.7")],
        '"1.7"',
        [served(**interface(version="1.7")), versioned("1.7")],
    ),
    "version/undeclared-served": ([old_card(), send(DONE)], 'only ["0.3"]', [served(), send(DONE)]),
    "version/malformed": ([served(**interface(version="v1"))], '"v1"', [old_card()]),
    "version/patch-number": ([versioned("1.0.0")], '"1.0.0"', [old_card(protocolVersion="0.3.0")]),
    "version/unstated": ([old_card(protocolVersion=None)], "no protocolVersion", [old_card()]),
    "version/old-layout": ([old_card(protocolVersion="1.0")], '"1.0"', [served()]),
    "version/obsolete": ([call("tasks/send", {"id": "t1"}, {"id": "t1"}, headers={})], '"tasks/send"', [old_send()]),
    "version/mixed-shapes": ([send(result(OLD_TASK))], "shape of 0.3", [old_send()]),
    "version/leftover-field": (
        [send(DONE | {"kind": "task"})],
        "result.task.kind",
        [send(DONE | {"metadata": {"kind": "task"}})],
    ),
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
        [send(result({"message": message("hi", "AGENT")}))],
    ),
    "shape/unknown-field": ([send(DONE | {"cost": 3})], "result.task.cost", [send(DONE)]),
    "stream/first-event": (
        [stream([update("WORKING"), FINISH])],
        "kind status",
        [stream([{"message": message("hi", "AGENT")}])],
    ),
    "stream/follow-up-opening": (
        [asking(), stream([chunk("a"), FINISH], message("a", **IDS))],
        "kind artifact",
        [asking(), stream([{"task": task("INPUT_REQUIRED")}, chunk("a"), FINISH], message("a", **IDS))],
    ),
    "stream/early-end": ([work(60, CUT)], "broke after 1m00s", [work(update("INPUT_REQUIRED"))]),
    "stream/foreign-event": ([work(update("WORKING", "t2"), FINISH)], '"t2"', [work(update("WORKING"), FINISH)]),
    "stream/late-event": (
        [work(FINISH, chunk("a"))],
        "After the state completed",
        [work(chunk("x"), FINISH, {"task": DONE})],
    ),
    "stream/stray-message": (
        [work({"message": message("psst", "AGENT")}, FINISH)],
        '"psst"',
        [work(update("WORKING", says="psst"), chunk("a"), FINISH)],
    ),
    "stream/left-open": ([work(FINISH, 9)], "9.00s", [work(9, FINISH)]),
    "stream/not-final": ([old_stream(final=False)], "final: false", [old_stream(final=True)]),
    "stream/stray-append": (
        [work(chunk("a"), chunk("b", "a2", append=True), FINISH)],
        '"a2"',
        [subscribe([{"task": task("WORKING", "a")}, chunk("b", append=True), FINISH])],
    ),
    "stream/content-type": (
        [stream(lifecycle("a"), reply_headers=JSON)],
        '"application/json"',
        [stream([error(-32603)], reply_headers=JSON)],
    ),
    "stream/unterminated-event": ([work(frames([FINISH])[0][:-1])], "event number 2", [work(FINISH, b": bye\n\n")]),
    "stream/buffered": (
        [work(update("WORKING", second=1), update("COMPLETED", second=9))],
        "span 8.00s",
        [work(update("WORKING", second=1), 8, update("COMPLETED", second=9))],
    ),
    "stream/long-line": ([work(chunk("x" * 70_000), FINISH)], "70,", [work(chunk("x" * 60_000), FINISH)]),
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
    "http/not-json": (
        [send(b"<html>")],
        '"<html>"',
        [Step(None, [], status=204, path="/tasks/t1/pushNotificationConfigs/p", verb="DELETE")],
    ),
    "http/not-kept": ([send(b"[" * 300 + b"]" * 300)], "200 deep", [send(DONE)]),
    "http/content-type": (
        [send(DONE, reply_headers={"Content-Type": "text/plain"})],
        '"text/plain"',
        [replace(rest(DONE), reply_headers={"Content-Type": "application/a2a+json; charset=utf-8"})],
    ),
    "http/error-page": ([send(b"<h1>Too large</h1>", status=413)], "HTTP 413", [rest(rest_error(404), 404)]),
    "http/unreachable": ([replace(send(b""), status=None, chunks=[UNREACHABLE])], HERE, [send(DONE)]),
    "http/cut": ([send(b"", status=None)], "with no reply", [work(FINISH, CUT)]),
    "push/credentials": (
        [hooked(authentication=AUTHENTICATION), pushed(Authorization="Bearer other-secret-99")],
        "other credentials",
        [hooked(authentication=AUTHENTICATION, token="tok-12345678"), pushed(Authorization="Bearer hook-secret-1234")],
    ),
    "push/token": (
        [hooked(token="tok-12345678"), pushed()],
        "has no X-A2A",
        [hooked(token="tok-12345678"), pushed(**{"X-A2A-Notification-Token": "tok-12345678"})],
    ),
    "push/shape": ([hooked(), pushed(OLD_TASK)], "not a StreamResponse", [hooked(), pushed(FINISH)]),
    "push/foreign-task": ([hooked(), pushed(update("COMPLETED", "t9"))], '"t9"', [hooked(), pushed(FINISH)]),
    "push/newer-shape": (
        [
            old_hook := call(
                "message/send",
                {"message": OLD_MESSAGE, "configuration": {"pushNotificationConfig": {"url": HOOK}}},
                OLD_TASK,
                headers={},
            ),
            pushed(),
        ],
        "registered in 0.3",
        [old_hook, pushed(OLD_TASK)],
    ),
    "push/unacknowledged": ([hooked(), pushed(answer=500)], "HTTP 500", [hooked(), pushed(answer=204)]),
    "push/after-delete": (
        [config_call("Create"), config_call("Delete"), config_call("List", STORED)],
        '"p1"',
        [config_call("Create"), config_call("Delete"), config_call("List", [])],
    ),
    "push/config-lost": (
        [config_call("Create"), config_call("List", [])],
        '"p1"',
        [config_call("Create"), config_call("List", STORED)],
    ),
    "push/plain-http": (
        [hooked("http://client.example/hook")],
        "client.example",
        [hooked("https://client.example/hook")],
    ),
    "push/private-address": ([at(FAR, hooked("https://169.254.0.7/"))], "169.254.0.7", [hooked()]),
    "security/no-provider": ([served()], "no provider", [served(provider={"organization": "Acme", "url": FAR})]),
    "security/unsigned": ([served()], "no signature", [signed("ES256", 64)]),
    "security/signature-malformed": ([signed("ES256", 71)], "71 bytes, and ES256 makes 64", [signed("RS256", 256)]),
    "security/signature-unchecked": ([signed("ES256", 64)], "no key", [served()]),
    "security/card-changed": (
        [served(), served(version="2")],
        '$.version was "1.0.0"',
        [served(), fetch_card(OLD_CARD, headers={})],
    ),
    "security/clear-text": (
        [at(FAR_IN_CLEAR, send(DONE, headers=bearer("token-123456")))],
        "Authorization",
        [send(DONE, headers=bearer("token-123456"))],
    ),
    "security/shared-credential": (
        [one := send(DONE, headers=bearer("token-123456")), at(FAR, one, "other")],
        '"peer"',
        [one, at(FAR, send(DONE, headers=bearer("token-654321")), "other")],
    ),
    "security/secret-in-message": (
        [send(DONE, "use token-123456", headers=bearer("token-123456"))],
        "redacted",
        [send(DONE, "a task-oriented sk-etch", headers=bearer("token-123456"))],
    ),
    "security/served-without-auth": ([served(**NEEDS_A_TOKEN), send(DONE)], '["b"]', [served(**NEEDS_A_TOKEN), one]),
    "security/open-extended-card": (
        [can(extendedAgentCard=True), extended := call("GetExtendedAgentCard", {}, card())],
        "no credentials",
        [can(extendedAgentCard=True), replace(extended, headers=bearer("token-123456"))],
    ),
    "security/other-credentials": (
        [one, replace(poll(DONE), headers=bearer("token-654321"))],
        "other credentials",
        [one, replace(poll(DONE), headers=bearer("token-123456"))],
    ),
    "security/no-challenge": (
        [send(b"", status=401)],
        "401",
        [send(b"", status=401, reply_headers={"WWW-Authenticate": "Bearer"})],
    ),
    "security/claimed-principal": (
        [send(DONE, message("hi", metadata={"adk_user_id": "u"}))],
        "adk_user_id",
        [send(DONE, message("hi", metadata={"browser": "u"}))],
    ),
    "extension/bad-uri": (
        [can(extensions=[{"uri": "receipts"}])],
        '"receipts"',
        [can(extensions=[{"uri": "urn:acme:receipts"}])],
    ),
    "extension/never-emitted": (
        [extension(), send(DONE)],
        EXTENSION,
        [extension(), send(DONE | {"metadata": {f"{EXTENSION}/total": 3}})],
    ),
    "extension/undeclared": (
        [served(), emitting := send(result({"message": message("a", "AGENT", extensions=[EXTENSION])}))],
        EXTENSION,
        [extension(), emitting],
    ),
    "extension/not-activated": ([extension(required=True), send(error(-32008))], EXTENSION, [extension(), send(DONE)]),
    "extension/not-enforced": (
        [extension(required=True), send(DONE)],
        EXTENSION,
        [extension(required=True), send(DONE, headers={"A2A-Version": "1.0", "A2A-Extensions": f"urn:a, {EXTENSION}"})],
    ),
}
# These need keys, manifests, a probe or a policy. Other test files check when they fire and when they do not.
ELSEWHERE = {
    "test_cards.py": """security/signature-invalid security/own-key security/unsigned-fields extension/params
        extension/no-manifest extension/bad-manifest""",
    "../probe/test_probe.py": "push/undelivered",
    "../policy/test_verdicts.py": "policy/allow policy/warn policy/escalate policy/deny",
}


def test_every_rule_has_its_cases(request):
    for file, rules in ELSEWHERE.items():
        assert [rule for rule in rules.split() if rule not in (request.path.parent / file).read_text()] == []
    assert sorted([*CASES, *" ".join(ELSEWHERE.values()).split()]) == sorted(RULES)


@pytest.mark.parametrize("rule", CASES)
def test_it_fires_with_the_actual_values(rule):
    steps, words, _ = CASES[rule]
    assert [each.rule for each in findings(*steps) if words in each.message and each.rule == rule], findings(*steps)


@pytest.mark.parametrize("rule", CASES)
def test_it_keeps_still_at_like_traffic_that_is_right(rule):
    steps = CASES[rule][2]
    assert rule not in [each.rule for each in findings(*steps)] and alarms(*steps) == []


@pytest.mark.parametrize(
    "steps, expected",
    [
        ([send(error(-32009), headers={})], [("version/missing-header", "error", "client", "A2A 1.0 §3.6.1")]),
        ([work()], [("stream/early-end", "error", "peer", "A2A 1.0 §3.1.2")]),
        ([send(DONE), poll(task("FAILED"))], [("task/changed-after-end", "error", "peer", "A2A 1.0 §3.1.1")]),
        ([send(error(-32602), message("hi", role="user"))], [("shape/enum", "error", "client", "A2A 1.0 §5.5")]),
        ([old_send({"task": DONE})], [("version/mixed-shapes", "error", "peer", "A2A 0.3 §6")]),
        (
            [
                old_send(
                    OLD_TASK | {"status": status("FAILED") | {"state": "failed", "timestamp": "2026-01-05T10:00:00"}}
                )
            ],
            [("shape/not-utc", "warning", "peer", "A2A 0.3 §6.2")],
        ),
        ([fetch_card(card(), LEGACY)], [("card/legacy-path", "warning", "client", "A2A 0.3 §5.3")]),
        (
            [served(defaultInputModes=None, default_input_modes=["a/b"])],
            [("shape/casing", "error", "peer", "A2A 1.0 §5.5")],
        ),
        (
            [call("GetTask", {"id": "t9"}, error(-32603, "Task t9 not found"))],
            [("rpc/wrong-error", "error", "peer", "A2A 1.0 §3.3.2")],
        ),
        (
            [asking(), send(task("COMPLETED", id="t2"), message("a", contextId="c1"))],
            [("task/left-behind", "warning", "client", "A2A 1.0 §3.4.3")],
        ),
    ],
)
def test_one_cause_gets_one_finding_with_its_side_and_its_versions_severity(steps, expected):
    assert [
        (each.rule, each.severity, each.side, each.spec) for each in findings(*steps) if each.severity != "note"
    ] == expected


def with_data(number):
    return DONE | {"artifacts": [{"artifactId": "a1", "parts": [{"data": {"n": number}}]}]}


def follow_up(*events):
    return stream([*events, FINISH], message("a", **IDS))


def with_bytes(*pieces):
    return DONE | {
        "artifacts": [{"artifactId": "a1", "parts": [{"raw": base64.b64encode(each).decode()} for each in pieces]}]
    }


def old_rest(reply):
    said = {"messageId": "m1", "role": "ROLE_USER", "content": [{"text": "hi"}]}
    return Step({"message": said}, [encode(reply)], path="/v1/message:send", headers={})


def in_session(step, cookie):
    return replace(step, headers=step.headers | {"Cookie": f"lb=node-12345678; session={cookie}"})


BY_COOKIE = served(securitySchemes={"s": {"apiKeySecurityScheme": {"location": "cookie", "name": "session"}}})
ANSWER, OLD_NEWS = message("a", **IDS), {"task": task("INPUT_REQUIRED")}
QUESTION = send(task("INPUT_REQUIRED"), message("a", contextId="c1"))
OPEN_AGENT = fetch_card(card("ORIGIN/b"), "/b/.well-known/agent-card.json")
GUARDED_AGENT = fetch_card(card("ORIGIN/a", **NEEDS_A_TOKEN), "/a/.well-known/agent-card.json")
WITH_A_COOKIE = bearer("token-123456") | {"Cookie": "lb=node-12345678"}
WRONG_TOKEN = {"Authorization": "Bearer hook-secret-1234", "X-A2A-Notification-Token": "tok-87654321"}


@pytest.mark.parametrize(
    "steps, rules",
    [
        ([stream(lifecycle("a")), poll(task("COMPLETED", "other"))], ["task/changed-after-end"]),
        ([send(task("COMPLETED")), poll(DONE)], ["task/changed-after-end"]),
        ([send(with_data(1)), poll(with_data(2))], ["task/changed-after-end"]),
        ([send(with_data(1)), poll(with_data(1.0))], []),
        ([asking(), follow_up(chunk("x")), poll(task("COMPLETED", "earlier", "x"))], []),
        ([asking(), follow_up(chunk("x", append=True))], ["stream/stray-append"]),
        (
            [asking(), send(result({"message": message("a", "AGENT", taskId="t9")}), message("a", **IDS))],
            ["task/id-changed"],
        ),
        ([started(), started(), poll(DONE)], ["task/id-reused"]),
        ([hooked(authentication=AUTHENTICATION), pushed(Authorization="Basic hook-secret-1234")], ["push/credentials"]),
        ([hooked(authentication=AUTHENTICATION, token="tok-12345678"), pushed(**WRONG_TOKEN)], ["push/token"]),
        ([call("GetTask", {"id": "t9"}, error(-32602, "Task not found"))], ["rpc/wrong-error"]),
        ([rest({"code": -32001, "message": "no"}, 404)], ["rpc/error-shape"]),
        ([stream([5, *lifecycle(*"x" * 100)])], ["stream/buffered"]),
        ([one, listing({}, task("COMPLETED"))], ["security/other-credentials"]),
        ([one, replace(poll(DONE), headers=WITH_A_COOKIE)], []),
        (
            [served(**NEEDS_A_TOKEN), send(DONE, headers=one.headers | {"Authorization": "Basic YTpi"})],
            ["security/served-without-auth"],
        ),
        ([OPEN_AGENT, GUARDED_AGENT, send(DONE, path="/b")], []),
        ([GUARDED_AGENT, OPEN_AGENT, send(DONE, path="/a")], ["security/served-without-auth"]),
        (
            [extension(), send(result({"message": message("a", "AGENT", extensions=[f"{EXTENSION}0"])}))],
            ["extension/undeclared"],
        ),
        ([listing({"status": "TASK_STATE_UNSPECIFIED"})], []),
        ([replace(send(DONE), chunks=frames([{"task": DONE}]), reply_headers=SSE)], ["http/not-json"]),
        ([call("a2atapProbeNoSuchMethod", {}, b"", status=204)], ["rpc/not-refused"]),
        ([hooked(), replace(pushed(), verb="PUT")], ["push/shape"]),
        ([hooked(), pushed(**{"Content-Type": "text/plain"})], ["http/content-type"]),
        ([hooked(), pushed(**{"Content-Type": "application/a2a+json"})], []),
        ([send(task("COMPLETED", "x", second=9)), poll(task("WORKING", second=1))], ["task/changed-after-end"]),
        ([send(with_bytes(b"ab")), poll(with_bytes(b"ac"))], ["task/changed-after-end"]),
        ([send(with_bytes(b"ab")), poll(with_bytes(b"a", b"b"))], []),
        ([asking(), stream([OLD_NEWS, chunk("x"), CUT], ANSWER)], ["stream/early-end"]),
        ([asking(), stream([OLD_NEWS, chunk("x"), update("INPUT_REQUIRED")], ANSWER)], []),
        ([stream([*lifecycle("a"), b": bye\n"])], []),
        ([asking(), send(DONE, ANSWER), send(DONE, ANSWER)], []),
        ([QUESTION, QUESTION], []),
        ([HOOKED := hooked(), replace(HOOKED, chunks=[result({"task": DONE | {"id": "t2"}})]), pushed()], []),
        ([old_rest({"task": DONE})], []),
        ([old_rest(DONE)], ["shape/one-of"]),
        ([old_rest({"code": -32001, "message": "no"})], ["rpc/error-as-result"]),
        ([rest({"error": {"code": 404, "message": "Task not found"}}, 404)], ["rpc/error-details", "http/error-page"]),
        ([BY_COOKIE, in_session(send(DONE), "ann-12345678"), in_session(poll(DONE), "ann-12345678")], []),
        (
            [BY_COOKIE, in_session(send(DONE), "ann-12345678"), in_session(poll(DONE), "bob-12345678")],
            ["security/other-credentials"],
        ),
        (
            [
                send(DONE, headers=one.headers | {"X-CSRF-Token": "abc-12345678"}),
                replace(poll(DONE), headers=one.headers),
            ],
            [],
        ),
        (
            [
                old_card(securitySchemes={"token": {"type": "http", "scheme": "bearer"}}, security=[{"token": []}]),
                old_send(),
            ],
            ["security/served-without-auth"],
        ),
    ],
)
def test_other_forms_of_a_fault_and_their_innocent_twins(steps, rules):
    assert [rule for rule, _ in alarms(*steps)] == rules


def test_a_finding_never_quotes_the_key_that_it_found():
    key = "sk-" + "A1b2" * 10
    found = findings(send(task("COMPLETED", says=f"your key is {key}")))
    assert {each.rule for each in found} == {"security/secret-in-message", "task/no-artifact"}
    assert key[:8] not in str(found)
