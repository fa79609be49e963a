"""Brings bodies of earlier versions to the 1.0 shape, which is a2atap's normal form.

What is not understood is kept as it is: an inspector must show unknown fields, and shapes that are plain wrong.
Scalars are passed along, never copied; redaction relies on that to find a selected value again on the wire.
"""

import re
from collections.abc import Callable

from a2atap.model.states import UNSPECIFIED, proto_name, read_state
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import upgrade_card
from a2atap.protocol.decode.casing import camel_cased
from a2atap.protocol.decode.protojson import normalize, state_name
from a2atap.util.values import Json, Object, get_in, list_at, string_at

EVENT_KEYS = ("task", "message", "statusUpdate", "artifactUpdate")

EVENT_KINDS = dict(zip(("task", "message", "status-update", "artifact-update"), EVENT_KEYS, strict=True))
_ROLES = {"user": "ROLE_USER", "agent": "ROLE_AGENT"}
_FILE_FIELDS = {
    "bytes": "raw",
    "fileWithBytes": "raw",
    "uri": "url",
    "fileWithUri": "url",
    "name": "filename",
    "mimeType": "mediaType",
}
_RESOURCE_NAME = re.compile(r"tasks/([^/]+)(?:/pushNotificationConfigs(?:/(.*))?)?")


def reshape(value: Json, rename: dict[str, str] | None = None, drop: tuple[str, ...] = ()) -> Object:
    """Returns a shallow copy of an object, with some keys renamed and others dropped."""
    names = rename or {}
    return {names.get(key, key): member for key, member in value.items() if key not in drop}


def convert(holder: Object, **converters: Callable[[Json], Json]) -> Object:
    """Converts the named members in place, where they are objects or lists of objects."""
    for key, converter in converters.items():
        member = holder.get(key)
        if isinstance(member, dict):
            holder[key] = converter(member)
        elif isinstance(member, list):
            holder[key] = [converter(item) if isinstance(item, dict) else item for item in member]
    return holder


