"""The SQL expressions for the fields that can be read without decoding a body."""

from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, String, case, cast, exists, func, literal, select, type_coerce
from sqlalchemy.types import JSON

from a2atap.model.states import STATES, Phase
from a2atap.model.traffic import NO_PEER, EndReason
from a2atap.query.sources import CAPTURED_SOURCES, Source
from a2atap.store.read.tables import TABLES

type Columns = dict[str, ColumnElement[Any]]

_AS_STORED = ("id", "call", "task", "parent", "delegation", "ended_at", "link", "peer", "position", "answer")
_OPEN_STATES = [state for state, phase in STATES.items() if phase is not Phase.TERMINAL]
_PREFIXES = {"calls": "c", "events": "e", "delegations": "d", "model_calls": "m", "tool_calls": "t", "http_calls": "h"}
_REFERENCES = {"call": "c", "delegation": "d", "parent": "d"}
_RENAMED = {"from": "from_state", "to": "to_state", "server": "peer"}
_SINCE_START = {"duration": "ended_at", "first_event": "first_event_at"}


@lru_cache(maxsize=32)
def columns_of(source: Source, live_runs: tuple[int, ...]) -> Columns:
    """Returns a source's columns by field name. The result is cached, so don't change it.

    Names that start with an underscore are not fields. They hold what is needed to load the other fields.
    """
    stored = TABLES[source.name].c
    columns: Columns = {f"_{name}": stored[name] for name in _AS_STORED if name in stored}
    for field in source.fields:
        name = _RENAMED.get(field, field)
        if field in _SINCE_START:
            columns[field] = func.round(stored[_SINCE_START[field]] - stored.at, 6)
        elif field in _REFERENCES:
            columns[field] = _prefixed(_REFERENCES[field], stored[name])
        elif name in stored:
            columns[field] = stored[name]
    if source.name in _PREFIXES:
        columns["id"] = _prefixed(_PREFIXES[source.name], stored.id)
    if source.name == "tasks":
        columns |= {"id": stored.task_id, "states": _states(stored.id)}
    columns |= {uncertainty_column(field): is_uncertain for field, is_uncertain in _undecodable_fields(source).items()}
    if "agent" in source.fields:
        columns["agent"] = agent_column(stored.run, stored.peer)
        columns[uncertainty_column("agent")] = columns["agent"].is_(None)
    if source.name == "delegations" or source in CAPTURED_SOURCES:
        columns |= _caller(stored.caller, stored.at)
        columns[uncertainty_column("parent")] = stored.parent.is_(None) & stored.caller.is_distinct_from(NO_PEER)
    if source.name == "calls":
        delegations = TABLES["delegations"].alias().c
        caller, at = (
            select(each).where(delegations.id == stored.delegation).scalar_subquery()
            for each in (delegations.caller, delegations.at)
        )
        columns |= _caller(caller, func.coalesce(at, stored.at))
    if "ended" in stored:
        abandoned = (stored.ended == EndReason.OPEN.value) & stored.run.not_in(live_runs)
        ended = case((abandoned, EndReason.INTERRUPTED.value), else_=stored.ended)
        columns["ended" if "ended" in source.fields else "_ended"] = ended
    return columns


def uncertainty_column(field: str) -> str:
    """Returns the name of the column that is true where a field's stored value may be wrong.

    That happens when undecodable bytes may have held the real value, or when the tap could not tell who made a call.
    """
    return f"_uncertain_{field}"


def _caller(stored: ColumnElement[Any], delegated_at: ColumnElement[Any]) -> Columns:
    return {
        "caller": func.nullif(stored, NO_PEER),
        uncertainty_column("caller"): stored.is_(None),
        "_delegated_at": delegated_at,
    }


def agent_column(run: ColumnElement[Any], peer: ColumnElement[Any]) -> ColumnElement[Any]:
    """The name on the peer's latest card."""
    cards = TABLES["cards"].alias().c
    named = select(cards.name).where(cards.run == run, cards.peer == peer, cards.name.is_not(None))
    return named.order_by(cards.id.desc()).limit(1).scalar_subquery()


def _undecodable_fields(source: Source) -> Columns:
    stored = TABLES[source.name].c
    match source.name:
        case "events":
            return dict.fromkeys(("text", "state"), stored.kind == "undecodable")
        case "calls":
            return {"error": _has_undecodable_event(stored.id, only_if=stored.error.is_(None))}
        case "delegations":
            return {
                "error": _has_undecodable_event(stored.call, only_if=stored.error.is_(None)),
                "state": _has_undecodable_event(stored.call, only_if=stored.state.is_(None) | stored.ended_at.is_(None))
                | _ends_undecodable(stored.task, stored.state),
                "text": stored.text.is_(None),
            }
        case "model_calls" | "tool_calls" | "http_calls":
            return {"error": stored.error.is_(None) & stored.ended_at.is_(None)}
        case "tasks":
            delegations = TABLES["delegations"].alias().c
            in_first_call = _has_undecodable_event(
                delegations.call, delegations.id == stored.delegation, only_if=stored.ended_at.is_(None)
            )
            return {"state": in_first_call | _ends_undecodable(stored.id, stored.state)}
    return {}


def _has_undecodable_event(
    call: ColumnElement[Any], *joins: ColumnElement[bool], only_if: ColumnElement[bool]
) -> ColumnElement[bool]:
    frames, events = TABLES["frames"].alias().c, TABLES["events"].alias().c
    undecodable = exists().where(*joins, frames.exchange == call, events.id == frames.id, events.kind == "undecodable")
    return case((only_if, undecodable), else_=False)  # with AND, SQLite would search the frames of every row


def _ends_undecodable(task: ColumnElement[Any], state: ColumnElement[Any]) -> ColumnElement[bool]:
    """Whether an open task's last event, such as the reply to a poll or to a later turn, is undecodable."""
    events = TABLES["events"].alias().c
    last = select(events.kind).where(events.task == task).order_by(events.id.desc()).limit(1).scalar_subquery()
    return case((state.in_(_OPEN_STATES), last.is_not_distinct_from("undecodable")), else_=False)


def _prefixed(prefix: str, number: ColumnElement[Any]) -> ColumnElement[str]:
    return literal(prefix) + cast(number, String)


def _states(task: ColumnElement[Any]) -> ColumnElement[Any]:
    steps = TABLES["transitions"].c
    # The index on `task` gives them in the order of their ids.
    listed = select(func.json_group_array(steps.to_state)).where(steps.task == task).scalar_subquery()
    return type_coerce(listed, JSON)
