"""Parses a step's `expect`, and checks a call's result against it."""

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
from a2atap.scenario.spec.extensions import ExtensionCheck, read_extension_checks
from a2atap.util import jsontext
from a2atap.util.errors import BadInput
from a2atap.util.text import did_you_mean, elapsed
from a2atap.util.userfiles.yamlfile import YamlFile
from a2atap.util.values import Json, get_in, members

_KEYS = ("response_status", "response_contains", "state", "condition", "timeout_ms", "extensions")
_FREE_FORM = ("data", "metadata")
_SUCCESS_FIELDS = {"status": 200, "error": None, "ended": "ok", "state": "completed"}
_CALL_FIELDS = "peer method version binding status error ended task_id duration text request response"
_STEPS = replace(
    CALLS,
    fields={name: CALLS.fields[name] for name in ("id", *_CALL_FIELDS.split())}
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
    """The same condition, but undecided where look-alike characters could change the result. Used for warnings."""
    extensions: tuple[ExtensionCheck, ...] = ()
    """The checks for MCP delegates, which are run only if all else holds."""

    def warnings(self, peer: str, outcome: CallResult) -> tuple[str, ...]:
        if self.condition is None or self.condition.truth(row := _row(peer, outcome)) is not True:
            return ()
        return tuple(filter(None, (partly_met(self.condition, row), near_miss(self.cautious, row))))

    def failures(self, peer: str, outcome: CallResult, *, has_fault: bool) -> list[str]:
        """Returns a message for each expectation that the result doesn't meet.

        A failed call or task is also reported, unless the expectation describes that failure. `has_fault` says whether
        the step injects a fault.
        """
        found, trouble = [], outcome.shortfall
        got = trouble or (f"the reply {shown(reply, 200)}" if (reply := outcome.answer.reply) else "no text")
        if self.status and not re.fullmatch(self.status.replace("x", "."), str(outcome.status)):
            found.append(f"expected HTTP {self.status}, and got {f'HTTP {outcome.status}' if outcome.status else got}")
        if self.state and self.state != outcome.state:
            found.append(
                f"expected the state {self.state}, and got {outcome.state or trouble or 'a message, with no task'}"
            )
        found += [f"expected {shown(text)}, and got {got}" for text in self.contains if not _contains(outcome, text)]
        if self.condition and self.condition.truth(row := _row(peer, outcome)) is not True:
            unmet = [clause for clause in clauses_of(self.condition) if clause.truth(row) is not True]
            evidence = EvidenceBuilder(EnvMasker([self.written])).describe(row, unmet)
            found += evidence.findings or [f"misses {self.written}"]
        if self.seconds and outcome.duration > self.seconds:
            found.append(f"expected an answer within {elapsed(self.seconds)}, and it took {elapsed(outcome.duration)}")
        if found or self.state or (self.status and self._is_status_enough(outcome, has_fault)):
            return found
        if any(_is_about_the_failure(outcome, text) for text in self.contains):
            return []
        if not (trouble or outcome.state in BAD_STATES) or self._describes_the_failure(peer, outcome):
            return []
        return [f"got {trouble}" if trouble else f"the task is {outcome.state}, with {got}"]

    @staticmethod
    def _is_status_enough(outcome: CallResult, has_fault: bool) -> bool:
        """Whether a matching HTTP status is enough to pass, whatever the body says, as it is in a2a-testbed.

        It isn't enough if the response broke off and no fault was injected.
        """
        return has_fault or bool(outcome.error) or not outcome.shortfall

    def _describes_the_failure(self, peer: str, outcome: CallResult) -> bool:
        """Whether the condition expects this failure: a true clause names the bad state, or would fail on success."""
        real, successful = _row(peer, outcome), _row(peer, outcome, **_SUCCESS_FIELDS)
        holding = [each for each in clauses_of(self.condition or EVERYTHING) if each.truth(real) is True]
        return any(each.truth(successful) is not True or _names_bad_state(each, outcome.state) for each in holding)


def _names_bad_state(clause: Clause, state: str | None) -> bool:
    return state in BAD_STATES and state in (clause.value if isinstance(clause.value, list) else [clause.value])


def _contains(outcome: CallResult, text: str) -> bool:
    """Whether the response contains the text. The protocol's keys are searched only if the text has a quote in it."""
    bodies = [_agent_content(event.body) for event in outcome.events]
    free = bodies if '"' in text else [member for _, key, member in members(bodies) if key in _FREE_FORM]
    texts = strings_in([body for body in bodies if get_in(body, "error") is None])
    return any(
        text in each for each in (outcome.answer.text, *texts, *map(jsontext.dump, free), *_error_values(outcome))
    )


def _error_values(outcome: CallResult) -> list[str]:
    """Returns the messages, codes and other values in the response's errors, without their keys."""
    errors = [event.body for event in outcome.events if event.error]
    return [str(member) for _, _, member in members(errors) if isinstance(member, str | int)]


def _is_about_the_failure(outcome: CallResult, text: str) -> bool:
    bodies = [event.body for event in outcome.events if event.error]
    if outcome.state in BAD_STATES:
        bodies.append(status := _agent_content(get_in(outcome.answer.task, "status")))
        texts = [*strings_in(status)]
    else:
        texts = _error_values(outcome)
    return any(text in each for each in texts) or ('"' in text and text in jsontext.dump(bodies))


def _agent_content(body: Json) -> Json:
    """Strips a body of what could match by accident: the user's messages in the history, ids and timestamps."""
    if isinstance(body, list):
        return [*map(_agent_content, body)]
    if not isinstance(body, dict):
        return body
    if body.get("role") == "ROLE_USER":
        return None
    return {
        key: value if key in ("parts", "metadata") else _agent_content(value)
        for key, value in body.items()
        if not (key in ("id", "timestamp", "role") or key.endswith(("Id", "Ids")))
    }


def _row(peer: str, outcome: CallResult, **overrides: Json) -> Row:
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
    return Row(_STEPS, fields | overrides, lambda _: Content(None))


def read_expectation(file: YamlFile, step: Any, names: list[str]) -> Expectation:
    vocabulary = Vocabulary(names)
    entry = {} if isinstance(step.get("expect"), str) else file.mapping(step, "expect")
    file.check_keys(entry, _KEYS)
    for key in entry:
        if entry[key] in (None, "", [], [""], {}, 0):
            raise file.mistake(f"{key} is empty or 0, so it would check nothing.", entry, key)
    status = file.text(entry, "response_status").strip().lower()
    if status and not re.fullmatch(r"[1-5](xx|[0-9]{2})", status):
        raise file.mistake("response_status is a status such as 200, or a class such as 5xx.", entry, "response_status")
    with file.at(entry, "state"):
        if (state := file.text(entry, "state")) and not (state := vocabulary.canonical("state", state) or ""):
            raise BadInput(
                f"there is no such state. {did_you_mean(file.text(entry, 'state'), vocabulary.names('state'))}"
            )
    holder, key = (step, "expect") if isinstance(step.get("expect"), str) else (entry, "condition")
    with file.at(holder, key):
        written = file.text(holder, key)
        condition: Condition | None = None
        cautious: Condition = EVERYTHING
        if key in holder:
            condition = Binder(vocabulary, Redactions()).condition(_STEPS, parsed := parse_condition(written), has=True)
            cautious = Binder(vocabulary, Redactions(), doubts_lookalikes=True).condition(_STEPS, parsed, has=True)
    milliseconds = file.number(entry, "timeout_ms")
    contains = tuple(file.texts(entry, "response_contains"))
    seconds, extensions = milliseconds and milliseconds / 1000, read_extension_checks(file, entry)
    return Expectation(status, contains, state, condition, written, seconds, cautious, extensions)
