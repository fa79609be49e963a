"""Cases for the `stream` rules."""

from lint.cases.steps import DONE, FINISH, IDS, asking, old_stream, work

from support.traffic import (
    CUT,
    JSON,
    chunk,
    error,
    frames,
    lifecycle,
    message,
    stream,
    subscribe,
    task,
    update,
)

CASES = {
    "stream/first-event": (
        [stream([update("WORKING"), FINISH])],
        "kind status",
        [stream([{"message": message("hi", "AGENT", contextId="c1")}])],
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
        [work({"message": message("psst", "AGENT", contextId="c1")}, FINISH)],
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
}
