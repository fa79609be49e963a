"""Loads the YAML that a user wrote. Its size is checked as it is parsed, before any alias is followed."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.constructor import RoundTripConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import AliasEvent
from ruamel.yaml.nodes import MappingNode, ScalarNode
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scanner import Scanner

from a2atap.util.errors import BadInput
from a2atap.util.files import read_text
from a2atap.util.limits import BODY_BYTES, YAML_DEPTH, YAML_LINES, YAML_NODES, YAML_WRITTEN_NODES
from a2atap.util.text import one_line

NO_BREAK = "a no-break space stands where YAML needs a plain one. Type that space again."
COMMENT = "// begins no comment here. Use #, or remove it."
# What pasting leaves behind. The parser's own words for these name no cause, and often a later line.
_SLIPS = {
    re.compile(r" *(```)"): "this is a Markdown fence. Remove it, and the one at the end.",
    re.compile(r" *(\t)[ \t]*\S"): "YAML is indented with spaces, and this is a tab.",
    re.compile(r""" *+(?:- *+)?(?:[\w"']+:)?(\xa0)"""): NO_BREAK,
    re.compile(r" *(//)"): COMMENT,
    re.compile(r" *+(?:-|(?:- +)?[\w.-]+:) *(\t)"): "YAML needs a space here, and this is a tab.",
}
# All of a value, or as much of it as comes before a comma or a colon.
_CURLY_QUOTED = re.compile(r"[\u201c\u201e][^\u201c\u201d]*[\u201c\u201d]?|\u2018.*\u2019|\u2018[^\u2019]*", re.DOTALL)
_CURLY = "YAML takes a curly quote for part of the text. Use straight ones, in its place or around it."
_TOO_DEEP = f"this is nested more than {YAML_DEPTH} deep."
_LONGEST_NUMBER = 1000


class _Refusal(Exception):
    def __init__(self, problem: str, mark: Any) -> None:
        super().__init__(f"{mark.line + 1}:{mark.column + 1}: {problem}")


class _Scanner(Scanner):
    """Not the round-trip one, which takes quadratic time to keep comments that nobody here reads."""

    def fetch_flow_collection_start(self, TokenClass: Any, to_push: str) -> None:
        if self.flow_level > YAML_DEPTH:  # it looks far ahead of the composer, at a cost for each open bracket
            raise _Refusal(_TOO_DEEP, self.reader.get_mark())
        super().fetch_flow_collection_start(TokenClass, to_push)


class _Size(NamedTuple):
    """With aliases expanded."""

    nodes: int
    characters: int
    depth: int


class _Composer(Composer):
    def __init__(self, loader: Any = None) -> None:
        super().__init__(loader)
        self.warn_double_anchors = False  # YAML allows them
        self._sizes: dict[int, _Size] = {}
        self._written = self._level = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.parser.peek_event()
        self._written += 1
        if self._written > YAML_WRITTEN_NODES:
            raise _Refusal(
                f"the file has more than the limit of {YAML_WRITTEN_NODES:,} keys and values.", event.start_mark
            )
        if self._level > YAML_DEPTH:
            raise _Refusal(_TOO_DEEP, event.start_mark)
        self._level += 1
        node = super().compose_node(parent, index)
        self._level -= 1
        if not isinstance(event, AliasEvent):
            self._sizes[id(node)] = self._measure(node)
        elif id(node) not in self._sizes:
            raise _Refusal(f"the alias *{event.anchor} is inside the value that it stands for.", event.start_mark)
        if isinstance(parent, MappingNode) and index is None and not isinstance(node, ScalarNode):
            raise _Refusal("a key must be text. If this is text that has a brace, quote it.", event.start_mark)
        return node

    def _measure(self, node: Any) -> _Size:
        if isinstance(node, ScalarNode):
            if not node.style and _CURLY_QUOTED.fullmatch(node.value):
                raise _Refusal(_CURLY, node.start_mark)
            return _Size(1, len(node.value), 0)
        members = [each for pair in node.value for each in pair] if isinstance(node, MappingNode) else node.value
        nodes, characters, depths = zip(_Size(1, 0, 0), *(self._sizes[id(each)] for each in members), strict=True)
        size = _Size(sum(nodes), sum(characters), max(depths) + 1)
        if size.nodes > YAML_NODES or size.characters > BODY_BYTES:
            limits = f"{YAML_NODES:,} values or {BODY_BYTES // 2**20} MiB"
            raise _Refusal(f"with its aliases, this expands to more than the limit of {limits}.", node.start_mark)
        if size.depth > YAML_DEPTH:
            raise _Refusal(_TOO_DEEP, node.start_mark)
        return size


class _Constructor(RoundTripConstructor):
    def construct_non_recursive_object(self, node: Any, tag: str | None = None) -> Any:
        if not isinstance(node, ScalarNode):
            return super().construct_non_recursive_object(node, tag)
        kind = str(node.tag).rpartition(":")[2]
        if kind == "int" and len(node.value) > _LONGEST_NUMBER:
            raise _Refusal("this number is too large. If it is text, quote it.", node.start_mark)
        try:
            return super().construct_non_recursive_object(node, tag)
        except (ValueError, LookupError):
            raise _Refusal(f"this is no valid {kind}. If it is text, quote it.", node.start_mark) from None


# JSON has no dates, so a timestamp stays the text that it was.
_Constructor.add_constructor(
    "tag:yaml.org,2002:timestamp", lambda constructor, node: constructor.construct_scalar(node)
)


def load_yaml(path: Path) -> Any:
    """Its mappings and lists know their positions. No objects are built from tags."""
    yaml = YAML()
    yaml.Scanner, yaml.Composer, yaml.Constructor = _Scanner, _Composer, _Constructor
    text = read_text(path)
    if text.count("\n") > YAML_LINES:
        raise BadInput(f"{path} has more than the limit of {YAML_LINES:,} lines.")
    # JSON may be indented with tabs, which YAML forbids. It can't have one inside a string.
    text = text.replace("\t", " ") if text.lstrip()[:1] in ("{", "[") else text
    try:
        return yaml.load(text)
    except _Refusal as refusal:
        raise BadInput(f"{path}:{refusal}") from None
    except YAMLError as error:
        raise BadInput(f"{path}:{_explain(error, text)}") from None
    except RecursionError:
        raise BadInput(f"{path} is nested too deeply.") from None
    except Exception as error:  # the library lets all kinds out, as for %YAML 1.3 or "\UFFFFFFFF"
        raise BadInput(f"{path} can't be read as YAML: {one_line(str(error), 200)}.") from None


def _explain(error: YAMLError, text: str) -> str:
    """LINE:COLUMN: PROBLEM"""
    if isinstance(error, ReaderError):
        lines = text[: error.position].split("\n")
        return f"{len(lines)}:{len(lines[-1]) + 1}: YAML can't have the character U+{error.character:04X}. Remove it."
    if not (isinstance(error, MarkedYAMLError) and (mark := error.problem_mark or error.context_mark)):
        return f"1:1: {one_line(str(error), 200)}."
    lines = text.split("\n")[: mark.line + 1]
    for number in range(len(lines), 0, -1):  # the last slip before the parser gave up
        for pattern, problem in _SLIPS.items():
            if found := pattern.match(lines[number - 1]):
                return f"{number}:{found.start(1) + 1}: {problem}"
    problem = error.problem or error.context
    problem = f"{error.context}, {problem}" if problem.startswith("but ") else problem
    return f"{mark.line + 1}:{mark.column + 1}: {one_line(problem, 200)}."
