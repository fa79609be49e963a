"""What a step is to get."""

import re
from dataclasses import dataclass, replace
from typing import Any

from a2atap.client.a2a_client import CallResult
from a2atap.model.states import BAD_STATES
from a2atap.protocol import operations as op
from a2atap.protocol.schema.validation import shown
from a2atap.query.eval.conditions import EVERYTHING, Clause, Condition, clauses_of
from a2atap.query.eval.env_masker import EnvMasker
from a2atap.query.eval.evidence import EvidenceBuilder
from a2atap.query.eval.redacted import Redactions
from a2atap.query.eval.search import strings_in
from a2atap.query.eval.warnings import near_miss, partly_met
from a2atap.query.language.binder import Binder
from a2atap.query.language.parser import parse_condition
from a2atap.query.rows import Content, Row
from a2atap.query.sources import CALLS, DELEGATIONS
from a2atap.query.vocabulary import Vocabulary
from a2atap.util import jsontext
from a2atap.util.errors import BadInput
from a2atap.util.text import did_you_mean, elapsed
from a2atap.util.userfiles.yamlfile import YamlFile
from a2atap.util.values import Json, get_in, members

_KEYS = ("response_status", "response_contains", "state", "condition", "timeout_ms")
_FREE_FORM = ("data", "metadata")
_ALL_IS_WELL = {"status": 200, "error": None, "ended": "ok", "state": "completed"}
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
    cautious: Condition = EVERYTHING
    """The same condition, but in doubt about look-alike characters."""

    def warnings(self, peer: str, outcome: CallResult) -> tuple[str, ...]:
        if self.condition is None or self.condition.truth(row := _row(peer, outcome)) is not True:
            return ()
        return tuple(filter(None, (partly_met(self.condition, row), near_miss(self.cautious, row))))

    def misses(self, peer: str, outcome: CallResult, *, is_sabotaged: bool) -> list[str]:
        """A failure is a miss too, unless the step asks for it. `is_sabotaged` if the step has a fault."""
        found, trouble = [], outcome.shortfall
        got = trouble or (f"the reply {shown(reply, 200)}" if (reply := outcome.answer.reply) else "no text")
        if self.status and not re.fullmatch(self.status.replace("x", "."), str(outcome.status)):
            found.append(f"expected HTTP {self.status}, and got {f'HTTP {outcome.status}' if outcome.status else got}")
        if self.state and self.state != outcome.state:
            found.append(
                f"expected the state {self.state}, and got {outcome.state or trouble or 'a message, with no task'}"
            )
        found += [f"expected {shown(text)}, and got {got}" for text in self.contains if not _has(outcome, text)]
        if self.condition and self.condition.truth(row := _row(peer, outcome)) is not True:
            unmet = [clause for clause in clauses_of(self.condition) if clause.truth(row) is not True]
            found += EvidenceBuilder(EnvMasker([self.written])).describe(row, unmet).findings or [
                f"misses {self.written}"
            ]
        if self.seconds and outcome.duration > self.seconds:
            found.append(f"expected an answer within {elapsed(self.seconds)}, and it took {elapsed(outcome.duration)}")
        if found or self.state or (self.status and self._is_content_with_its_status(outcome, is_sabotaged)):
            return found
        if any(_is_about_the_failure(outcome, text) for text in self.contains):
            return []
        if not (trouble or outcome.state in BAD_STATES) or self._describes_the_failure(peer, outcome):
            return []
        return [f"got {trouble}" if trouble else f"the task is {outcome.state}, with {got}"]

    @staticmethod
    def _is_content_with_its_status(outcome: CallResult, is_sabotaged: bool) -> bool:
        """As in a2a-testbed, whatever a whole answer says. One that broke by itself is no answer."""
        return is_sabotaged or bool(outcome.error) or not outcome.shortfall

    def _describes_the_failure(self, peer: str, outcome: CallResult) -> bool:
        """Whether a clause holds that would not if all had gone well, or that names the task's bad state."""
        real, sound = _row(peer, outcome), _row(peer, outcome, **_ALL_IS_WELL)
        holding = [each for each in clauses_of(self.condition or EVERYTHING) if each.truth(real) is True]
        return any(each.truth(sound) is not True or _names(each, outcome.state) for each in holding)


