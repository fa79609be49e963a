"""Parses queries and assertions, and explains syntax errors."""

import re
from functools import cache
from importlib.resources import files
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args
from lark.exceptions import VisitError
from lark.tree import Meta

from a2atap.query.eval.lookalikes import character_name
from a2atap.query.language.syntax import (
    Aggregate,
    Assertion,
    Before,
    Comparison,
    Count,
    Every,
    Expression,
    Junction,
    Literal,
    Negation,
    QueryError,
    Selection,
    Word,
)
from a2atap.query.language.typos import closest_match
from a2atap.util.errors import BadInput
from a2atap.util.text import did_you_mean, escape_controls, seconds_in

_MAX_DEPTH = 40
_MAX_LENGTH = 100_000
_MAX_COMPARISONS = 500  # SQLite allows a depth of 1,000, and each `or` in a chain adds a level
_CURLY_QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb"
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_OPEN_QUANTIFIER = re.compile(r"\b(any|all)\s*\(")
_FUNCTION_NAME = re.compile(r"(\w+)\s*$")
_AGGREGATES = ("sum", "min", "max", "mean")
_AGGREGATE_EXAMPLE = "sum(turns) < 10 over delegations"
_EVERY_EXAMPLE = 'every delegation has state == "completed"'
_QUERY_EXAMPLE = 'tasks where state == "failed"'
_IN_CONDITIONS = ("len", "any", "all")
_NEEDS_A_QUANTIFIER = "an assertion starts with a quantifier or an aggregate, as in `every call has len(text) > 0`."
_FUNCTION_HINTS = {
    **dict.fromkeys(("avg", "average"), "Did you mean mean?"),
    **dict.fromkeys(("length", "size"), "Did you mean len?"),
    "total": "Did you mean sum?",
    "count": "To count rows, write `exactly N`, `at least N` or `at most N`. For the items of a list, write len(...).",
}
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", '"': '"', "'": "'"}
_QUANTIFIERS = ("no", "some", "exactly", "at least", "at most", "every")
_OTHER_QUANTIFIERS = {"all": "every", "each": "every", "any": "some", "none": "no"}
_OPERATORS = ("contains", "matches", "in", "not in", "exists", "through")
_FROM_OTHER_LANGUAGES = {
    "=": "==",
    "===": "==",
    "is": "==",
    "<>": "!=",
    "&&": "and",
    "||": "or",
    "!": "not",
    "=~": "matches",
}
# How to describe the expected input. The first terminal here that the parser would accept is used.
_EXPECTED = {
    "COUNT": "a whole number",
    "OPERATOR": f"an operator: ==, !=, <, <=, >, >=, {', '.join(_OPERATORS)}",
    "NUMBER": 'a value: a "string" in quotes, a number, a duration such as 2s, a [list], or env("NAME")',
    "STRING": "a name in quotes",
    "OPERAND": "a field or a JSONPath",
    "_NO": f"a quantifier: {', '.join(_QUANTIFIERS)}",
    "SOURCE": "a source, such as calls or delegations",
    "LPAR": "(",
}
_CONTINUATIONS = {"_WHERE": "where", "_AND": "and", "_OR": "or", "_HAS": "has", "_BEFORE": "before"}
_CONTINUATIONS |= {"COMMA": ",", "RSQB": "]", "RPAR": ")"}


def parse_assertion(text: str) -> Assertion:
    assertion: Assertion = _parse(text, "assertion")
    return assertion


def parse_selection(text: str) -> Selection:
    selection: Selection = _parse(text, "selection")
    return selection


def parse_condition(text: str) -> Expression:
    condition: Expression = _parse(text, "condition")
    return condition


@cache
def _parser() -> Lark:
    grammar = files(__package__).joinpath("grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", start=["assertion", "selection", "condition"], propagate_positions=True)


def _parse(text: str, start: str) -> Any:
    if len(text) > _MAX_LENGTH:
        raise BadInput(f"this is longer than the limit of {_MAX_LENGTH:,} characters.")
    try:
        tree = _parser().parse(text, start)
    except UnexpectedInput as error:
        raise _explain(error, text, start) from None
    level = [tree]
    for _ in range(_MAX_DEPTH):
        level = [child for node in level for child in getattr(node, "children", ())]
    if level:
        raise QueryError("this is nested too deeply.", 0)
    if sum(1 for _ in tree.find_data("comparison")) > _MAX_COMPARISONS:
        raise QueryError(f"this has more than the limit of {_MAX_COMPARISONS} comparisons. Use `in [...]`.", 0)
    try:
        return _SyntaxBuilder(text).transform(tree)
    except VisitError as error:
        raise error.orig_exc from None


