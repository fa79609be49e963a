"""Parses a JSONPath with jsonpath-ng, and finds what that library would accept and then silently never match."""

import re
from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

from jsonpath_ng.ext.arithmetic import Operation
from jsonpath_ng.ext.filter import Expression, Filter
from jsonpath_ng.ext.parser import ExtendedJsonPathLexer, ExtendedJsonPathParser
from jsonpath_ng.ext.string import Sub
from jsonpath_ng.jsonpath import Child, Descendants, Fields, Index, JSONPath, Root, Slice, This, Wildcard

from a2atap.protocol.jsonpath.filters import BareWord, FilterTest
from a2atap.protocol.jsonpath.steps import PathStep, StepKind, Steps
from a2atap.util.errors import BadInput

_LONGEST = 1000  # the library recurses once for each step
_SUB_SECONDS = 0.25
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_CONSTANTS = {"true": "true", "false": "false", **dict.fromkeys(("null", "none", "nil", "undefined"), "null")}
_LITERALS = ("ID", "NUMBER", "FLOAT", "BOOL", "NULL")
_BEFORE_A_TEST = ("?", "(", "AND", "OR")
_KINDS = {Index: StepKind.INDEX, Slice: StepKind.INDEX, Wildcard: StepKind.WILDCARD, Filter: StepKind.FILTER}


class ParsedPath:
    def __init__(self, source: str) -> None:
        if len(source) > _LONGEST:
            raise BadInput(f"the JSONPath {source[:40]}… is longer than the limit of {_LONGEST:,} characters.")
        # jsonpath-ng reads "\n" as "n" and "\d" as "d", and so would silently match nothing.
        for escaped in _ESCAPE.findall(source):
            if escaped not in "\"'\\":
                raise BadInput(
                    f"the JSONPath {source} has the escape \\{escaped}, which is not supported.\n"
                    "Write the character itself, or double the backslash if it belongs to a regex."
                )
        self.tests: list[FilterTest] = []
        self.mistakes: list[str] = []
        try:
            tokens = [*ExtendedJsonPathLexer().tokenize(source)]
            self._adjust(tokens)
            self.tree = ExtendedJsonPathParser().parse_token_stream(iter(tokens))
            self._visit(self.tree, ())
        except Exception as error:  # a bad number or regex in the path raises other errors than the library's
            raise BadInput(f"{source} is not a valid JSONPath: {error}{_syntax_hint(source)}") from None
        self.steps = _steps_of(self.tree)

    def _adjust(self, tokens: list[Any]) -> None:
        """Marks bare words, and makes `&` and `|` between tests mean `&&` and `||`, as they do in other libraries."""
        brackets: list[bool] = []  # whether each open one is a filter's
        for index, token in enumerate(tokens):
            previous = tokens[index - 1].type
            following = [each.type for each in tokens[index + 1 : index + 3]]
            if token.type == "[":
                brackets.append(following[:1] == ["?"])
            elif token.type == "]":
                del brackets[-1:]
            elif brackets[-1:] != [True]:
                continue
            elif token.type == "&":
                token.type = "AND"
            elif token.type == "|" and following[:1] in (["@"], ["$"], ["!"], ["("]):
                token.type = "OR"
            elif token.type == "ID" and previous == "FILTER_OP" and not getattr(token, "quoted", False):
                token.value, token.quoted = BareWord(token.value), True
            elif previous in _BEFORE_A_TEST and _is_literal(token) and following == ["FILTER_OP", "@"]:
                self.mistakes.append("in a filter, the path goes on the left and the value on the right.")

    def _visit(self, node: Any, start: Steps) -> None:
        """Replaces each of the library's comparisons with a FilterTest. `start` is the steps that lead to `node`."""
        if isinstance(node, Child | Descendants):
            self._visit(node.left, start)
            between = (PathStep(StepKind.DESCENDANTS),) if isinstance(node, Descendants) else ()
            self._visit(node.right, (*_steps_of(node.left, start), *between))
        elif isinstance(node, Filter):
            node.expressions = [self._test(each, (*start, PathStep(StepKind.FILTER))) for each in node.expressions]
        elif isinstance(node, Sub):
            import regex

            node.regex = SimpleNamespace(sub=partial(regex.compile(node.expr).sub, timeout=_SUB_SECONDS))  # type: ignore[assignment]
        else:
            for side in _sides(node):
                self._visit(side, start)
                if isinstance(node, Operation) and isinstance(side, str) and node.op_symbol != "+":
                    self.mistakes.append(f"{side} is not a number. For a field, write @.{side} in a filter.")

    def _test(self, node: Any, start: Steps) -> JSONPath:
        if not isinstance(node, Expression):
            node.operands = [self._test(each, start) for each in node.operands]
            return node  # type: ignore[no-any-return]
        operands = [each for each in (node.target, node.value) if isinstance(each, JSONPath)]
        for operand in operands:
            self._visit(operand, start)
        test = FilterTest(node, [_steps_of(each, start) for each in operands])
        self.tests.append(test)
        self.mistakes += _mistakes_in(test)
        return test


def _is_literal(token: Any) -> bool:
    return token.type in _LITERALS and (token.type != "ID" or getattr(token, "quoted", False))


def _sides(node: object) -> list[object]:
    return [getattr(node, side) for side in ("left", "right") if hasattr(node, side)]


def _mistakes_in(test: FilterTest) -> Iterator[str]:
    if test.operator == "=~" and test.regex_error:
        yield f"{test.value} is not a valid regex: {test.regex_error}."
    if isinstance(word := test.value, BareWord):
        if constant := _CONSTANTS.get(word.lower()):
            yield f'{word} is not a value in a filter. Write {constant}, or "{word}" for the string.'
        elif test.operator not in ("==", "!=", "=~"):
            yield word.advice


def _syntax_hint(source: str) -> str:
    if "[?" not in source.replace(" ", ""):
        return ""
    return '\nA filter compares with ==, !=, <, <=, >, >= or =~ "REGEX", and joins tests with && and ||.'


def _steps_of(node: Any, start: Steps = ()) -> Steps:
    if isinstance(node, Child):
        return _steps_of(node.right, _steps_of(node.left, start))
    if isinstance(node, Descendants):
        return _steps_of(node.right, (*_steps_of(node.left, start), PathStep(StepKind.DESCENDANTS)))
    if isinstance(node, Fields):
        return (*start, PathStep(StepKind.KEY, node.fields))
    if isinstance(node, Root):
        return ()
    if type(node) is This:
        return start
    if kind := _KINDS.get(type(node)):
        return (*start, PathStep(kind))
    first = next((side for side in _sides(node) if isinstance(side, JSONPath)), None)
    return (*(_steps_of(first, start) if first else start), PathStep(StepKind.OTHER))