def _names(clause: Clause, state: str | None) -> bool:
    return state in BAD_STATES and state in (clause.value if isinstance(clause.value, list) else [clause.value])


def _has(outcome: CallResult, text: str) -> bool:
    """The protocol's own keys count only for a text that is written as JSON."""
    bodies = [_own_words(event.body) for event in outcome.events]
    free = bodies if '"' in text else [member for _, key, member in members(bodies) if key in _FREE_FORM]
    said = strings_in([body for body in bodies if get_in(body, "error") is None])
    return any(text in each for each in (outcome.answer.text, *said, *map(jsontext.dump, free), *_complaints(outcome)))


def _complaints(outcome: CallResult) -> list[str]:
    """What its errors say, with their codes and without their keys."""
    errors = [event.body for event in outcome.events if event.error]
    return [str(member) for _, _, member in members(errors) if isinstance(member, str | int)]


def _is_about_the_failure(outcome: CallResult, text: str) -> bool:
    bodies = [event.body for event in outcome.events if event.error]
    if outcome.state in BAD_STATES:
        bodies.append(status := _own_words(get_in(outcome.answer.task, "status")))
        said = [*strings_in(status)]
    else:
        said = _complaints(outcome)
    return any(text in each for each in said) or ('"' in text and text in jsontext.dump(bodies))


def _own_words(body: Json) -> Json:
    """Neither the question, which a history repeats, nor ids and times, which hold any few digits by chance."""
    if isinstance(body, list):
        return [*map(_own_words, body)]
    if not isinstance(body, dict) or body.get("role") == "ROLE_USER":
        return None if isinstance(body, dict) else body
    return {
        key: value if key in ("parts", "metadata") else _own_words(value)
        for key, value in body.items()
        if not (key in ("id", "timestamp", "role") or key.endswith(("Id", "Ids")))
    }


def _row(peer: str, outcome: CallResult, **instead: Json) -> Row:
    a2a_request, results = outcome.a2a_request, [event.body for event in outcome.events if not event.error]
    fields = {
        "id": "",
        "peer": peer,
        "method": a2a_request.method,
        "version": a2a_request.dialect.version,
        "binding": a2a_request.dialect.binding,
        "status": outcome.status or None,
        "error": outcome.error,
        "ended": outcome.ended.value,
        "task_id": outcome.task_id or a2a_request.task_id,
        "duration": outcome.duration,
        "text": a2a_request.text,
        "request": a2a_request.params,
        "response": results if a2a_request.method in op.STREAMS else next(iter(results), None),
        "state": outcome.state,
        "reply": outcome.answer.reply,
    }
    return Row(_STEPS, fields | instead, lambda _: Content(None))


def read_expectation(file: YamlFile, step: Any, names: list[str]) -> Expectation:
    vocabulary = Vocabulary(names)
    entry = {} if isinstance(step.get("expect"), str) else file.mapping(step, "expect")
    if "extensions" in entry:
        raise file.mistake("a2atap does not call MCP servers to check extensions. Use a hook.", entry, "extensions")
    file.check_keys(entry, _KEYS)
    for key in (each for each in entry if entry[each] in (None, "", [], [""], 0)):
        raise file.mistake(f"{key} is empty or 0, so it would check nothing.", entry, key)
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
        condition: Condition | None = None
        cautious: Condition = EVERYTHING
        if key in holder:
            condition = Binder(vocabulary, Redactions()).condition(_STEPS, parsed := parse_condition(written), has=True)
            cautious = Binder(vocabulary, Redactions(), doubts_lookalikes=True).condition(_STEPS, parsed, has=True)
    milliseconds = file.number(entry, "timeout_ms")
    contains = tuple(file.texts(entry, "response_contains"))
    return Expectation(status, contains, state, condition, written, milliseconds and milliseconds / 1000, cautious)
