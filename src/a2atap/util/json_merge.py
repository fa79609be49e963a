"""A three-way merge of JSON, which carries an edit of a normalised document back to the original."""

from a2atap.util import jsontext
from a2atap.util.values import Json, Object, string_at

_ID_KEYS = ("id", "artifactId", "artifact_id", "messageId", "message_id")


def merge(original: Json, before: Json, after: Json) -> Json:
    """Applies to `original` what changed from `before` to `after`. `before` is the normal form of `original`."""
    if is_same(before, after):
        return original
    if all(isinstance(each, dict) for each in (original, before, after)):
        return _merge_objects(original, before, after)
    if all(isinstance(each, list) for each in (original, before, after)) and len(original) == len(before):
        return _merge_lists(original, before, after)
    return after


def is_same(one: Json, other: Json) -> bool:
    return one == other and jsontext.dump(one) == jsontext.dump(other)  # in Python, 1 equals true


def _merge_objects(original: Object, before: Object, after: Object) -> Object:
    changed = {key for key in before.keys() | after.keys() if key not in before or key not in after}
    changed |= {key for key in before.keys() & after.keys() if not is_same(before[key], after[key])}
    if any(key in before and key not in original for key in changed):
        # The original has that member under another name, which would keep the old value.
        return {key: merge(original.get(key, value), before.get(key), value) for key, value in after.items()}
    merged = {key: value for key, value in original.items() if key in after or key not in changed}
    for key, value in after.items():
        if key in changed:
            merged[key] = merge(original[key], before[key], value) if key in before else value
    return merged


def _merge_lists(original: list[Json], before: list[Json], after: list[Json]) -> list[Json]:
    """Merges lists, pairing their items by id, or else by content, or else by position."""
    positions = {_identity(item): index for index, item in enumerate(before)}
    merged = []
    for index, item in enumerate(after):
        old_index = index if index < len(before) and _id_of(before[index]) == _id_of(item) else None
        if old_index is None or _id_of(item) is None:
            old_index = positions.get(_identity(item), old_index)
        merged.append(item if old_index is None else merge(original[old_index], before[old_index], item))
    return merged


def _id_of(item: Json) -> str | None:
    return next(filter(None, (string_at(item, key) for key in _ID_KEYS)), None)


def _identity(item: Json) -> str:
    return _id_of(item) or jsontext.dump(item)
