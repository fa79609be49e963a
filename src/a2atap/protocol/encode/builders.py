"""Builds bodies in the normal form, for the replies that the tap makes up."""

import time
import uuid
from collections.abc import Iterator

from a2atap.model.states import proto_name
from a2atap.util.text import iso_time
from a2atap.util.values import Json, Object, list_at, string_at


def _ids(task: Object) -> Object:
    return {"taskId": task.get("id"), "contextId": task.get("contextId", "")}


def agent_message(parts: list[Json], task: Object) -> Object:
    return {"messageId": str(uuid.uuid4()), **_ids(task), "role": "ROLE_AGENT", "parts": parts}


def in_state(task: Object, state: str, says: str | None = None) -> Object:
    message = {"message": agent_message([{"text": says}], task)} if says else {}
    return task | {"status": {"state": proto_name(state), **message, "timestamp": iso_time(time.time())[:23] + "Z"}}


def status_update(task: Object) -> Object:
    return {"statusUpdate": {**_ids(task), "status": task.get("status", {})}}


def artifact_update(task: Object, artifact: Object, *, append: bool = False) -> Object:
    return {"artifactUpdate": {**_ids(task), "artifact": artifact, **({"append": True} if append else {})}}


def updates_between(old: Object, new: Object) -> Iterator[Object]:
    """The events that turn one snapshot of a task into another."""
    old_parts = {
        string_at(artifact, "artifactId"): list_at(artifact, "parts") for artifact in list_at(old, "artifacts")
    }
    for artifact in list_at(new, "artifacts"):
        before, parts = old_parts.get(string_at(artifact, "artifactId")), list_at(artifact, "parts")
        if before and before != parts and parts[: len(before)] == before:
            yield artifact_update(new, artifact | {"parts": parts[len(before) :]}, append=True)
        elif before != parts:
            yield artifact_update(new, artifact)
    if new.get("status") != old.get("status"):
        yield status_update(new)