def _explain(error: UnexpectedInput, text: str, start: str) -> QueryError:
    at_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
    position = len(text.rstrip()) if at_end else error.pos_in_stream or 0
    found = re.match(r"\w+|[=<>!&|~]+|.|", text[position:], re.DOTALL)
    word = "" if at_end or not found else found[0]
    if word and word in _CURLY_QUOTES:
        return QueryError(
            f"{word} is a curly quote, as word processors make them. Use a straight one: \" or '.", position
        )
    accepted = error.interactive_parser.accepts()  # type: ignore[no-untyped-call]
    if word in ('"', "'") and "STRING" in accepted:
        curly = " A curly quote does not close it." if set(text[position:]) & set(_CURLY_QUOTES) else ""
        return QueryError(f"this string is never closed.{curly}", position)
    if word in _FROM_OTHER_LANGUAGES:
        return QueryError(f"{word} is not an operator here. Did you mean {_FROM_OTHER_LANGUAGES[word]}?", position)
    if word == "(" and (name := _FUNCTION_NAME.search(text, max(position - 100, 0), position)):
        return QueryError(_misplaced_function(name[1]), name.start())
    if start == "assertion" and (opening := re.match(r"\s*(len|any|all)\s*\(", text)):
        return QueryError(_NEEDS_A_QUANTIFIER, opening.start(1))
    if "_OVER" in accepted:
        return QueryError(f"an aggregate ends with `over` and its rows, as in `{_AGGREGATE_EXAMPLE}`.", position)
    if "_BEFORE" in accepted and (at_end or len(text[:position].split()) == 1):
        first_word = text.split()[0]
        meant = _OTHER_QUANTIFIERS.get(first_word.lower())
        hint = f"Did you mean {meant}?" if meant else did_you_mean(first_word, _QUANTIFIERS)
        return QueryError(f"an assertion starts with a quantifier, or has `before` in the middle. {hint}", 0)
    if accepted == {"RPAR"} and not at_end and _OPEN_QUANTIFIER.search(text, 0, position):
        return QueryError("any(...) and all(...) go around the path alone, as in all($.a[*]) < 5.", position)
    if word == "has" and "_HAS" not in accepted:
        return QueryError("`has` comes once, and only with `every`. Did you mean `where` or `and`?", position)
    if at_end and "_HAS" in accepted:
        return QueryError(f"expected `has` and a condition, as in `{_EVERY_EXAMPLE}`.", position)
    if start == "selection" and len(text[:position].split()) == 1 and re.fullmatch(r"[=<>!]+", word):
        return QueryError(f"a query starts with a source, as in `{_QUERY_EXAMPLE}`.", 0)
    continuations = [name for terminal, name in _CONTINUATIONS.items() if terminal in accepted]
    if "$END" in accepted:
        continuations.append("the end")
    choices = " or ".join(name if name == "the end" else f"`{name}`" for name in continuations)
    expected = next((name for terminal, name in _EXPECTED.items() if terminal in accepted), choices)
    if len(word) == 1 and not word.isascii():
        word = character_name(word)
    meant = closest_match(word, [*continuations, *_OPERATORS]) if word.isalpha() and "NUMBER" not in accepted else None
    hint = f" Did you mean {meant}?" if meant else ""
    if word.isalpha() and "NUMBER" in accepted and "STRING" in accepted:
        hint = f' Did you mean "{word}"? A shell removes those quotes, unless the whole text is in single quotes.'
    return QueryError(f"expected {expected}, but found {word or 'the end'}.{hint}", position)


def _misplaced_function(name: str) -> str:
    if name in _AGGREGATES:
        return f"{name}(...) is an assertion of its own, as in `{_AGGREGATE_EXAMPLE}`."
    if name in _IN_CONDITIONS:
        return f"{name}(...) can't go here. The forms are len(x), all(x), all(len(x)), sum(x) and sum(len(x))."
    hint = _FUNCTION_HINTS.get(name.lower()) or did_you_mean(name, (*_AGGREGATES, *_IN_CONDITIONS))
    return f"there is no function {name}. {hint}"


