"""Parses the steps under `flow` in a scenario file."""

import difflib
import string
from dataclasses import dataclass, replace
from typing import Any

from a2atap.protocol import operations as op
from a2atap.rewrite.parser import RuleParser
from a2atap.rewrite.rules import RewriteRule
from a2atap.scenario.spec.agents import Agent
from a2atap.scenario.spec.expectations import Expectation, read_expectation
from a2atap.util.errors import BadInput
from a2atap.util.text import one_line
from a2atap.util.userfiles.yamlfile import YamlFile
from a2atap.util.values import Json, Object

_KINDS = ("send", "broadcast", "observe", "advance_time")
_COMMON_KEYS = ("kind", "name", "description")
_CALL_KEYS = ("from", "to", "fault", "expect")
_MESSAGE_KEYS = ("message", "action", "metadata", "data", "stream", "wait", "continue")
_TASK_METHODS = {"continue": op.SEND, "get": op.GET_TASK, "cancel": op.CANCEL_TASK}
_ADVANCE_KEYS = ("advance", "advance_seconds")
_MAX_ADVANCE_SECONDS = 1000 * 365 * 86400


@dataclass(frozen=True)
class Advance:
    seconds: float
    written: str


@dataclass(frozen=True)
class Observe:
    observer: str


@dataclass(frozen=True)
class CallStep:
    caller: str | None
    peers: tuple[str, ...]
    method: str
    expectation: Expectation
    earlier: str = ""
    """The name of the earlier step whose task this one continues, gets or cancels."""
    text: str = ""
    action: str = ""
    data: tuple[Json, ...] = ()
    metadata: Object | None = None
    waits: bool = True
    fault: RewriteRule | None = None

    @property
    def words(self) -> str:
        if self.method in op.SENDS:
            return f'"{one_line(self.text, 40)}"' if self.text else "data"
        return f"{'get' if self.method == op.GET_TASK else 'cancel'} {self.earlier}"


@dataclass(frozen=True)
class Step:
    number: int
    line: int
    name: str
    operation: Advance | Observe | CallStep