class Upgrade:
    """Converts the params and results of one dialect to the normal form."""

    def __init__(self, dialect: op.Dialect) -> None:
        self._dialect = dialect

    def params(self, method: str, params: Json) -> Json:
        params = normalize(self._reshaped_params(method, camel_cased(params)))
        if method == op.LIST_TASKS and isinstance(params, dict) and "status" in params:
            return params | {"status": state_name(params["status"])}
        return params

    def result(self, method: str, result: Json) -> Json:
        if method in op.CARDS:
            return upgrade_card(result)
        return normalize(self._reshaped_result(method, camel_cased(result)))

    def _reshaped_params(self, method: str, params: Json) -> Json:
        if self._dialect.version == "1.0" or not isinstance(params, dict):
            return params
        match method:
            case op.SEND | op.SEND_STREAMING:
                return self._send(params)
            case op.GET_TASK | op.CANCEL_TASK | op.SUBSCRIBE:
                return _split_name(params, "id")
            case op.CREATE_PUSH_CONFIG:
                return self._push_config(params)
            case op.GET_PUSH_CONFIG | op.LIST_PUSH_CONFIGS | op.DELETE_PUSH_CONFIG:
                if self._dialect.is_old_proto:
                    return _split_name(_split_name(params, "taskId", "parent"), "taskId")
                return reshape(params, {"id": "taskId", "pushNotificationConfigId": "id"})
        return params

    def _reshaped_result(self, method: str, result: Json) -> Json:
        if self._dialect.version == "1.0" and not string_at(result, "kind"):
            return result
        match method, result:
            case op.DELETE_PUSH_CONFIG, None:
                return {}
            case op.LIST_PUSH_CONFIGS, list() | dict():
                listing = {"configs": result} if isinstance(result, list) else dict(result)
                return convert(listing, configs=self._push_config)
            case op.LIST_TASKS, list() | dict():
                return convert({"tasks": result} if isinstance(result, list) else dict(result), tasks=self._task)
            case op.SEND | op.SEND_STREAMING | op.SUBSCRIBE | op.PUSH, dict():
                return self._event(result)
            case op.GET_TASK | op.CANCEL_TASK, dict():
                return self._task(result)
            case op.CREATE_PUSH_CONFIG | op.GET_PUSH_CONFIG, dict():
                return self._push_config(result)
        return result

    def _send(self, params: Object) -> Object:
        is_by_proto_name = self._dialect.is_old_proto and "message" not in params  # which ProtoJSON readers accept
        params = convert(reshape(params, {"request": "message"} if is_by_proto_name else {}), message=self._message)
        if self._dialect.version == "0.1":
            ids = {new: params.pop(old) for old, new in (("id", "taskId"), ("sessionId", "contextId")) if old in params}
            if isinstance(params.get("message"), dict):
                params["message"] |= ids
            settings = ("pushNotification", "historyLength", "acceptedOutputModes")
            if moved := {key: params.pop(key) for key in settings if key in params}:
                params["configuration"] = moved
        return convert(params, configuration=self._configuration)

    def _configuration(self, configuration: Object) -> Object:
        webhook = dict.fromkeys(("pushNotificationConfig", "pushNotification"), "taskPushNotificationConfig")
        upgraded = reshape(configuration, webhook, drop=("blocking",))
        # ProtoJSON leaves out false, so there an absent or null `blocking` means "don't wait".
        blocking = configuration.get("blocking")
        if blocking is False or (blocking is None and self._dialect.is_old_proto):
            upgraded["returnImmediately"] = True
        return convert(upgraded, taskPushNotificationConfig=self._push_config)

    def _push_config(self, config: Object) -> Object:
        flat = _split_name(_split_name(reshape(config, {"configId": "id"}), "taskId", "parent"), "taskId")
        if isinstance(flat.get("config"), dict):
            flat |= self._push_config(flat.pop("config"))
        if isinstance(flat.get("pushNotificationConfig"), dict):
            if self._dialect.version == "0.1":
                flat = reshape(flat, {"id": "taskId"})
            flat |= flat.pop("pushNotificationConfig")
        if len(schemes := list_at(flat, "authentication", "schemes")) > 0:
            kept = reshape(flat["authentication"], drop=("schemes",) if len(schemes) == 1 else ())
            flat["authentication"] = {"scheme": schemes[0], **kept}
        return flat

    def _event(self, event: Object) -> Object:
        if not any(key in event for key in EVENT_KEYS) and (key := self._key_for(event)):
            event = {key: event}
        return convert(
            dict(event), task=self._task, message=self._message, statusUpdate=self._update, artifactUpdate=self._update
        )

    def _key_for(self, bare: Object) -> str | None:
        """Returns the 1.0 key for an unwrapped event. Before 0.2, and from some peers since, it has no `kind`."""
        if kind := string_at(bare, "kind"):
            return EVENT_KINDS.get(kind)
        if "artifact" in bare:
            return "artifactUpdate"
        if "status" in bare:
            return "statusUpdate" if "final" in bare or "taskId" in bare else "task"
        return "message" if "parts" in bare else None

    def _task(self, task: Object) -> Object:
        upgraded = reshape(task, {"sessionId": "contextId"}, drop=("kind",))
        return convert(upgraded, status=self._status, artifacts=self._artifact, history=self._message)

    def _update(self, update: Object) -> Object:
        upgraded = reshape(update, {} if "taskId" in update else {"id": "taskId"}, drop=("kind", "final"))
        for flag in ("append", "lastChunk"):
            if upgraded.get(flag) is False:
                del upgraded[flag]
            if get_in(update, "artifact", flag) is True:
                upgraded[flag] = True
        return convert(upgraded, status=self._status, artifact=self._artifact)

    def _status(self, status: Object) -> Object:
        upgraded = dict(status)
        if string_at(status, "state"):
            upgraded["state"] = proto_name(read_state(status["state"]) or UNSPECIFIED)
        return convert(upgraded, message=self._message)

    def _artifact(self, artifact: Object) -> Object:
        if self._dialect.version == "0.1" or ("index" in artifact and "artifactId" not in artifact):
            rest = reshape(artifact, drop=("index", "append", "lastChunk"))
            artifact = {"artifactId": str(artifact.get("index", 0)), **rest}
        return convert(dict(artifact), parts=self._part)

    def _message(self, message: Object) -> Object:
        upgraded = reshape(message, {} if "parts" in message else {"content": "parts"}, drop=("kind",))
        if role := string_at(message, "role"):
            upgraded["role"] = _ROLES.get(role, role)
        return convert(upgraded, parts=self._part)

    def _part(self, part: Object) -> Object:
        tags = tuple(tag for tag in ("kind", "type") if part.get(tag) in ("text", "file", "data"))
        upgraded = reshape(part, drop=tags)
        if isinstance(part.get("file"), dict):
            upgraded |= reshape(upgraded.pop("file"), _FILE_FIELDS)
        if self._dialect.is_old_proto and isinstance(part.get("data"), dict) and part["data"].keys() == {"data"}:
            upgraded["data"] = part["data"]["data"]
        return upgraded


def _split_name(holder: Object, task_key: str, name_key: str = "name") -> Object:
    """Turns a resource name of the old proto, tasks/T or tasks/T/pushNotificationConfigs/C, into ids."""
    match = _RESOURCE_NAME.fullmatch(string_at(holder, name_key) or "")
    if not match:
        return dict(holder)
    config_id = {"id": match[2]} if match[2] else {}
    return {task_key: match[1], **config_id, **reshape(holder, drop=(name_key,))}
