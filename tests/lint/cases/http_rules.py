"""Cases for the `http` rules."""

from dataclasses import replace

from lint.cases.steps import DONE, FINISH, rest, rest_error, work

from support.linting import HERE, UNREACHABLE
from support.traffic import (
    CUT,
    Step,
    send,
)

CASES = {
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
}
