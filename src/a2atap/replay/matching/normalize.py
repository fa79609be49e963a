"""Normalises a request for matching, by removing what changes from one run to the next."""

import copy
import json
import re
from collections.abc import Container, Iterable, Mapping
from functools import lru_cache

from a2atap.analysis.task_queries import whole_number
from a2atap.analysis.timeline import read_stamp
from a2atap.protocol import operations as op
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.decode.upgrade import reshape
from a2atap.protocol.jsonpath.path import JsonPath
from a2atap.redaction.rules import is_credential_name
from a2atap.replay.matching.masks import Masks
from a2atap.util.values import Json, Object, get_in, list_at, object_at, string_at

_TRACE_CONTEXT = re.compile(r"(.*[._/-])?(traceparent|tracestate)|a2a\.trace([._].*)?", re.IGNORECASE)
# Matches only an id that is clearly generated. A client may also use a word, such as a customer's name.
_OPAQUE_ID = re.compile(r"(?=.*[0-9a-f]{8})(?=.*[0-9])\S{16,}", re.IGNORECASE)
_CREDENTIAL = re.compile(r"(\w+ )?\[redacted\]")
_WEBHOOK = ("id", "url", "token", "authentication")
_FREE_FORM = ("data", "metadata")
_TASK_ID_FIELDS = ("id", "taskId", "referenceTaskIds")


def canonical(value: Json) -> str:
    return json.dumps(value, sort_keys=True)


class RequestNormalizer:
    """Normalises requests, leaving out the JSONPaths in `ignore` and what `masks` match, as well as the usual ids."""

    def __init__(self, ignore: Iterable[str] = (), masks: Iterable[str] = ()) -> None:
        self.masks = Masks(masks)
        self._ignored = [JsonPath(path if path.startswith("$") else f"$.{path}") for path in ignore]

    @property
    def has_ignore_rules(self) -> bool:
        return bool(self._ignored)

    def of(
        self, request: A2ARequest, recorded_ids: Mapping[str, str] = {}, recorded_contexts: Mapping[str, str] = {}
    ) -> tuple[Json, str | None]:
        """Returns the request's normalised content and its context id. The content is not yet `masked`.

        `recorded_ids` maps live task and webhook ids to recorded ones, and `recorded_contexts` does so for contexts.
        """
        params = self.without_ignored(request.params)
        if not isinstance(params, dict):
            return normalize(params), None
        params, context, own_ids = dict(params), None, {}
        if request.method in op.SENDS:
            context = string_at(params, "message", "contextId")
            own_ids = {string_at(request.params, "message", key): f"<{key}>" for key in ("messageId", "contextId")}
            params |= _send(params, request.dialect, recorded_ids)
        else:
            params |= {key: recorded_ids.get(old, old) for key in ("id", "taskId") if (old := string_at(params, key))}
            if request.method == op.CREATE_PUSH_CONFIG:
                params = reshape(params, drop=_WEBHOOK)
            params |= _query(params, recorded_contexts, self.masks)
        return normalize(params, {key: name for key, name in own_ids.items() if key}), context

    def masked(self, content: Json, task_ids: Container[str] = (), key: str = "", *, is_free: bool = False) -> Json:
        """Returns `content` with the masks applied to its strings, and to the keys in data and metadata.

        A field that names one of `task_ids` is kept, so that tasks are still told apart. So is the base64 of a file.
        """
        if not self.masks:
            return content
        if isinstance(content, str):
            is_kept = not is_free and (key == "raw" or (key in _TASK_ID_FIELDS and content in task_ids))
            return content if is_kept else self.masks.apply(content)
        if isinstance(content, list):
            return [self.masked(member, task_ids, key, is_free=is_free) for member in content]
        if not isinstance(content, dict):
            return content
        members: Object = {}
        for name, member in content.items():
            label = self.masks.apply(name) if is_free else name
            label = self.masks.numbered(label, len(members)) if label in members else label
            members[label] = self.masked(member, task_ids, name, is_free=is_free or name in _FREE_FORM)
        return members

    def without_ignored(self, value: Json) -> Json:
        value = copy.deepcopy(value) if self._ignored else value
        for path in self._ignored:
            value = path.delete(value)
        return value


