"""Checks the JSONPath of a rule that a user has just given: an ignore, a redaction or an edit."""

from a2atap.model.states import STATES, read_state
from a2atap.protocol.enums import ROLES, STATE_SYNONYMS, plain_name
from a2atap.protocol.jsonpath import shapes
from a2atap.protocol.jsonpath.path import JsonPath
from a2atap.protocol.jsonpath.steps import Steps
from a2atap.util.errors import BadInput
from a2atap.util.text import did_you_mean

# Such rules also apply to bodies as they were sent, and to vendors' methods, so any key could be right.
_ROOTS: list[shapes.Shape] = [shapes.REQUEST, shapes.RESULT, shapes.ANYTHING]


def checked_path(source: str) -> JsonPath:
    """Parses a JSONPath. Raises BadInput if it clearly would not select what it is meant to."""
    path = JsonPath(source)
    try:
        problems = [*path.mistakes]
        for steps in (path.steps, *(steps for test in path.tests for steps in test.paths)):
            shapes.follow(_ROOTS, "$", steps)
        for test in path.tests:
            if test.operator in ("==", "!=") and isinstance(test.value, str):
                problems += filter(None, [_unknown_name(test.paths[0], test.value)])
    except shapes.NoSuchField as error:
        problems = [str(error)]
    if problems:
        raise BadInput(f"in the JSONPath {source}: {problems[0]}")
    return path


def _unknown_name(steps: Steps, spelling: str) -> str | None:
    try:
        found = shapes.follow(_ROOTS[:-1], "$", steps)
    except shapes.NoSuchField:
        return None
    if found == [shapes.ROLE] and (plain_name(spelling) or spelling.lower()) not in ROLES:
        return f'there is no role "{spelling}". {did_you_mean(spelling, ROLES)}'
    is_known = read_state(spelling) in (*STATES, *STATE_SYNONYMS)
    # A peer may have states of its own, so only a near miss is refused.
    if found == [shapes.STATE] and not is_known and (hint := did_you_mean(spelling, STATES)).startswith("Did"):
        return f'there is no state "{spelling}". {hint}'
    return None
