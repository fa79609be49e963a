"""Converts bodies from the normal form to the dialect that the other side speaks."""

from a2atap.model.states import Phase, phase, read_state
from a2atap.protocol import operations as op
from a2atap.protocol.decode.upgrade import EVENT_KINDS, convert, reshape
from a2atap.util.values import Json, Object, get_in, list_at, string_at

_ROLES = {"ROLE_USER": "user", "ROLE_AGENT": "agent"}
_FILE_FIELDS = {"raw": "bytes", "url": "uri", "filename": "name", "mediaType": "mimeType"}
_PROTO_FILE_FIELDS = {"raw": "fileWithBytes", "url": "fileWithUri", "mediaType": "mimeType"}


class Downgrade:
    def __init__(self, dialect: op.Dialect) -> None:
        self._version = dialect.version
        self._is_proto = dialect.is_old_proto

    def params(self, method: str, params: Object) -> Object:
        if self._version == "1.0":
            return params
        task_id = params.get("taskId", params.get("id"))
        if method in op.SENDS:
            with_configuration = {"configuration": params.get("configuration", {})}
            return convert(params | with_configuration, message=self._message, configuration=self._configuration)
        if method == op.CREATE_PUSH_CONFIG:
            config = self._push_config(params)
            if self._is_proto:
                return {"parent": f"tasks/{task_id}", "configId": params.get("id"), "config": config}
            return config
        if method not in op.PUSH_CONFIGS:
            if self._is_proto and task_id:
                return {"name": f"tasks/{task_id}", **reshape(params, drop=("id",))}
            return params
        if not self._is_proto:
            return reshape(params, {"taskId": "id", "id": "pushNotificationConfigId"})
        if method == op.LIST_PUSH_CONFIGS:
            return {"parent": f"tasks/{task_id}"}
        return {"name": f"tasks/{task_id}/pushNotificationConfigs/{params['id']}"}

    def _configuration(self, configuration: Object) -> Object:
        older = reshape(configuration, drop=("returnImmediately", "taskPushNotificationConfig"))
        if webhook := configuration.get("taskPushNotificationConfig"):
            key = "pushNotification" if self._is_proto else "pushNotificationConfig"
            older[key] = self._push_config(webhook)["pushNotificationConfig"]
        return older | {"blocking": not configuration.get("returnImmediately")}

    def result(self, method: str, body: Json) -> Json:
        if self._version == "1.0" or not isinstance(body, dict):
            return body
        match method:
            case op.SEND | op.SEND_STREAMING | op.SUBSCRIBE | op.PUSH:
                return self._event(body)
            case op.GET_TASK | op.CANCEL_TASK:
                return self._task(body)
            case op.LIST_TASKS:
                return convert(dict(body), tasks=self._task)
            case op.CREATE_PUSH_CONFIG | op.GET_PUSH_CONFIG:
                return self._push_config(body)
            case op.LIST_PUSH_CONFIGS:
                configs = [self._push_config(each) for each in list_at(body, "configs") if isinstance(each, dict)]
                return body | {"configs": configs} if self._is_proto else configs
            case op.DELETE_PUSH_CONFIG if not self._is_proto:
                return None
        return body

    def _tagged(self, kind: str, holder: Object) -> Object:
        return holder if self._is_proto or self._version == "0.1" else {"kind": kind, **holder}

    def _event(self, event: Object) -> Object:
        converted = convert(
            dict(event), task=self._task, message=self._message, statusUpdate=self._update, artifactUpdate=self._update
        )
        if self._is_proto:
            return converted
        for kind, key in EVENT_KINDS.items():
            if isinstance(converted.get(key), dict):
                return self._tagged(kind, converted[key])
        return converted

    def _task(self, task: Object) -> Object:
        renamed = reshape(task, {"contextId": "sessionId"} if self._version == "0.1" else {})
        return self._tagged(
            "task", convert(renamed, status=self._status, artifacts=self._artifact, history=self._message)
        )

    def _update(self, update: Object) -> Object:
        converted = convert(dict(update), status=self._status, artifact=self._artifact)
        if "status" in update:
            converted["final"] = phase(read_state(get_in(update, "status", "state"))) is not Phase.ACTIVE
        if self._version != "0.1":
            return converted
        if isinstance(converted.get("artifact"), dict):
            converted["artifact"] |= {
                flag: converted.pop(flag) for flag in ("append", "lastChunk") if flag in converted
            }
        return reshape(converted, {"taskId": "id"}, drop=("contextId",))

    def _status(self, status: Object) -> Object:
        state = read_state(status.get("state"))
        if self._is_proto:
            spelling = {"state": "TASK_STATE_CANCELLED"} if state == "canceled" else {}
        else:
            spelling = {"state": state or "unknown"}
        return convert(status | spelling, message=self._message)

    def _artifact(self, artifact: Object) -> Object:
        if self._version == "0.1":
            index = string_at(artifact, "artifactId") or ""
            artifact = {"index": int(index) if index.isdecimal() else 0, **reshape(artifact, drop=("artifactId",))}
        return convert(dict(artifact), parts=self._part)

    def _message(self, message: Object) -> Object:
        converted = convert(dict(message), parts=self._part)
        if self._is_proto:
            return reshape(converted, {"parts": "content"}, drop=("referenceTaskIds",))
        if role := string_at(message, "role"):
            converted["role"] = _ROLES.get(role, role)
        return self._tagged("message", converted)

    def _part(self, part: Object) -> Object:
        converted = reshape(part, drop=tuple(_FILE_FIELDS))
        kind = "file" if "raw" in part or "url" in part else "data" if "data" in part else "text"
        if kind == "file":
            names = _PROTO_FILE_FIELDS if self._is_proto else _FILE_FIELDS
            converted["file"] = {names[key]: value for key, value in part.items() if key in names}
        if kind == "data":
            data = part["data"] if isinstance(part["data"], dict) else {"value": part["data"]}  # 0.3 takes only objects
            converted["data"] = {"data": data} if self._is_proto else data
        if self._is_proto:
            return converted
        tag = "type" if self._version == "0.1" else "kind"
        return {tag: kind, **converted}

    def _push_config(self, config: Object) -> Object:
        inner, task_id = reshape(config, drop=("taskId", "tenant")), config.get("taskId")
        if scheme := string_at(config, "authentication", "scheme"):
            inner["authentication"] = {"schemes": [scheme], **reshape(config["authentication"], drop=("scheme",))}
        if self._is_proto:
            return {
                "name": f"tasks/{task_id}/pushNotificationConfigs/{config.get('id', '')}",
                "pushNotificationConfig": inner,
            }
        return {"id" if self._version == "0.1" else "taskId": task_id, "pushNotificationConfig": inner}
