"""The filter of a list, which is either a condition in the query language or plain text to search for."""

import re
from collections.abc import Iterator, Sequence
from heapq import merge

from a2atap.model.traffic import CallKind
from a2atap.query.eval.conditions import EVERYTHING, Condition
from a2atap.query.language.parser import parse_condition, quote
from a2atap.query.language.syntax import QueryError
from a2atap.query.rows import Row
from a2atap.query.sources import Source
from a2atap.query.tables import binder_for
from a2atap.store.read.recording import Recording

_LOOKS_LIKE_A_CONDITION = re.compile(r"""[=<>$("']|\b(contains|matches|exists|through)\b|\bin\s*\[""")
_SEARCHED_FIELDS = {
    "delegations": ("text", "reply"),
    "calls": ("request", "response"),
    "model_calls": ("model", "text", "reply"),
    "tool_calls": ("tool", "arguments", "reply"),
    "http_calls": ("url", "request", "response"),
    "tasks": ("body",),
    "findings": ("rule", "message"),
}


def conditions_of(recording: Recording, sources: Sequence[Source], text: str) -> dict[Source, Condition]:
    """Parse a filter for each of the sources that has its fields. Raises QueryError if none has.

    Plain text becomes a case-insensitive search.
    """
    if not text:
        return dict.fromkeys(sources, EVERYTHING)
    conditions: dict[Source, Condition] = {}
    errors = []
    for source in sources:
        written = text
        if not _LOOKS_LIKE_A_CONDITION.search(text):
            pattern = quote(f"(?i){re.escape(text)}")
            written = " or ".join(f"{name} matches {pattern}" for name in _SEARCHED_FIELDS[source.name])
        try:
            if source.kind is CallKind.A2A or recording.count(source):
                conditions[source] = binder_for(recording).condition(source, parse_condition(written))
        except QueryError as error:
            errors.append(error)
    if not conditions:
        raise max(errors, key=lambda error: error.position)  # of the source that understood the most
    return conditions


def matching_rows(recording: Recording, sources: Sequence[Source], text: str) -> Iterator[Row]:
    """Yield the rows that pass a filter, in time order."""
    conditions = conditions_of(recording, sources, text)
    found = (recording.filter_rows(source, condition) for source, condition in conditions.items())
    return (row for row, truth in merge(*found, key=lambda pair: pair[0].began) if truth is True)
