"""Converts field names between snake_case and camelCase. ProtoJSON readers accept both, so some peers write either."""

import re

from a2atap.util.values import Json

_FIELDS = """
    statusUpdate artifactUpdate taskId contextId messageId artifactId lastChunk mediaType referenceTaskIds historyLength
    returnImmediately acceptedOutputModes taskPushNotificationConfig nextPageToken pageToken pageSize totalSize
"""
_CAMEL = {re.sub("[A-Z]", r"_\g<0>", name).lower(): name for name in _FIELDS.split()}
_SNAKE = {camel: snake for snake, camel in _CAMEL.items()}
_SNAKE_NAMES = frozenset(_CAMEL)


def camel_cased(body: Json) -> Json:
    """Returns the body in camelCase. If its outer two levels have no snake_case field, returns the same object."""
    if not isinstance(body, dict):
        return body
    for level in (body, *body.values()):
        if isinstance(level, dict) and not _SNAKE_NAMES.isdisjoint(level):
            return _convert(body, _CAMEL)
    return body


def snake_cased(body: Json) -> Json:
    return _convert(body, _SNAKE)


def _convert(value: Json, names: dict[str, str]) -> Json:
    if isinstance(value, list):
        return [_convert(member, names) for member in value]
    if not isinstance(value, dict):
        return value
    converted = {}
    for key, member in value.items():
        new_key = names[key] if key in names and names[key] not in value else key
        # The keys inside data and metadata are the user's own.
        converted[new_key] = member if key in ("data", "metadata") else _convert(member, names)
    return converted
