"""ProtoJSON readers accept the proto's own field names, so a peer that writes snake_case works, and must be decoded."""

import re

from a2atap.model.values import Json

_FIELDS = """
    statusUpdate artifactUpdate taskId contextId messageId artifactId lastChunk mediaType referenceTaskIds historyLength
    returnImmediately acceptedOutputModes taskPushNotificationConfig nextPageToken pageToken pageSize totalSize
"""
_CAMEL = {re.sub("[A-Z]", r"_\g<0>", name).lower(): name for name in _FIELDS.split()}


def camel_cased(body: Json) -> Json:
    """The same body, unless its outer two levels show that it is in snake_case."""
    if not isinstance(body, dict):
        return body
    levels = (body, *(member for member in body.values() if isinstance(member, dict)))
    return body if all(_CAMEL.keys().isdisjoint(level) for level in levels) else _convert(body)


def _convert(value: Json) -> Json:
    if isinstance(value, list):
        return [_convert(member) for member in value]
    if not isinstance(value, dict):
        return value
    return {
        key if _CAMEL.get(key, key) in value else _CAMEL[key]: member
        if key in ("data", "metadata")
        else _convert(member)
        for key, member in value.items()
    }
