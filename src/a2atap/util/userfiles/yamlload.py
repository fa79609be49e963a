"""Loads the YAML that a user wrote, within limits, and with errors that give the line and column.

The text is parsed twice. The first pass reads only the parser's events, so it can refuse a file that is too large or
too deep, or whose aliases expand too far, before anything is built. The second pass builds the values.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, Event, MappingStartEvent, NodeEvent, ScalarEvent
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scanner import Scanner

from a2atap.util.errors import BadInput
from a2atap.util.files import read_text
from a2atap.util.limits import BODY_BYTES, YAML_DEPTH, YAML_LINES, YAML_NODES, YAML_WRITTEN_NODES
from a2atap.util.text import one_line

NO_BREAK = "a no-break space stands where YAML needs a plain one. Type that space again."
COMMENT = "// begins no comment here. Use #, or remove it."
# Common results of pasting. For these, the parser's own error names no cause, and often points at a later line.
_TYPOS = {
    re.compile(r" *(```)"): "this is a Markdown fence. Remove it, and the one at the end.",
    re.compile(r" *(\t)[ \t]*\S"): "YAML is indented with spaces, and this is a tab.",
    re.compile(r""" *+(?:- *+)?(?:[\w"']+:)?(\xa0)"""): NO_BREAK,
    re.compile(r" *(//)"): COMMENT,
    re.compile(r" *+(?:-|(?:- +)?[\w.-]+:) *(\t)"): "YAML needs a space here, and this is a tab.",
}
# A value in curly quotes, or its first part if a comma or a colon has split it.
_CURLY_QUOTED = re.compile(r"[\u201c\u201e][^\u201c\u201d]*[\u201c\u201d]?|\u2018.*\u2019|\u2018[^\u2019]*", re.DOTALL)
_CURLY = "YAML takes a curly quote for part of the text. Use straight ones, in its place or around it."
_TOO_DEEP = f"this is nested more than {YAML_DEPTH} deep."
_LONGEST_NUMBER = 1000
_CORE_TAG = "tag:yaml.org,2002:"


class _Refusal(Exception):
    """A problem at a position in the text."""

    def __init__(self, problem: str, mark: Any) -> None:
        super().__init__(f"{mark.line + 1}:{mark.column + 1}: {problem}")


def load_yaml(path: Path, text: str | None = None) -> Any:
    """Returns the file's one document, whose mappings and lists know their positions. Raises BadInput.

    Given `text`, it reads no file. A tag never builds an object, and a timestamp stays text.
    """
    text = read_text(path) if text is None else text
    if text.count("\n") > YAML_LINES:
        raise BadInput(f"{path} has more than the limit of {YAML_LINES:,} lines.")
    if text.lstrip().startswith(("{", "[")):
        # JSON may be indented with tabs, which YAML forbids. It can't have one inside a string.
        text = text.replace("\t", " ")
    try:
        _check_events(_new_loader().parse(text))
        return _build(text)
    except _Refusal as refusal:
        raise BadInput(f"{path}:{refusal}") from None
    except YAMLError as error:
        raise BadInput(f"{path}:{_explain(error, text)}") from None
    except RecursionError:
        raise BadInput(f"{path} is nested too deeply.") from None
    except Exception as error:  # ruamel raises built-in errors too, as for %YAML 1.3 or "\UFFFFFFFF"
        raise BadInput(f"{path} can't be read as YAML: {one_line(str(error), 200)}.") from None


def _new_loader() -> YAML:
    yaml = YAML()
    yaml.Scanner = Scanner  # the default one keeps comments, which takes quadratic time
    yaml.composer.warn_double_anchors = False  # YAML allows an anchor to be defined again
    return yaml


@dataclass
class _Size:
    """How large a value is once its aliases are expanded. A collection's size grows until its end is parsed."""

    start: NodeEvent
    is_complete: bool
    depth: int = 0
    nodes: int = 1
    characters: int = 0
    members: int = 0

    @property
    def expects_key(self) -> bool:
        return isinstance(self.start, MappingStartEvent) and self.members % 2 == 0

    def add(self, member: "_Size") -> None:
        """Counts a complete key, value or item of this collection. Raises _Refusal past a limit."""
        self.members += 1
        self.nodes += member.nodes
        self.characters += member.characters
        self.depth = max(self.depth, member.depth + 1)
        if self.nodes > YAML_NODES or self.characters > BODY_BYTES:
            limits = f"{YAML_NODES:,} values or {BODY_BYTES // 2**20} MiB"
            problem = f"with its aliases, this expands to more than the limit of {limits}."
            raise _Refusal(problem, self.start.start_mark)
        if self.depth > YAML_DEPTH:
            raise _Refusal(_TOO_DEEP, self.start.start_mark)


