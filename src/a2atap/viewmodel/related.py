"""Finds a row by its id, and the rows that belong with it, such as a delegation's calls or a call's events."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain

from a2atap.query.rows import Row
from a2atap.query.sources import (
    CALLS,
    CAPTURED_SOURCES,
    DELEGATIONS,
    EVENTS,
    HTTP_CALLS,
    MODEL_CALLS,
    TASKS,
    TOOL_CALLS,
    TRANSITIONS,
)
from a2atap.store.read.recording import Recording
from a2atap.util.errors import BadInput
from a2atap.util.values import Json
from a2atap.viewmodel.peer_labels import PeerLabels

_BY_PREFIX = {"c": CALLS, "e": EVENTS, "d": DELEGATIONS, "m": MODEL_CALLS, "t": TOOL_CALLS, "h": HTTP_CALLS}
_SHORTEST_PREFIX = 4
_TASK_PREFIX = "task:"


def unique_id(row: Row) -> str:
    """Return an id for `find` that no row of another kind has. A task's is its own after `task:`."""
    return _TASK_PREFIX + row.handle if row.source is TASKS else row.handle


def find(recording: Recording, handle: str) -> list[Row]:
    """Find rows by an id such as c12, or else by a task id or its prefix. Two peers may use the same task id.

    A peer may well call a task t1, so for the id of a captured call, such a task is returned before the call.
    """
    if handle.startswith(_TASK_PREFIX) and (named := [*recording.rows(TASKS, id=handle.removeprefix(_TASK_PREFIX))]):
        return named
    source = _BY_PREFIX[handle[0]] if re.fullmatch(r"[cedmth][0-9]{1,18}", handle) else None
    found = list(recording.rows(source, id=handle)) if source else []
    if found and source not in CAPTURED_SOURCES:
        return found
    tasks = [*recording.rows(TASKS, id=handle), *found]
    if not tasks and len(handle) >= _SHORTEST_PREFIX:
        tasks = [task for task in recording.rows(TASKS) if task["id"].startswith(handle)]
    if not tasks:
        fix = "`a2atap show` and `a2atap query tasks` list the ids."
        if handle.isdecimal():
            fix = f"An id starts with a letter, as in c{handle} or d{handle}. For a run, write --run {handle}."
        raise BadInput(f"there is no call, event, delegation or task {handle} in {recording.name}.\n{fix}")
    return tasks


def grouped_by(rows: Iterable[Row], *fields: str) -> defaultdict[tuple[Json, ...], list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[field] for field in fields)].append(row)
    return groups


class RelatedRows:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording

    @cached_property
    def labels(self) -> PeerLabels:
        return PeerLabels.of(self.recording)

    def calls(self, row: Row) -> Iterator[Row]:
        """Return the calls of a delegation or a task. For any other row, return the one call in which it was seen."""
        if row.source in CAPTURED_SOURCES:
            return iter([row])
        if row.source is DELEGATIONS:
            return self.recording.of_delegations(CALLS, [row.number], since=row.columns["_call"])
        if row.source is TASKS:
            return self.recording.rows(CALLS, run=row["run"], peer=row["peer"], task_id=row["id"])
        return iter(self.recording.numbered(CALLS, [row.number if row.source is CALLS else row.columns["_call"]]))

    def events(self, call: Row) -> Iterator[Row]:
        return self.recording.events_of(call)

    def captured_calls(self, delegation: Row) -> list[Row]:
        """Return the model, tool and HTTP calls that a delegation caused, in time order."""
        caused = (self.recording.of_delegations(source, [delegation.number], since=0) for source in CAPTURED_SOURCES)
        return sorted(chain.from_iterable(caused), key=lambda row: row.began)

    def task(self, row: Row) -> Row | None:
        """Return the task of a delegation, if it has one. A task is returned as it is."""
        if row.source is TASKS:
            return row
        if not row["task_id"]:
            return None
        return next(self.recording.rows(TASKS, run=row["run"], peer=row["peer"], id=row["task_id"]), None)

    def transitions(self, task: Row) -> Iterator[Row]:
        return self.recording.rows(TRANSITIONS, run=task["run"], peer=task["peer"], task_id=task["id"])
