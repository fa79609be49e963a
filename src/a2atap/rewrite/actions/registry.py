"""Builds the `Action` for each `ACTION=VALUE`, and checks its value."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from a2atap.model.action_catalog import ACTIONS, NAMED
from a2atap.model.response_stream import Response
from a2atap.model.traffic import EndReason
from a2atap.protocol import operations as op
from a2atap.protocol.errors import ERRORS, error_named
from a2atap.query.vocabulary import Vocabulary
from a2atap.rewrite.actions import custom, transport
from a2atap.rewrite.actions.from_file import FromFile, load_reply
from a2atap.rewrite.actions.hostile import HOSTILE_OVERRIDES, forged_card
from a2atap.rewrite.context import ResponseTransform, RewriteContext, ShortCircuit
from a2atap.rewrite.overrides.base import TASK_METHODS, TaskOverride
from a2atap.rewrite.overrides.content import ContentOverride
from a2atap.rewrite.overrides.state import StateOverride
from a2atap.util.errors import BadInput
from a2atap.util.text import did_you_mean, seconds_in
from a2atap.util.userfiles.pasted import not_when_pasted
from a2atap.util.userfiles.yamlfile import YamlFile

TRANSPORT_ACTIONS = ("http", "drop", "hang", "delay", "slow", "cut", "end", "stall", "corrupt", "quirk")
_FORCED_STATES = ("failed", "rejected", "canceled", "input-required", "auth-required")
_ENDINGS = {"cut": EndReason.PEER_CLOSED, "end": EndReason.OK, "stall": None}


@dataclass(frozen=True)
class Action:
    """What a rule does. Exactly one of `short_circuit`, `transform` and `override` is set."""

    short_circuit: ShortCircuit | None = None
    transform: ResponseTransform | None = None
    override: Callable[[RewriteContext], TaskOverride] | None = None
    is_for_cards: bool = False
    affects_timing: bool = False
    """True if the action changes the reply's timing, which counts as an effect even if no byte changes."""
    only_interrupts: bool = False
    """True if the action stops the reply early and changes none of the bytes before that."""
    sets_status: bool = False
    """True if the action is an HTTP status, which can't be given once a reply has begun."""
    is_on_transport: bool = False
    """True if the action needs to know nothing of A2A, and so works on any kind of call."""

    @property
    def edits_body(self) -> bool:
        return not (self.short_circuit or self.affects_timing or self.only_interrupts)

    def can_act_on(self, method: str) -> bool:
        if self.is_for_cards:
            return method in op.CARDS
        return method in TASK_METHODS or not self.override


def build_action(name: str, value: str | None, folder: Path | None = Path()) -> Action:
    """Returns the action for `name=value`, or raises BadInput. File names are relative to `folder`, if any."""
    if name not in ACTIONS:
        spelt_out = {each: f"{action}={each}" for action, named in NAMED.items() for each in named}
        hint = f"Did you mean {spelt_out[name]}?" if name in spelt_out else did_you_mean(name, ACTIONS)
        raise BadInput(f"there is no action {name}. {hint}")
    value_name, _ = ACTIONS[name]
    if value is None and value_name:
        raise BadInput(f"write it as {name}={value_name}.")
    if value is not None and not value_name:
        raise BadInput(f"{name} takes no value.")
    if name in NAMED and value not in NAMED[name]:
        raise BadInput(f"there is no {name}={value}. {did_you_mean(value or '', NAMED[name])}")
    return replace(_action(name, value or "", folder), is_on_transport=name in TRANSPORT_ACTIONS)


def _action(name: str, value: str, folder: Path | None) -> Action:
    match name:
        case "error":
            return Action(_error(value))
        case "http":
            return Action(transport.http_status(_number(name, value, 200, 599)), sets_status=True)
        case "drop" | "hang":
            return Action(transport.drop if name == "drop" else transport.hang)
        case "delay" | "slow":
            return Action(
                transform=transport.delay(_seconds(name, value), each_event=name == "slow"), affects_timing=True
            )
        case "cut" | "end" | "stall":
            ending = transport.after_event(_number(name, value, 0, 10**9), _ENDINGS[name])
            return Action(transform=ending, affects_timing=name == "stall", only_interrupts=True)
        case "corrupt" | "quirk":
            return Action(transform=transport.QUIRKS.get(value, transport.corrupt), affects_timing=value == "split")
        case "state":
            state = _forced_state(value)
            return Action(override=partial(StateOverride, state=state, status_text=f"a2atap set this task to {state}."))
        case "text":
            return Action(override=partial(ContentOverride, parts=[{"text": value}], replacing=True))
        case "hostile":
            return (
                Action(override=HOSTILE_OVERRIDES[value])
                if value in HOSTILE_OVERRIDES
                else Action(transform=forged_card, is_for_cards=True)
            )
    if folder is None:
        raise not_when_pasted(f"use the action {name}, which loads a file")
    return _custom(value, folder)


def _error(value: str) -> ShortCircuit:
    kind = error_named(Vocabulary(()).canonical("error", value) or value)
    if kind is None:
        raise BadInput(f"there is no error {value}. {did_you_mean(value, (kind.name for kind in ERRORS))}")
    message = f"a2atap injected the error {kind.name}."

    def answer(context: RewriteContext) -> Response:
        if context.has_sent_head:
            return [context.encoder.error_event(kind, message), EndReason.OK]
        return context.encoder.error(kind, message)

    return answer


def _forced_state(value: str) -> str:
    state = Vocabulary(()).canonical("state", value)
    if state not in _FORCED_STATES:
        others = {"completed": "Use hostile=false-success.", "working": "Use hostile=endless."}
        raise BadInput(
            f"a task can't be forced to {value}. {others.get(state or '') or did_you_mean(value, _FORCED_STATES)}"
        )
    return state


def _number(name: str, value: str, least: int, most: int) -> int:
    if not (value.isascii() and value.isdigit() and len(value) < 12 and least <= int(value) <= most):
        raise BadInput(f"{name} takes a whole number from {least} to {most:,}, not {value}.")
    return int(value)


def _seconds(name: str, value: str) -> float:
    if (seconds := seconds_in(value)) is None:
        raise BadInput(f"{name} takes a duration with its unit, such as 2s or 500ms, not {value}.")
    return seconds


def _custom(value: str, folder: Path) -> Action:
    file, _, function = value.rpartition(":")
    if file.endswith(".py"):
        return Action(transform=custom.load_function(folder / file, function))
    if value.endswith(".py"):
        raise BadInput(f"name the function too, as in custom={value}:rewrite.")
    document = YamlFile(folder / value)
    if custom.has_edits(document):
        return Action(transform=custom.load_edits(document))
    return Action(override=partial(FromFile, events=load_reply(document)))
