"""Parses rewrite rules from `--rewrite` options and `--rules` files."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from a2atap.model.action_catalog import ACTIONS
from a2atap.model.traffic import CallKind
from a2atap.query.eval.conditions import Condition, clauses_of
from a2atap.query.eval.redacted import Redactions
from a2atap.query.language.binder import Binder
from a2atap.query.language.parser import parse_condition, unquote
from a2atap.query.language.syntax import QueryError
from a2atap.query.vocabulary import Vocabulary
from a2atap.rewrite.actions.registry import TRANSPORT_ACTIONS, build_action
from a2atap.rewrite.context import REQUEST_FIELDS, REQUESTS
from a2atap.rewrite.rules import RewriteRule
from a2atap.util.errors import BadInput
from a2atap.util.text import did_you_mean
from a2atap.util.userfiles.yamlfile import YamlFile

_WORD = re.compile(r"""\s*([^\s=]+)(?:=("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\S*))?""", re.DOTALL)
_MODIFIERS = ("times", "after", "chance", "forward")
_KIND_OF_FIELD = {"model": CallKind.MODEL, "tool": CallKind.MCP}
_KEYS = ("name", "when", "do", *_MODIFIERS)


class RuleParser:
    def __init__(
        self, peers: Iterable[str], *, finds_peers: bool = False, fields: Sequence[str] = REQUEST_FIELDS
    ) -> None:
        """`fields` are the names that a rule's condition may use."""
        self._fields = fields
        self._binder = Binder(Vocabulary(peers, finds_peers=finds_peers), Redactions())

    def parse(self, text: str, folder: Path | None = Path()) -> RewriteRule:
        """Parses `ACTION [times=N] [after=N] [chance=P] [forward=true] [when CONDITION]`, or raises BadInput."""
        rule, position = None, 0
        try:
            while word := _WORD.match(text, position):
                name, value, position = word[1], word[2], word.start(1)
                if value and value[0] in "\"'\u201c\u2018":
                    if len(value) < 2 or value[-1] != value[0]:
                        raise BadInput("this value's quote is never closed, or is a curly one.")
                    value = unquote(value)
                if rule is None:
                    rule = RewriteRule(text.strip(), build_action(name, value, folder))
                elif name == "when" and value is None:
                    position = word.end()
                    rule.when = self.condition(text[position:])
                    _check_kinds(rule)
                    break
                elif name not in _MODIFIERS:
                    hint = did_you_mean(name, (*_MODIFIERS, "when"))
                    raise BadInput(f"unexpected {name}. {hint} A value with spaces goes in quotes.")
                else:
                    _set_modifier(rule, name, value or "")
                position = word.end()
            else:
                if rule is None or text[position:].strip():
                    raise BadInput("a rule is ACTION[=VALUE], as `a2atap faults` lists them, with no spaces at the =.")
        except BadInput as error:
            located = QueryError(str(error), position + getattr(error, "position", 0))
            raise BadInput(f"in the rule: {located.problem}\n{located.pointed_at(text)}") from None
        return rule

    def read(self, path: Path) -> list[RewriteRule]:
        file = YamlFile(path)
        if isinstance(file.root, dict):
            file.check_keys(file.root, ("rules",))
        listed = file.root.get("rules") if isinstance(file.root, dict) else None
        if not (isinstance(listed, list) and listed):
            raise file.mistake("expected `rules:`, with a list of at least one rule under it.", file.root, "rules")
        for index, entry in enumerate(listed):
            if not isinstance(entry, dict):
                raise file.mistake(f"a rule has the keys {', '.join(_KEYS)}.", listed, index)
        return [self.entry(file, entry) for entry in listed]

    def entry(self, file: YamlFile, entry: Any) -> RewriteRule:
        file.check_keys(entry, _KEYS)
        do = {entry["do"]: None} if isinstance(entry.get("do"), str) else entry.get("do")
        names = [key for key in do if key != "forward"] if isinstance(do, dict) else []
        if len(names) != 1:
            raise file.mistake("a rule needs `do: {ACTION: VALUE}`, with exactly one action.", entry, "do")
        [name] = names
        holder, key = (do, name) if do is entry["do"] else (entry, "do")
        try:
            if name == "text" and not isinstance(do[name], str):
                raise BadInput("text takes a string. Put it in quotes.")
            value = None if do[name] is None or (do[name] is True and name in ACTIONS) else str(do[name])
            action = build_action(str(name), value, file.folder)
            rule = RewriteRule(str(entry.get("name") or (name if value is None else f"{name}={value}")), action)
            for holder in (entry, do):
                for key in [each for each in _MODIFIERS if each in holder]:
                    _set_modifier(rule, key, str(holder[key]).lower())
            holder, key = entry, "when"
            rule.when = self.condition(str(entry["when"] or "")) if "when" in entry else None
            _check_kinds(rule)
        except BadInput as error:
            excerpt = f"\n{error.pointed_at(str(entry['when'] or ''))}" if isinstance(error, QueryError) else ""
            raise file.mistake(f"{error}{excerpt}", holder, key, in_value=key != name or name in ACTIONS) from None
        return rule

    def condition(self, text: str) -> Condition:
        condition = self._binder.condition(REQUESTS, parse_condition(text))
        for clause in clauses_of(condition):
            if clause.field.name not in self._fields:
                problem = f"{clause.field.name} is not known when a request comes. Use: {', '.join(self._fields)}."
                raise QueryError(problem, max(text.find(clause.written.removeprefix("not ")), 0))
        return condition


def _check_kinds(rule: RewriteRule) -> None:
    """Refuses a rule that is plainly meant for model, MCP or HTTP calls, and could never fire on one."""
    clauses = list(clauses_of(rule.when)) if rule.when else []
    kinds = [clause for clause in clauses if clause.field.name == "kind"]
    if not kinds and (clause := next((each for each in clauses if each.field.name in _KIND_OF_FIELD), None)):
        name = clause.field.name
        raise BadInput(f'A2A calls have no {name}. Add kind == "{_KIND_OF_FIELD[name]}" to the condition.')
    is_for_others = kinds and all(each.operator == "==" and not each.negated and each.value != "a2a" for each in kinds)
    if is_for_others and not rule.action.is_on_transport:
        raise BadInput(f"this action is only for A2A calls. Other kinds take: {', '.join(TRANSPORT_ACTIONS)}.")


def _set_modifier(rule: RewriteRule, name: str, value: str) -> None:
    if name == "forward":
        if value not in ("true", "false") or not rule.action.short_circuit:
            raise BadInput(
                "forward is true or false, and goes with error, http, drop and hang. Other actions always forward."
            )
        rule.forward = value == "true"
    elif name == "chance":
        try:
            rule.chance = float(value)
        except ValueError:
            rule.chance = math.nan
        if not 0 <= rule.chance <= 1:
            raise BadInput(f"chance is a number from 0 to 1, such as 0.25, not {value}.")
    elif re.fullmatch(r"[0-9]{1,18}", value):
        setattr(rule, name, int(value))
    else:
        raise BadInput(f"{name} is a whole number, not {value}.")
