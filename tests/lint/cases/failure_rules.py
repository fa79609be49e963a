"""Cases for the rules that say why a call failed."""

import gzip
import json
from dataclasses import replace

from lint.cases.steps import DONE, FINISH, call, served, started, work

from support.linting import CLIENT_LEAVES, RUN_ENDS
from support.traffic import CUT, JSON, Step, error, message, poll, result, rpc, send, task

GOOD = [send(DONE)]
ANSWER = result({"task": DONE})
REQUEST = rpc("SendMessage", {"message": message("hi")})
NOT_FOUND = error(-32001, "Task not found")
CRASH = b"data: " + error(-32603, "KeyError: 'ream'") + b"\n\n"


def unanswered(*chunks, said="hi"):
    return replace(send(b"", said), status=None, chunks=list(chunks))


def with_headers(**headers):
    return send(DONE, headers={"A2A-Version": "1.0", **headers})


def encoded(body, label):
    return send(body, reply_headers=JSON | {"Content-Encoding": label})


def refused(request):
    return Step(request, [error(-32600)])


CASES = {
    "card/other-url": ([served(), send(b"", status=404, path="/a2a")], '9000/"', [served(), send(DONE, path="/a2a")]),
    "task/unknown-id": (
        [send(NOT_FOUND, message("hi", taskId="mine"))],
        'taskId "mine"',
        [send(DONE, message("hi", taskId="t1"))],
    ),
    "task/not-found": ([call("GetTask", {"id": "t9"}, NOT_FOUND)], '"t9"', [poll(DONE)]),
    "task/sent-again": (
        [unanswered(2, CLIENT_LEAVES), send(DONE)],
        'after 2.00s, and sent the message "hi" again',
        [unanswered(2, CLIENT_LEAVES), send(DONE, "other")],
    ),
    "task/stalled": ([work(3, CLIENT_LEAVES)], "silent for 3.00s", [work(3, CLIENT_LEAVES), poll(DONE)]),
    "task/failed": ([send(task("FAILED", says="No paper"))], '"No paper"', GOOD),
    "stream/silent": ([work(3, CLIENT_LEAVES), poll(DONE)], "silent for 3.00s", [work(FINISH, 3, CLIENT_LEAVES)]),
    "stream/error": ([work(CRASH)], "KeyError: 'ream'", [replace(work(), chunks=[CRASH])]),
    "rpc/call-failed": ([send(error(-32603, "Out of paper"))], '"Out of paper"', GOOD),
    "rpc/extra-member": ([refused(REQUEST | {"sessionId": "s"})], '"sessionId"', GOOD),
    "rpc/batch": ([refused([REQUEST, REQUEST])], "2 calls", GOOD),
    "rpc/wrong-binding": (
        [send(b"{}", status=422, path="/message:send")],
        '"/message:send"',
        [send(DONE, path="/message:send")],
    ),
    "http/double-encoded": ([refused(json.dumps(REQUEST))], "encoded twice", GOOD),
    "http/content-encoding": ([encoded(ANSWER, "gzip")], '"gzip"', [encoded(gzip.compress(ANSWER), "gzip")]),
    "http/unknown-encoding": ([encoded(ANSWER, "utf-8")], '"utf-8"', [encoded(ANSWER, "identity")]),
    "http/gave-up": ([unanswered(2, CLIENT_LEAVES)], "after 2.00s", [work(FINISH, CLIENT_LEAVES)]),
    "http/rate-limited": ([send(b"", status=429, reply_headers={"Retry-After": "30"})], '"30"', GOOD),
    "http/broke-off": ([work(FINISH, CUT)], "the state completed", [work(FINISH)]),
    "http/unanswered": ([unanswered(4, RUN_ENDS)], "silent for 4.00s", [started(), poll(DONE)]),
    "security/denied": ([send(b"Expired", status=403)], '"Expired"', GOOD),
    "tap/replay-miss": ([send(error(-32603, "a2atap replay: no such call"))], "no such call", GOOD),
    "tap/upgrade-removed": (
        [with_headers(Connection="Upgrade", Upgrade="h2c")],
        "Upgrade: h2c",
        [with_headers(Connection="keep-alive")],
    ),
    "tap/expect-answered": ([with_headers(Expect="100-continue")], "100-continue", GOOD),
    "tap/header-removed": ([with_headers(Connection="Via", Via="a")], '"via"', [with_headers(Connection="close")]),
}