def without_delivery(content: Json) -> Json:
    """Returns a send's content without `returnImmediately`, which says how to deliver the result."""
    if get_in(content, "configuration", "returnImmediately") is None:
        return content
    rest = reshape(content["configuration"], drop=("returnImmediately",))
    return reshape(content, drop=("configuration",)) | ({"configuration": rest} if rest else {})


def _send(params: Object, dialect: op.Dialect, recorded_ids: Mapping[str, str]) -> Object:
    changed: Object = {}
    if message := object_at(params, "message"):
        named_by_client = ("taskId",) if dialect.version == "0.1" else ()
        changed["message"] = message = reshape(message, drop=("messageId", "contextId", *named_by_client))
        if task_id := string_at(message, "taskId"):
            message["taskId"] = recorded_ids.get(task_id, task_id)
        if references := list_at(message, "referenceTaskIds"):
            message["referenceTaskIds"] = [recorded_ids.get(str(each), each) for each in references]
    if get_in(params, "configuration", "taskPushNotificationConfig"):
        changed["configuration"] = params["configuration"] | {"taskPushNotificationConfig": "a webhook"}
    return changed


def _query(params: Object, recorded_contexts: Mapping[str, str], masks: Masks) -> Object:
    """Returns one standard form of each poll or listing parameter that can be written in several ways."""
    since = string_at(params, "statusTimestampAfter")
    read = {
        "contextId": recorded_contexts.get(string_at(params, "contextId") or ""),
        "statusTimestampAfter": read_stamp(since) if since and masks.apply(since) == since else None,
        "historyLength": whole_number(params, "historyLength"),
        "pageSize": whole_number(params, "pageSize"),
    }
    return {key: value for key, value in read.items() if value is not None}


def normalize(value: Json, ids: Mapping[str, str] = {}, *, within: str | None = None) -> Json:
    """Returns `value` without default and volatile fields, so that values which mean the same are equal.

    Each generated id in `ids` is replaced by its name in every string. `within` is the enclosing free-form field.
    """
    if isinstance(value, str):
        for id_, name in ids.items():
            if id_ in value and _OPAQUE_ID.fullmatch(id_):
                value = value.replace(id_, name)
        return value
    if isinstance(value, list):
        return [normalize(member, ids, within=within) for member in value]
    if not isinstance(value, dict):
        return int(value) if isinstance(value, float) and value.is_integer() else value
    kept = {}
    for key, member in value.items():
        if within != "data" and is_volatile(key, member):
            continue
        simple = normalize(member, ids, within=within or (key if key in _FREE_FORM else None))
        # In the protocol's own fields, ProtoJSON makes no difference between a default and nothing.
        is_default = simple is None or simple is False or simple in ("", [], {})
        is_emptied = within == "metadata" and simple == {}
        if not (is_emptied or (is_default and within is None and key != "data")):
            kept[key] = simple
    return kept


def is_volatile(key: str, value: Json) -> bool:
    """Whether a field is a credential or trace context, which one run may send and the next not."""
    if key == "baggage":
        return isinstance(value, str) and "=" in value
    if (verdict := _by_name(key)) is not None:
        return verdict
    return _is_all_redacted(value)


@lru_cache(maxsize=4096)
def _by_name(key: str) -> bool | None:
    """Whether a field of this name is volatile, or None for a credential's name, where the value decides."""
    if _TRACE_CONTEXT.fullmatch(key):
        return True
    return None if is_credential_name(key.lower()) else False


def _is_all_redacted(value: Json) -> bool:
    if isinstance(value, dict | list):
        return bool(value) and all(map(_is_all_redacted, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and _CREDENTIAL.fullmatch(value) is not None
