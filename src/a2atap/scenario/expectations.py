"""What a step is to get."""

import re
from dataclasses import dataclass, replace
from typing import Any

from a2atap.client.caller import Outcome
from a2atap.export.failures import BAD_STATES
from a2atap.model.errors import BadInput
from a2atap.model.text import did_you_mean, elapsed
from a2atap.model.values import Json, dig, list_at
from a2atap.model.yamlfile import YamlFile
from a2atap.query.binder import Binder
from a2atap.query.conditions import Condition, clauses_of
from a2atap.query.discretion import Discretion
from a2atap.query.evidence import Witness
from a2atap.query.parser import parse_condition
from a2atap.query.redacted import Redactions
from a2atap.query.rows import Content, Row
from a2atap.query.search import strings_in
from a2atap.query.sources import CALLS, DELEGATIONS
from a2atap.query.vocabulary import Vocabulary
from a2atap.wire import jsontext
from a2atap.wire import operations as op
from a2atap.wire.validation import shown

_KEYS = ("response_status", "response_contains", "state", "condition", "timeout_ms")
_OF_THE_CALL = "peer method version binding status error ended task_id duration text request response"
_STEPS = replace(
    CALLS,
    fields={name: CALLS.fields[name] for name in ("id", *_OF_THE_CALL.split())}
    | {name: DELEGATIONS.fields[name] for name in ("state", "reply")},
)


@dataclass(frozen=True)
class Expectation:
    status: str = ""
    contains: tuple[str, ...] = ()
    state: str = ""
    condition: Condition | None = None
    written: str = ""
    seconds: float | None = None

    def misses(self, peer: str, outcome: Outcome) -> list[str]:
        """An error is a miss too, unless the step says what it expects of that."""
        found, trouble = [], outcome.trouble or outcome.cut_short
        got = trouble or f"the reply {shown(outcome.answer.reply, 200)}"
        if self.status and not re.fullmatch(self.status.replace("x", "."), str(outcome.status)):
            found.append(f"expected HTTP {self.status}, and got {f'HTTP {outcome.status}' if outcome.status else got}")
        if self.state and self.state != outcome.state:
            found.append(
                f"expected the state {self.state}, and got {outcome.state or trouble or 'a message, with no task'}"
            )
        said = _said(outcome) if self.contains else []
        found += [
            f"expected {shown(text)}, and got {got}" for text in self.contains if not any(text in each for each in said)
        ]
        if self.condition and self.condition.truth(row := _row(peer, outcome)) is not True:
            unmet = [clause for clause in clauses_of(self.condition) if clause.truth(row) is not True]
            found += Witness(Discretion([self.written])).describe(row, unmet).findings or [f"misses {self.written}"]
        if self.seconds and outcome.duration > self.seconds:
            found.append(f"expected an answer within {elapsed(self.seconds)}, and it took {elapsed(outcome.duration)}")
        if not found and not (self.status or self.state or self._asks_about("status", "error", "ended", "state")):
            if trouble and not (self.contains and outcome.error):
                found.append(f"got {trouble}")
            elif outcome.state in BAD_STATES and not self.contains:
                found.append(f"the task is {outcome.state}, with {got}")
        return found

    def _asks_about(self, *names: str) -> bool:
        return self.condition is not None and any(each.field.name in names for each in clauses_of(self.condition))


def _said(outcome: Outcome) -> list[str]:
    """A task's history repeats the question, and that must not pass for the answer."""
    bodies = [_without_echo(event.body) for event in outcome.events]
    return [outcome.answer.text, *strings_in(bodies), *map(jsontext.dump, bodies)]


def _without_echo(body: Json) -> Json:
    if not isinstance(body, dict) or body.get("role") == "ROLE_USER":
        return None if isinstance(body, dict) else body
    kept = {
        key: _without_echo(value) if key in ("task", "statusUpdate", "status", "message") else value
        for key, value in body.items()
    }
    history = [each for each in list_at(body, "history") if dig(each, "role") != "ROLE_USER"]
    return kept | ({"history": history} if "history" in body else {})


def _row(peer: str, outcome: Outcome) -> Row:
    invocation, results = outcome.invocation, [event.body for event in outcome.events if not event.error]
    fields = {
        "id": "",
        "peer": peer,
        "method": invocation.method,
        "version": invocation.dialect.version,
        "binding": invocation.dialect.binding,
        "status": outcome.status or None,
        "error": outcome.error,
        "ended": outcome.ended.value,
        "task_id": outcome.task_id or invocation.task_id,
        "duration": outcome.duration,
        "text": invocation.text,
        "request": invocation.params,
        "response": results if invocation.method in op.STREAMS else next(iter(results), None),
        "state": outcome.state,
        "reply": outcome.answer.reply,
    }
    return Row(_STEPS, fields, lambda _: Content(None))


def read_expectation(file: YamlFile, step: Any, names: list[str]) -> Expectation:
    vocabulary = Vocabulary(names)
    entry = {} if isinstance(step.get("expect"), str) else file.mapping(step, "expect")
    if "extensions" in entry:
        raise file.mistake("a2atap does not call MCP servers to check extensions. Use a hook.", entry, "extensions")
    file.check_keys(entry, _KEYS)
    for key in (each for each in entry if entry[each] in (None, "", [])):
        raise file.mistake(f"{key} is empty, so it would check nothing.", entry, key)
    if (status := file.text(entry, "response_status").strip().lower()) and not re.fullmatch(
        r"[1-5](xx|[0-9]{2})", status
    ):
        raise file.mistake("response_status is a status such as 200, or a class such as 5xx.", entry, "response_status")
    with file.at(entry, "state"):
        if (state := file.text(entry, "state")) and not (state := vocabulary.canonical("state", state) or ""):
            raise BadInput(
                f"there is no such state. {did_you_mean(file.text(entry, 'state'), vocabulary.names('state'))}"
            )
    holder, key = (entry, "condition") if entry or not isinstance(step.get("expect"), str) else (step, "expect")
    with file.at(holder, key):
        written = file.text(holder, key)
        binder = Binder(vocabulary, Redactions())
        condition = binder.condition(_STEPS, parse_condition(written), has=True) if key in holder else None
    milliseconds = file.number(entry, "timeout_ms")
    contains = tuple(file.texts(entry, "response_contains"))
    return Expectation(status, contains, state, condition, written, milliseconds and milliseconds / 1000)
