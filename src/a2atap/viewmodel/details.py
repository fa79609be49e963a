"""The data of the HTML page's detail panel, for each agent, delegation, call and event."""

from collections.abc import Callable, Iterable
from functools import partial

from a2atap.query.rows import Row
from a2atap.util import jsontext
from a2atap.util.text import elapsed, escape_controls, one_line, pluralize
from a2atap.util.values import Json, Object, list_at, string_at
from a2atap.viewmodel.failures import call_failure
from a2atap.viewmodel.time_shares import SHARES

LONGEST_PAYLOAD = 200_000
ALL_PAYLOADS = 32_000_000
"""Limits in characters, because a browser has to parse the whole page before it shows anything."""

_MAX_LINKS = 200
_DELEGATION_FIELDS = ("caller", "parent", "link", "task_id", "turns", "at")
_TIMES = {"duration": "duration", **dict(SHARES.values())}
_CALL_FIELDS = ("url", "version", "binding", "status", "ended", "task_id", "rewritten", "replayed", "at")


class DetailModels:
    """Builds detail models: a heading, facts, sections of text or JSON, and the ids of related calls."""

    def __init__(self) -> None:
        self._characters_left = ALL_PAYLOADS

    @staticmethod
    def caller(name: str, meaning: str, delegations: int) -> Object:
        return _detail(name, {"stands for": meaning, "sent": pluralize(delegations, "delegation")}, [], [])

    def agent(self, name: str, card: Row | None, delegations: int, other_calls: list[str]) -> Object:
        body = card["body"] if card else None
        skills = [string_at(skill, "name") or string_at(skill, "id") or "?" for skill in list_at(body, "skills")]
        facts = {
            "name": card["name"] if card else None,
            "version": string_at(body, "version"),
            "skills": ", ".join(skills),
            "signature": card["signature"] if card else None,
            "card": None if card else "not fetched in this run",
            "received": pluralize(delegations, "delegation"),
        }
        section = partial(self._section, card.handle if card else "")
        sections = [section("Description", lambda: string_at(body, "description")), section("Card", lambda: body)]
        return _detail(name, facts, sections, other_calls)

    def delegation(self, row: Row, outcome: str, calls: list[str]) -> Object:
        facts = {"outcome": outcome} | {label: _seconds(row[field]) for field, label in _TIMES.items()}
        section = partial(self._section, row["id"])
        sections = [section("Asked", lambda: row["text"]), section("Answered", lambda: row["reply"])]
        return _detail(f"{row['id']} · {row['peer']}", facts | _fields(row, _DELEGATION_FIELDS), sections, calls)

    def call(self, row: Row) -> Object:
        failure = call_failure(row)
        facts = {"failure": failure, "duration": _seconds(row["duration"]), "first event": _seconds(row["first_event"])}
        section = partial(self._section, row["id"])
        sections = [
            section("Request", lambda: _full_content(row, "request")),
            section("Reply", lambda: _full_content(row, "response")),
            section("Request headers", lambda: row["headers"], is_open=False),
            section("Reply headers", lambda: row["response_headers"], is_open=False),
        ]
        heading = f"{row['id']} · {row['peer']} · {row['method']}"
        detail = _detail(heading, facts | _fields(row, _CALL_FIELDS), sections, [])
        return detail | {"failed": bool(failure), "within": row["delegation"]}

    def event(self, row: Row) -> Object:
        section = partial(self._section, row["call"])
        sections = [section("Text", lambda: row["text"]), section("Event", lambda: row["body"])]
        facts = _fields(row, ("state", "task_id", "at"))
        return _detail(f"{row['id']} · {row['peer']} · {row['kind']}", facts, sections, []) | {"within": row["call"]}

    def _section(self, handle: str, title: str, load: Callable[[], Json], *, is_open: bool = True) -> Object | None:
        if self._characters_left <= 0:
            return {"title": title, "text": f"Left out of so large a page: see `a2atap show {handle}`.", "open": True}
        if not (value := load()):
            return None
        is_json = not isinstance(value, str)
        whole = jsontext.dump(value, indent=2) if is_json else value
        text = escape_controls(whole[:LONGEST_PAYLOAD])
        if len(whole) > LONGEST_PAYLOAD:
            text += f"\n… `a2atap show {handle}` has more."
        self._characters_left -= len(text)
        return {"title": title, "text": text, "json": is_json, "open": is_open}


def _full_content(row: Row, field: str) -> Json:
    """Return a field's value together with what the value leaves out: errors, and bytes that would not decode."""
    content = row.content(field)
    if not content.also:
        return content.value
    parts: list[Json] = []
    if isinstance(content.value, list):
        parts += content.value
    elif content.value is not None:
        parts.append(content.value)
    parts += content.also
    return parts[0] if len(parts) == 1 else parts


def _seconds(seconds: float | None) -> str | None:
    return elapsed(seconds) if seconds else None


def _fields(row: Row, fields: Iterable[str]) -> Object:
    return {field.replace("_", " "): "yes" if row[field] is True else row[field] for field in fields}


def _detail(heading: str, facts: Object, sections: list[Object | None], calls: list[str]) -> Object:
    first_and_last = calls if len(calls) <= _MAX_LINKS else calls[: _MAX_LINKS // 2] + calls[-_MAX_LINKS // 2 :]
    return {
        "heading": one_line(heading, 200),
        "facts": [[label, one_line(str(value), 500)] for label, value in facts.items() if value],
        "sections": [section for section in sections if section],
        "calls": first_and_last,
        "callCount": len(calls),
    }
