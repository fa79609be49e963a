"""References to a step's traffic, such as `{$request: $.message.parts[0].text}`, in the arguments of an MCP tool."""

import difflib
import re
from dataclasses import dataclass
from typing import Any

from a2atap.client.a2a_client import CallResult
from a2atap.protocol import operations as op
from a2atap.protocol.jsonpath.path import JsonPath
from a2atap.protocol.jsonpath.steps import StepKind
from a2atap.util.errors import BadInput, CheckFailed
from a2atap.util.userfiles.yamlfile import YamlFile
from a2atap.util.values import Json, Object

_ROOTS = ("$request", "$response", "$task", "$reply")
_LITERAL = "$literal"
_SLICE = re.compile(r"\[[-\d\s]*[:,]")


@dataclass(frozen=True)
class _Reference:
    root: str
    path: JsonPath

    def value_in(self, traffic: Object) -> Json:
        document = traffic[self.root]
        try:
            nodes = self.path.select(document) if document else []
        except BadInput as error:
            raise CheckFailed(str(error)) from None
        if not nodes:
            raise CheckFailed(f"{{{self.root}: {self.path}}} matches nothing, so the tool was not called.")
        return nodes if self._may_match_several or len(nodes) > 1 else nodes[0]

    @property
    def _may_match_several(self) -> bool:
        """The path decides whether the argument is a list, so that its type does not vary with the traffic."""
        several = (StepKind.WILDCARD, StepKind.FILTER, StepKind.DESCENDANTS)
        has_a_slice = _SLICE.search(self.path.source) is not None
        return has_a_slice or any(step.kind in several or len(step.keys) > 1 for step in self.path.steps)


def read_template(file: YamlFile, value: Any) -> Json:
    """Returns a value of the file as JSON, with an object for `filled` to replace wherever there is a reference."""
    if isinstance(value, list):
        return [read_template(file, member) for member in value]
    if not isinstance(value, dict):
        return file.as_json(value)
    for key in (each for each in value if str(each).startswith("$")):
        if key in (*_ROOTS, _LITERAL):
            if len(value) > 1:
                raise file.mistake(f"{key} must be the only key of its mapping.", value, key)
            return file.as_json(value[key]) if key == _LITERAL else _reference(file, value, key)
        if close := difflib.get_close_matches(key, _ROOTS, 1, 0.8):
            problem = f"unknown reference {key}. Did you mean {close[0]}? To send it as it is, put it in {_LITERAL}."
            raise file.mistake(problem, value, key)
    return {str(key): read_template(file, member) for key, member in value.items()}


def _reference(file: YamlFile, holder: Any, root: str) -> _Reference:
    with file.at(holder, root):
        if not (source := file.text(holder, root).strip()).startswith("$"):
            raise BadInput(f"{root} takes a JSONPath, which begins with $.")
        if mistakes := (path := JsonPath(source)).mistakes:
            raise BadInput(mistakes[0])
    return _Reference(root, path)


def filled(template: Json, outcome: CallResult) -> Json:
    """Replaces each reference with what it selects in a call. Raises CheckFailed if one selects nothing."""
    request, bodies = outcome.a2a_request, [event.body for event in outcome.events]
    response = bodies if request.method in op.STREAMS else next(iter(bodies), None)
    values = (request.params, response, outcome.answer.task, outcome.answer.reply)
    return _filled(template, dict(zip(_ROOTS, values, strict=True)))


def _filled(template: Json, traffic: Object) -> Json:
    if isinstance(template, dict):
        return {key: _filled(member, traffic) for key, member in template.items()}
    if isinstance(template, list):
        return [_filled(member, traffic) for member in template]
    return template.value_in(traffic) if isinstance(template, _Reference) else template
