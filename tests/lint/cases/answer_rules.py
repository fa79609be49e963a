"""Cases for the rules about lost answers, and about peers that contradict themselves."""

from dataclasses import replace

from lint.cases.steps import (
    DONE,
    FINISH,
    HOOK,
    IDS,
    OLD_MESSAGE,
    OLD_TASK,
    asking,
    call,
    pushed,
    started,
    work,
)

from support.traffic import SSE, Step, bearer, chunk, error, frames, message, poll, rpc, send, task, update


def holding(*artifacts, state="COMPLETED"):
    """A task whose artifacts have these ids and texts."""
    return task(state, artifacts=[{"artifactId": key, "parts": [{"text": text}]} for key, text in artifacts])


def appended(first, *others):
    return [chunk(first), *(chunk(text, append=True) for text in others)]


def saying(*texts):
    return [update("WORKING", says=text) for text in texts]


def answered(question, answer="blue"):
    return send(task("INPUT_REQUIRED", says=question), message(answer, **IDS))


def not_found(method="GetTask", **params):
    return call(method, params or {"id": "t1"}, error(-32001, "Task not found"))


def old_update(state, final):
    return {"kind": "status-update", **IDS, "status": {"state": state}, "final": final}


def old_work(*events):
    opening = OLD_TASK | {"status": {"state": "submitted"}}
    return Step(rpc("message/stream", {"message": OLD_MESSAGE}), frames([opening, *events]), SSE, headers={})


OLD_HOOK = call(
    "message/send",
    {"message": OLD_MESSAGE, "configuration": {"pushNotificationConfig": {"url": HOOK}}},
    OLD_TASK,
    headers={},
)
WORDS = ("Five ", "hundred ", "sheets")
SAID = message("hi")

CASES = {
    "task/duplicate-artifact": (
        [send(holding(("sheet", "Blue"), ("sheet", "paper")))],
        '2 artifacts with the same artifactId, "sheet"',
        [send(holding(("sheet", "Blue"), ("other", "paper")))],
    ),
    "task/artifact-lost": (
        [work(chunk("500"), FINISH), poll(task("COMPLETED"))],
        'lacks the artifact "a1" of "t1", which was sent earlier: "500"',
        [work(*appended("5", "00"), FINISH, {"task": task("COMPLETED", "500")}), poll(task("COMPLETED", "500"))],
    ),
    "task/answer-twice": (
        [work(*appended(*WORDS), update("COMPLETED", says="Five hundred sheets"))],
        '"Five hundred sheets" came twice',
        [work(*appended(*WORDS), update("COMPLETED", says="Done"))],
    ),
    "task/empty-answer": ([send(task("COMPLETED"))], "no artifact", [send(DONE)]),
    "task/empty-question": ([send(task("INPUT_REQUIRED"))], "no status message", [asking()]),
    "task/repeated-question": (
        [asking(), answered("which?")],
        '"which?", was asked again',
        [asking(), poll(task("INPUT_REQUIRED", says="which?")), answered("how many?")],
    ),
    "task/vanished": ([started(), not_found()], "reported it as working", [not_found(), started(), poll(DONE)]),
    "task/purged": (
        [send(DONE), replace(poll(DONE), chunks=[3600, *poll(DONE).chunks]), not_found()],
        "may have been purged",
        [send(DONE), poll(DONE)],
    ),
    "task/other-caller": (
        [asking(), replace(not_found(), headers=bearer("token-123456"))],
        "other credentials",
        [not_found(id="t2"), asking()],
    ),
    "task/stale-state": (
        [asking(), poll(task("WORKING"))],
        "was input-required, and shows the earlier, stale state working",
        [send(task("AUTH_REQUIRED", says="log in")), poll(task("WORKING")), poll(DONE)],
    ),
    "task/repeated-history": (
        [send(DONE | {"history": [SAID, SAID]})],
        SAID["messageId"],
        [send(DONE | {"history": [SAID, message("hi")]})],
    ),
    "stream/overwritten-text": (
        [work(*map(chunk, WORDS), FINISH)],
        '"a1", and so erased "Five hundred ". The client is left with "sheets"',
        [work(*map(chunk, WORDS), chunk("Five hundred sheets"), FINISH)],
    ),
    "stream/doubled-text": (
        [work(*appended("Five", "Five hundred"), FINISH)],
        '"FiveFive hundred"',
        [work(*appended("Over", " the", " there", "ha", "ha"), FINISH)],
    ),
    "stream/scattered-chunks": (
        [work(*(chunk(text, f"a{index}") for index, text in enumerate(WORDS)), FINISH)],
        "3 artifacts",
        [work(*(chunk(f"Report number {index}.", f"a{index}") for index in range(5)), FINISH)],
    ),
    "stream/tokens-in-status": (
        [work(*saying(*WORDS), chunk("500"), FINISH)],
        '3 status messages, and not as chunks of an artifact: ["Five ","hundred ","sheets"]',
        [work(*saying("Searching", "Reading page 1", "Reading page 2", "Writing"), chunk("500"), FINISH)],
    ),
    "stream/early-final": (
        [old_work(old_update("working", True))],
        "working has final: true",
        [old_work(old_update("working", False), old_update("input-required", True))],
    ),
    "push/bare-update": (
        [OLD_HOOK, pushed(old_update("completed", True))],
        "bare status-update",
        [OLD_HOOK, pushed(OLD_TASK)],
    ),
}