def _check_events(events: Iterable[Event]) -> None:
    """Raises _Refusal at the first event that passes a limit, or that can't mean what its author intended."""
    anchors: dict[str, _Size] = {}
    parents: list[_Size] = []
    written = 0
    for event in events:
        if isinstance(event, NodeEvent):
            written += 1
            if written > YAML_WRITTEN_NODES:
                problem = f"the file has more than the limit of {YAML_WRITTEN_NODES:,} keys and values."
                raise _Refusal(problem, event.start_mark)
            size = _size_of(event, anchors)
            if size.depth and parents and parents[-1].expects_key:
                raise _Refusal("a key must be text. If this is text that has a brace, quote it.", event.start_mark)
        elif isinstance(event, CollectionEndEvent):
            size = parents.pop()
            size.is_complete = True
        else:
            continue
        if not size.is_complete:
            parents.append(size)
            if len(parents) > YAML_DEPTH:
                raise _Refusal(_TOO_DEEP, event.start_mark)
        elif parents:
            parents[-1].add(size)


def _size_of(event: NodeEvent, anchors: dict[str, _Size]) -> _Size:
    """Returns the size so far of the value that begins at `event`, and records it in `anchors` if it has an anchor."""
    if isinstance(event, AliasEvent):
        if event.anchor not in anchors:
            raise _Refusal(f"found undefined alias {event.anchor!r}.", event.start_mark)
        if not anchors[event.anchor].is_complete:
            raise _Refusal(f"the alias *{event.anchor} is inside the value that it stands for.", event.start_mark)
        return anchors[event.anchor]
    if isinstance(event, ScalarEvent):
        if not event.style and _CURLY_QUOTED.fullmatch(event.value):
            raise _Refusal(_CURLY, event.start_mark)
        size = _Size(event, is_complete=True, characters=len(event.value))
    else:
        size = _Size(event, is_complete=False, depth=1)
    if event.anchor is not None:
        anchors[event.anchor] = size
    return size


def _build(text: str) -> Any:
    yaml = _new_loader()
    root = yaml.compose(text)
    if root is None:
        return None
    for scalar in _scalars(root):
        kind = str(scalar.tag).removeprefix(_CORE_TAG)
        if kind == "timestamp":  # JSON has no dates
            scalar.tag = f"{_CORE_TAG}str"
        elif kind == "int" and len(scalar.value) > _LONGEST_NUMBER:
            raise _Refusal("this number is too large. If it is text, quote it.", scalar.start_mark)
        elif kind in ("int", "float", "bool"):
            # Built one at a time, because ruamel's errors for these have no position.
            try:
                yaml.constructor.construct_object(scalar)
            except (ValueError, LookupError):
                raise _Refusal(f"this is no valid {kind}. If it is text, quote it.", scalar.start_mark) from None
    return yaml.constructor.construct_document(root)


def _scalars(root: Node) -> Iterator[ScalarNode]:
    """Yields each scalar once, in document order, however many aliases lead to it."""
    pending, seen = [root], set()
    while pending:
        node = pending.pop()
        if node in seen:
            continue
        seen.add(node)
        if isinstance(node, ScalarNode):
            yield node
        elif isinstance(node, MappingNode):
            pending += reversed([each for pair in node.value for each in pair])
        else:
            pending += reversed(node.value)


def _explain(error: YAMLError, text: str) -> str:
    """Returns a parser's error in the form `LINE:COLUMN: PROBLEM`."""
    if isinstance(error, ReaderError):
        lines = text[: error.position].split("\n")
        return f"{len(lines)}:{len(lines[-1]) + 1}: YAML can't have the character U+{error.character:04X}. Remove it."
    if not (isinstance(error, MarkedYAMLError) and (mark := error.problem_mark or error.context_mark)):
        return f"1:1: {one_line(str(error), 200)}."
    lines = text.split("\n")[: mark.line + 1]
    for number in range(len(lines), 0, -1):  # the last typo before the parser gave up
        for pattern, problem in _TYPOS.items():
            if found := pattern.match(lines[number - 1]):
                return f"{number}:{found.start(1) + 1}: {problem}"
    problem = error.problem or error.context
    if problem.startswith("but "):
        problem = f"{error.context}, {problem}"
    return f"{mark.line + 1}:{mark.column + 1}: {one_line(problem, 200)}."
