"""Cases for the `push` rules."""

from lint.cases.steps import (
    AUTHENTICATION,
    FAR,
    FINISH,
    HOOK,
    OLD_MESSAGE,
    OLD_TASK,
    STORED,
    call,
    config_call,
    hooked,
    pushed,
)

from support.linting import at
from support.traffic import (
    update,
)

CASES = {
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
}
