"""Translates conditions to SQL. Every value is a bound parameter.

SQL's NULL follows the same three-valued logic as `Unknown`. A clause that SQL can't evaluate, such as a search of a
body, therefore becomes NULL. Only the rows whose result is then NULL are decoded and evaluated in Python.
"""

import json
import sqlite3
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from sqlalchemy import Boolean, ColumnElement, and_, case, false, func, literal, not_, null, or_, true, type_coerce

from a2atap.query.eval.conditions import All, Clause, Condition, Not
from a2atap.query.eval.lengths import LengthClause
from a2atap.query.eval.operators import ORDERINGS
from a2atap.query.rows import Content
from a2atap.query.sources import Type
from a2atap.store.read.columns import Columns, uncertainty_column
from a2atap.util.errors import BadInput
from a2atap.util.text import encodable

_UNKNOWN = type_coerce(null(), Boolean)
_LARGEST_INTEGER = 2**63 - 1


class Pushdown:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._callbacks: list[Callable[[Any], bool | None]] = []
        db.create_function("evaluate_clause", 2, lambda number, value: self._callbacks[number](value))

    def translate(self, condition: Condition, columns: Columns) -> ColumnElement[bool]:
        if isinstance(condition, Clause):
            return self._clause(condition, columns)
        if isinstance(condition, Not):
            return not_(self.translate(condition.inner, columns))
        members = [self.translate(member, columns) for member in condition.members]
        return and_(true(), *members) if isinstance(condition, All) else or_(false(), *members)

    def _clause(self, clause: Clause, columns: Columns) -> ColumnElement[bool]:
        if clause.field.name not in columns or clause.spans_events:
            return _UNKNOWN
        column = columns[clause.field.name]
        native = _native(clause, column)
        if native is None:
            present: ColumnElement[bool] = func.evaluate_clause(self._register(clause), column, type_=Boolean)
        else:
            present = not_(native) if clause.negated else native
        is_uncertain = columns.get(uncertainty_column(clause.field.name))
        uncertain = [] if is_uncertain is None else [(is_uncertain, _UNKNOWN)]
        return case(*uncertain, (column.is_(None), literal(_evaluate(clause, None), Boolean)), else_=present)

    def _register(self, clause: Clause) -> int:
        """Makes the clause callable from SQL, which is cheaper than building a Row. Returns the callback's index."""
        if clause.field.type is Type.LIST:
            self._callbacks.append(lru_cache(1024)(lambda listed: _evaluate(clause, json.loads(listed))))
        elif clause.field.vocabulary:
            self._callbacks.append(lru_cache(1024)(lambda name: _evaluate(clause, name)))
        elif clause.field.type is Type.BOOLEAN:
            self._callbacks.append(lambda number: _evaluate(clause, bool(number)))
        else:
            self._callbacks.append(lambda value: _evaluate(clause, value))
        return len(self._callbacks) - 1


def _evaluate(clause: Clause, value: object) -> bool | None:
    try:
        truth = clause.truth_of(Content(value))
    except BadInput:  # SQLite would hide this error. It is raised again when Python evaluates the row
        return None
    return truth if isinstance(truth, bool) else None


def _native(clause: Clause, column: ColumnElement[Any]) -> ColumnElement[bool] | None:
    """Translates a clause on a non-null column to SQL operators. Returns None if they could disagree with ours."""
    field, operator = clause.field, clause.operator
    values = clause.value if isinstance(clause.value, list) else [clause.value]
    may_have_placeholders = field.type is Type.TEXT and not field.vocabulary
    if isinstance(clause, LengthClause):
        return None
    if field.type is Type.LIST or may_have_placeholders or not all(map(_can_be_bound, values)):
        return None
    if operator in ("==", "in"):
        return column.in_(values)
    if operator in ("!=", "not in"):
        return column.not_in(values)
    ordered: ColumnElement[bool] | None = ORDERINGS[operator](column, clause.value) if operator in ORDERINGS else None
    return ordered


def _can_be_bound(value: object) -> bool:
    if isinstance(value, str):
        return encodable(value) == value
    return isinstance(value, float) or (isinstance(value, int) and abs(value) <= _LARGEST_INTEGER)
