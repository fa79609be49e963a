"""The fields of A2A 1.0, used to tell a misspelt JSONPath from one that merely finds nothing."""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

from a2atap.protocol.jsonpath.steps import PathStep, StepKind, Steps
from a2atap.util.text import did_you_mean

type Shape = dict[str, Shape] | list[Shape] | str

ANYTHING = "anything"
SCALAR = "scalar"
STATE = "state"
ROLE = "role"
HEADERS = "headers"

LENGTH_WORDS = ("length", "size", "count", "len")
_OLD_FIELDS = {
    "kind": "Ask which field exists, as in `$.statusUpdate exists` or `parts[?(@.text)]`.",
    "final": "Ask about the state.",
    "file": "Did you mean raw, url or filename?",
    "bytes": "Did you mean raw?",
    "uri": "Did you mean url?",
    "mimeType": "Did you mean mediaType?",
    "blocking": "Did you mean returnImmediately, which is its opposite?",
    "pushNotificationConfig": "Did you mean taskPushNotificationConfig?",
}


def _object(scalars: str, **members: Shape) -> dict[str, Shape]:
    return {**dict.fromkeys(scalars.split(), SCALAR), **members}


_PART = _object("text raw url filename mediaType", data=ANYTHING, metadata=ANYTHING)
_HOLDER = _object("", parts=[_PART], metadata=ANYTHING, extensions=[SCALAR])
_MESSAGE = _object("messageId contextId taskId", role=ROLE, referenceTaskIds=[SCALAR], **_HOLDER)
ARTIFACT = _object("artifactId name description", **_HOLDER)
_STATUS = _object("timestamp", state=STATE, message=_MESSAGE)
TASK = _object("id contextId", status=_STATUS, artifacts=[ARTIFACT], history=[_MESSAGE], metadata=ANYTHING)
_PUSH = _object("tenant id taskId url token", authentication=_object("scheme credentials"))
CARD = _object(
    "name description version documentationUrl iconUrl",
    supportedInterfaces=[_object("url protocolBinding protocolVersion tenant")],
    provider=_object("url organization"),
    capabilities=_object("streaming pushNotifications extendedAgentCard", extensions=ANYTHING),
    skills=[
        _object("id name description", **dict.fromkeys(("tags", "examples", "inputModes", "outputModes"), ANYTHING))
    ],
    **dict.fromkeys(("securitySchemes", "securityRequirements", "signatures"), ANYTHING),
    **dict.fromkeys(("defaultInputModes", "defaultOutputModes"), ANYTHING),
)
REQUEST = _object(
    "historyLength contextId pageSize pageToken statusTimestampAfter includeArtifacts",
    status=STATE,
    message=_MESSAGE,
    metadata=ANYTHING,
    configuration=_object(
        "historyLength returnImmediately", acceptedOutputModes=[SCALAR], taskPushNotificationConfig=_PUSH
    ),
    **_PUSH,
)
RESULT = _object(
    "nextPageToken pageSize totalSize",
    task=TASK,
    message=_MESSAGE,
    statusUpdate=_object("taskId contextId", status=_STATUS, metadata=ANYTHING),
    artifactUpdate=_object("taskId contextId append lastChunk", artifact=ARTIFACT, metadata=ANYTHING),
    tasks=[TASK],
    configs=[_PUSH],
    **(TASK | _PUSH | CARD),
)


class NoSuchField(Exception):
    """A step of a path names something that the protocol doesn't have."""


def descendants(shape: Shape) -> Iterator[Shape]:
    """Yields a shape, and every shape inside it."""
    yield shape
    if isinstance(shape, dict | list):
        for member in shape.values() if isinstance(shape, dict) else shape:
            yield from descendants(member)


def follow(roots: list[Shape], holder: str, steps: Steps, *, refuses_old_fields: bool = False) -> list[Shape]:
    """Returns the shapes that a path can reach from any of `roots`, which errors call `holder`. Raises NoSuchField.

    Where a key could be one of the user's own, it is refused only if it is an evident typo of one of the protocol's,
    or, with `refuses_old_fields`, another dialect's name for one.
    """
    shapes, previous = roots, None
    filtered: list[Shape] = []
    for step in steps:
        if step.kind is StepKind.OTHER:
            return [ANYTHING]
        if step.kind is StepKind.KEY:
            for key in step.keys:
                _check_key(shapes, holder, key, previous, filtered, refuses_old_fields=refuses_old_fields)
        found = {id(each): each for shape in shapes for each in _step_into(shape, step)}
        if not found:
            raise NoSuchField(f"{holder} {'is not a list' if _objects(shapes) else 'has nothing inside it'}.")
        filtered = shapes if step.kind is StepKind.FILTER else []
        shapes, previous = list(found.values()), step.kind
        holder = step.keys[0] if step.keys else holder
    return shapes


