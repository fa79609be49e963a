"""Applies the parameters of GetTask and ListTasks as a server would, for replay, rewrites and mocks."""

import re
from collections.abc import Iterable

from a2atap.analysis.timeline import read_stamp
from a2atap.model.states import read_state
from a2atap.util.values import Json, Object, get_in, list_at, string_at

PAGE_SIZE = 50
_PAGE = "a2atap-page-"


def whole_number(params: Json, key: str) -> int | None:
    value = get_in(params, key)
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,18}", value):  # ProtoJSON allows a number in quotes
        return int(value)
    return int(value) if type(value) in (int, float) and value >= 0 else None


def as_asked(task: Object, params: Json) -> Object:
    """Returns the task with its history cut to the request's `historyLength`."""
    length = whole_number(params, "historyLength")
    if length is None:
        return task
    rest = {key: value for key, value in task.items() if key != "history"}
    return rest | {"history": list_at(task, "history")[-length:]} if length and "history" in task else rest


def is_wanted(task: Object, params: Json) -> bool:
    """Whether a task passes the filters of a ListTasks request."""
    since = read_stamp(string_at(params, "statusTimestampAfter"))
    updated = read_stamp(string_at(task, "status", "timestamp"))
    return (
        string_at(params, "contextId") in (None, task.get("contextId"))
        and read_state(get_in(params, "status")) in (None, read_state(get_in(task, "status", "state")))
        and (since is None or updated is None or updated >= since)
    )


def as_listed(task: Object, params: Json) -> Object:
    """Returns the task as ListTasks shows it, which is without artifacts unless the request asks for them."""
    left_out = () if get_in(params, "includeArtifacts") is True else ("artifacts",)
    return {key: value for key, value in as_asked(task, params).items() if key not in left_out}


def page_start(params: Json) -> int | None:
    """Returns the offset in the request's page token, or None if `listing` did not issue that token."""
    token = string_at(params, "pageToken") or f"{_PAGE}0"
    return int(found[1]) if (found := re.fullmatch(_PAGE + "([0-9]{1,18})", token)) else None


def listing(tasks: Iterable[Object], params: Json) -> Object:
    """Returns one page of a ListTasks result. `tasks` must be sorted newest first."""
    found = [task for task in tasks if is_wanted(task, params)]
    start, size = page_start(params) or 0, whole_number(params, "pageSize") or PAGE_SIZE
    return {
        "tasks": [as_listed(task, params) for task in found[start : start + size]],
        "nextPageToken": f"{_PAGE}{start + size}" if start + size < len(found) else "",
        "pageSize": size,
        "totalSize": len(found),
    }