class StepReader:
    def __init__(self, file: YamlFile, agents: list[Agent], names: list[str], rules: RuleParser) -> None:
        """`names` has the ids of the agents, and of any callers that are not agents."""
        self._file, self._agents, self._names, self._rules = file, agents, names, rules
        self._ids = [agent.id for agent in agents]
        self._named: dict[str, CallStep] = {}

    def read(self, flow: Any, index: int) -> Step:
        file, entry = self._file, self._file.mapping(flow, index, "a step")
        file.check_keys(entry, (*_COMMON_KEYS, *_CALL_KEYS, *_MESSAGE_KEYS, *_TASK_METHODS, *_ADVANCE_KEYS))
        kind, name = file.choice(entry, "kind", _KINDS), file.text(entry, "name")
        operation: Advance | Observe | CallStep
        if kind == "advance_time" or (not kind and any(key in entry for key in _ADVANCE_KEYS)):
            self._allow_only(entry, "moves the clock", *_ADVANCE_KEYS)
            operation = self._advance(entry)
        elif kind == "observe":
            observers = [agent.id for agent in self._agents if agent.is_observer]
            self._allow_only(entry, "observes", "from", "action")
            operation = Observe(file.choice(entry, "from", observers, required=True))
        else:
            operation = self._call(entry, is_broadcast=kind == "broadcast")
            if name in self._named:
                raise file.mistake(f"an earlier step is called {name} too.", entry, "name")
            if name:
                self._named[name] = operation
        return Step(index + 1, flow.lc.item(index)[0] + 1, name, operation)

    def _allow_only(self, entry: Any, what: str, *keys: str) -> None:
        for key in entry:
            if key not in (*_COMMON_KEYS, *keys) and entry[key] is not None:
                raise self._file.mistake(f"a step that {what} can't have {key}.", entry, key)

    def _advance(self, entry: Any) -> Advance:
        given = [self._file.seconds(entry, "advance"), self._file.number(entry, "advance_seconds")]
        if given.count(None) != 1 or (seconds := given[0] or given[1] or 0) > _MAX_ADVANCE_SECONDS:
            raise self._file.mistake("give either advance, such as 1h, or advance_seconds; 1,000 years at most.", entry)
        return Advance(seconds, self._file.text(entry, "advance") or f"{seconds:g}s")

    def _call(self, entry: Any, *, is_broadcast: bool) -> CallStep:
        file = self._file
        key = next((each for each in _TASK_METHODS if each in entry), None)
        if key in ("get", "cancel"):
            self._allow_only(entry, f"has {key}", key, *_CALL_KEYS)
        else:
            self._allow_only(entry, "sends a message", *_CALL_KEYS, *_MESSAGE_KEYS)
        if key and not self._named:
            raise file.mistake(f"{key} takes the name of an earlier step, and none has a name.", entry, key)
        earlier = file.choice(entry, key, self._named, required=True) if key else ""
        before = self._named.get(earlier)
        caller = self._caller(entry) or (before.caller if before else None)
        peers = self._peers(entry, caller, before, is_broadcast=is_broadcast)
        expectation = read_expectation(file, entry, self._names)
        call = CallStep(
            caller, peers, _TASK_METHODS.get(key or "", op.SEND), expectation, earlier, fault=self._fault(entry)
        )
        return self._with_message(call, entry) if call.method == op.SEND else call

    def _caller(self, entry: Any) -> str | None:
        """Returns the step's `from`. It need not be an agent, but a misspelt agent id is an error."""
        caller = self._file.text(entry, "from").strip()
        unlike = [each for each in self._ids if each.rstrip(string.digits) != caller.rstrip(string.digits)]
        if caller not in self._ids and (close := difflib.get_close_matches(caller, unlike, 1, 0.75)):
            raise self._file.mistake(
                f"there is no agent {caller}. Did you mean {close[0]}?", entry, "from", in_value=True
            )
        return caller or None

    def _peers(self, entry: Any, caller: str | None, before: CallStep | None, *, is_broadcast: bool) -> tuple[str, ...]:
        file, given = self._file, entry.get("to")
        if given == "*" or (is_broadcast and not given):
            peers = [agent.id for agent in self._agents if agent.id != caller and not agent.is_observer]
        elif before and given is None:
            peers = list(before.peers)
        else:
            known = before.peers if before else self._ids
            places = [(given, index) for index in range(len(given))] if isinstance(given, list) else [(entry, "to")]
            peers = [file.choice(holder, key, known, required=True) for holder, key in places]
        if not peers:
            raise file.mistake("the step has no agent to send to.", entry, "to")
        return tuple(dict.fromkeys(peers))

    def _with_message(self, call: CallStep, entry: Any) -> CallStep:
        file = self._file
        action = file.text(entry, "action")
        streams = file.flag(entry, "stream")
        waits = file.flag(entry, "wait", default=True)
        text, data = file.text(entry, "message") or action, file.as_json(entry.get("data"))
        if not text and data is None:
            raise file.mistake("the step has no message, action or data to send.", entry)
        if streams and not waits:
            raise file.mistake("a stream is read to its end, so it can't have `wait: false`.", entry, "wait")
        if not isinstance(data, list):
            data = [] if data is None else [data]
        return replace(
            call,
            method=op.SEND_STREAMING if streams else op.SEND,
            text=text,
            action=action,
            data=tuple(data),
            metadata=({"action": action} if action else {}) | file.as_json(file.mapping(entry, "metadata")),
            waits=waits,
        )

    def _fault(self, entry: Any) -> RewriteRule | None:
        """Parses a step's fault. It applies to the step's calls, or with a condition to any call during the step."""
        fault = entry.get("fault")
        if isinstance(fault, dict) and "kind" in fault:
            with self._file.at(entry, "fault"):
                rule = self._rules.parse(written) if (written := self._as_rewrite(fault)) else None
        else:
            rule = read_rewrite(self._file, entry, "fault", self._rules) if fault is not None else None
        return replace(rule, is_for_steps=rule.when is None) if rule else None

    def _as_rewrite(self, fault: Any) -> str | None:
        """Translates a fault in a2a-testbed's format into a rewrite rule's text. Returns None for the kind `none`."""
        file = self._file
        file.check_keys(fault, ("kind", "delay_ms", "http_status", "corrupt_pattern"))
        status = file.number(fault, "http_status") or 500
        written = {
            "none": None,
            "drop": "drop",
            "corrupt": "corrupt",
            "delay": f"delay={file.number(fault, 'delay_ms') or 0:.0f}ms",
            "http_error": f"http={status:.0f}",
        }
        return written[file.choice(fault, "kind", written, required=True)]


def read_rewrite(file: YamlFile, holder: Any, key: Any, rules: RuleParser) -> RewriteRule:
    """Parses a rewrite: a string as for --rewrite, an entry as in a rules file, or just such an entry's `do`."""
    written = holder[key]
    with file.at(holder, key):
        if isinstance(written, str):
            return rules.parse(written, file.folder)
        if not isinstance(written, dict):
            raise BadInput("a rewrite is a line such as `http=503`, or a mapping with `do`.")
        return rules.entry(file, written if "do" in written else {"do": written})