def quote(text: str) -> str:
    """Returns the text as a one-line string literal of the language."""
    return '"{}"'.format(
        escape_controls(text.replace("\\", r"\\").replace('"', r"\"")).replace("\n", r"\n").replace("\t", r"\t")
    )


def unquote(token: str) -> str:
    """Returns the value of a string literal. An unknown escape keeps its backslash, so regexes need no doubling."""

    def unescape(match: re.Match[str]) -> str:
        return chr(int(match[1][1:], 16)) if len(match[1]) == 5 else _ESCAPED.get(match[1], match[0])

    joined = _ESCAPE.sub(unescape, token[1:-1]).encode("utf-16", "surrogatepass")
    return joined.decode("utf-16", "surrogatepass")


def _word(token: Token) -> Word:
    return Word(str(token), token.start_pos or 0)


def _operator(token: Token) -> Word:
    return Word(" ".join(token.split()), token.start_pos or 0)


@v_args(inline=True)
class _SyntaxBuilder(Transformer[Token, Any]):
    def __init__(self, text: str) -> None:
        super().__init__()
        self._text = text

    def _written(self, meta: Meta) -> Word:
        return Word(self._text[meta.start_pos : meta.end_pos], meta.start_pos)

    def no(self, rows: Selection) -> Count:
        return Count(0, 0, rows)

    def some(self, rows: Selection) -> Count:
        return Count(1, None, rows)

    def exactly(self, number: Token, rows: Selection) -> Count:
        return Count(int(number), int(number), rows)

    def at_least(self, number: Token, rows: Selection) -> Count:
        if int(number) == 0:
            raise QueryError("`at least 0` can never fail.", _word(number).position)
        return Count(int(number), None, rows)

    def at_most(self, number: Token, rows: Selection) -> Count:
        return Count(0, int(number), rows)

    every, before, negation = staticmethod(Every), staticmethod(Before), staticmethod(Negation)

    @v_args(inline=True, meta=True)
    def aggregate(
        self, meta: Meta, function: Token, measure: tuple[Word, bool], operator: Token, value: Literal, rows: Selection
    ) -> Aggregate:
        if function not in _AGGREGATES:
            problem = _NEEDS_A_QUANTIFIER if function in _IN_CONDITIONS else _misplaced_function(function)
            raise QueryError(problem, meta.start_pos)
        comparison = Comparison(None, *measure, _operator(operator), value, self._written(meta))
        return Aggregate(_word(function), comparison, rows)

    def selection(self, source: Token, where: Expression | None) -> Selection:
        return Selection(_word(source), where)

    def any_of(self, *members: Expression) -> Junction:
        return Junction(False, members)

    def all_of(self, *members: Expression) -> Junction:
        return Junction(True, members)

    def itself(self, operand: Token) -> tuple[Word, bool]:
        return _word(operand), False

    def length(self, operand: Token) -> tuple[Word, bool]:
        return _word(operand), True

    def bare(self, measure: tuple[Word, bool]) -> tuple[None, Word, bool]:
        return None, *measure

    def quantified(self, quantifier: Token, measure: tuple[Word, bool]) -> tuple[Word, Word, bool]:
        return _word(quantifier), *measure

    @v_args(inline=True, meta=True)
    def comparison(
        self, meta: Meta, operand: tuple[Word | None, Word, bool], operator: Token | None, value: Literal | None = None
    ) -> Comparison:
        return Comparison(*operand, _operator(operator) if operator else None, value, self._written(meta))

    def string(self, token: Token) -> Literal:
        return Literal("string", unquote(token), _word(token))

    def duration(self, token: Token) -> Literal:
        return Literal("duration", seconds_in(token), _word(token))

    def number(self, token: Token) -> Literal:
        return Literal("number", int(token) if token.lstrip("-").isdigit() else float(token), _word(token))

    def constant(self, token: Token) -> Literal:
        return (
            Literal("null", None, _word(token))
            if token == "null"
            else Literal("boolean", token == "true", _word(token))
        )

    @v_args(inline=True, meta=True)
    def env(self, meta: Meta, name: Token) -> Literal:
        return Literal("env", unquote(name), self._written(meta))

    @v_args(inline=True, meta=True)
    def items(self, meta: Meta, *items: Literal) -> Literal:
        return Literal("list", items, self._written(meta))