def _step_into(shape: Shape, step: PathStep) -> Iterable[Shape]:
    if shape == ANYTHING or step.kind is StepKind.DESCENDANTS:
        return [*descendants(shape), *([SCALAR] if shape == HEADERS else [])]
    if isinstance(shape, list):
        return () if step.kind is StepKind.KEY else shape
    if step.kind is StepKind.INDEX:
        return ()
    if isinstance(shape, dict):
        return [shape[key] for key in step.keys or shape if key in shape]
    return [SCALAR] if shape == HEADERS else ()


def _objects(shapes: Iterable[Shape]) -> list[dict[str, Shape]]:
    return [shape for shape in shapes if isinstance(shape, dict)]


def _fields(shapes: Iterable[Shape]) -> list[str]:
    return list(dict.fromkeys(key for shape in _objects(shapes) for key in shape))


def _check_key(
    shapes: list[Shape],
    holder: str,
    key: str,
    previous: StepKind | None,
    filtered: list[Shape],
    *,
    refuses_old_fields: bool,
) -> None:
    """Raises NoSuchField if `key` can't be right. `filtered` is what the previous step filtered, if it was a filter."""
    fields, items = _fields(shapes), [item for shape in shapes if isinstance(shape, list) for item in shape]
    is_open = ANYTHING in shapes
    if HEADERS in shapes and key != key.lower():
        raise NoSuchField(f"header names are in lower case: {key.lower()}.")
    if key in fields or HEADERS in shapes:
        return
    if key in _fields(filtered):
        raise NoSuchField(filter_on_an_object(holder, key))
    if key in LENGTH_WORDS and not fields and (items or not is_open):
        raise NoSuchField(no_length(holder, key))
    if items and not fields and (not is_open or key in _fields(items)):
        raise NoSuchField(key_on_a_list(holder, key))
    if not fields and not is_open:
        raise NoSuchField(f"{holder} has nothing inside it.")
    hint = _OLD_FIELDS.get(key) or did_you_mean(key, fields)
    if not is_open:
        raise NoSuchField(f"{holder} has no field {key} in A2A 1.0. {hint}")
    is_old = key in _OLD_FIELDS or re.sub("_(.)", lambda letter: letter[1].upper(), key) in fields
    shortest = 7 if previous is StepKind.DESCENDANTS else 4  # after `..`, a short word is likely to be the user's own
    if (fields and is_old and refuses_old_fields) or any(is_typo(key, each, shortest) for each in fields):
        raise NoSuchField(f"there is no field {key} in A2A 1.0. {hint}")


def is_typo(word: str, field: str, shortest: int) -> bool:
    """Whether two letters of `field` are swapped, or, in one of at least `shortest` letters, one letter is off."""
    if word.lower().replace("_", "").removesuffix("s") == field.lower().removesuffix("s"):
        return False
    swapped = (field[:n] + field[n + 1] + field[n] + field[n + 2 :] for n in range(len(field) - 1))
    is_near = abs(len(word) - len(field)) <= 1 and SequenceMatcher(None, word, field).ratio() >= 0.85
    return (len(field) >= 4 and word in swapped) or (len(field) >= shortest and is_near)


def key_on_a_list(holder: str, key: str) -> str:
    meant = f"{holder}[{key}]" if key.isdigit() else f"{holder}[*].{key}"
    return f"{holder} is a list. Did you mean {meant}?"


def no_length(holder: str, key: str) -> str:
    return f"{holder} has no field {key}. For the length of a list or a string, write {holder}.`len`."


def filter_on_an_object(holder: str, key: str) -> str:
    return (
        f"a filter tests the members of {holder}, which have no {key}. "
        f"Put the filter on the list or object that holds it, or write {holder}.{key}."
    )
