"""Picks the rule that acts on each call, and keeps the overrides attached to each task."""

import asyncio
import random
import secrets
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial

from a2atap.model.response_stream import Response, ResponseStream, as_stream
from a2atap.model.traffic import CallerIdentity, CallKind, Frame, Request
from a2atap.protocol import operations as op
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.routing.webhooks import webhook_in
from a2atap.rewrite.actions.transport import framed, without_stale_headers
from a2atap.rewrite.canaries.known_secrets import KnownSecrets
from a2atap.rewrite.canaries.tracker import CanaryTracker
from a2atap.rewrite.captured import in_events
from a2atap.rewrite.change_detection import detect_change
from a2atap.rewrite.context import RewriteContext
from a2atap.rewrite.overrides.base import TaskOverride
from a2atap.rewrite.overrides.listings import override_listing
from a2atap.rewrite.overrides.pushes import PushOverrides, transform_push
from a2atap.rewrite.parser import RuleParser
from a2atap.rewrite.rules import RewriteRule
from a2atap.util.values import list_at, string_at

type Source = Callable[[], Response]
"""Fetches the real response, from the peer or from a cassette."""
type _Stack = list[tuple[RewriteRule, TaskOverride]]
"""A task's overrides with their rules, in the order in which they apply to the peer's reply."""

_NOT_A2A = A2ARequest(op.UNDECODABLE, op.Dialect("rest", "1.0"))


@dataclass(frozen=True)
class Interception:
    """The decision to rewrite a call: the name of the rule, and a function that builds the client's response."""

    rule: str
    respond: Callable[[Source], Response]
    edits_body: bool
    """True if the rewrite needs the peer's full body, so that a 304 would be of no use."""


class Rewriter:
    def __init__(
        self,
        peers: Iterable[str],
        warn: Callable[[str], None],
        seed: int | None = None,
        *,
        redact: Iterable[str] = (),
        secret_env: Iterable[str] = (),
        finds_peers: bool = False,
    ) -> None:
        self.reader = RuleParser(peers, finds_peers=finds_peers)
        self.rules: list[RewriteRule] = []
        self.canaries = CanaryTracker(warn, KnownSecrets(redact, secret_env))
        self.seed = secrets.randbelow(10**6) if seed is None else seed
        self._warn = warn
        self._rngs: dict[RewriteRule, random.Random] = {}
        self._tasks: defaultdict[str, dict[str, dict[RewriteRule, TaskOverride]]] = defaultdict(dict)
        """The overrides attached to each task, by peer and then by task id."""
        self._awaiting_task_id: dict[tuple[str, str | None], tuple[RewriteRule, TaskOverride]] = {}
        """Overrides by peer and message id, for a push that arrives before the reply that gives the task's id."""
        self._push_overrides = PushOverrides()

    def add(self, *rules: RewriteRule, first: bool = False) -> None:
        for rule in rules:
            self._rngs[rule] = random.Random(f"{self.seed} {len(self.rules)}")
            self.rules.insert(0 if first else len(self.rules), rule)
            if rule.chance < 1:
                self._warn(f"chance has the seed {self.seed}. Repeat it with --seed {self.seed}.")

    def switch(self, peer: str, name: str, is_on: bool) -> None:
        """Turns a rule on or off for one peer. An unknown name is parsed as a new rule for that peer alone."""
        if not any(rule.name == name for rule in self.rules):
            self.add(replace(self.reader.parse(name, folder=None), switches={None: False}))
        for rule in (each for each in self.rules if each.name == name):
            rule.switches[peer] = is_on

    def idle_rules(self) -> list[str]:
        """Returns the names of the rules that fired but never changed a reply."""
        return [rule.name for rule in self.rules if rule.fired and not rule.had_effect]

    def intercept(
        self,
        peer: str,
        request: Request,
        a2a_request: A2ARequest,
        tap: str,
        identity: CallerIdentity | None = None,
        chosen: RewriteRule | None = None,
    ) -> Interception | None:
        """Decides how to rewrite a call. Returns None if no rule fires and no earlier override applies.

        A `chosen` rule fires in place of any other.
        """
        context = self.context_of(peer, request, a2a_request, tap, identity)
        if a2a_request.method in op.SENDS:
            self.canaries.inspect_send(peer, request, a2a_request)
        attached = self._tasks[peer].get(a2a_request.task_id or "", {})
        rule = chosen or self._pick_rule(context, attached)
        if a2a_request.method == op.LIST_TASKS:
            earlier = [pair for task in self._tasks[peer].values() for pair in _active(task)]
            earlier = [(each, override) for each, override in earlier if override.tenant == a2a_request.tenant]
        else:
            earlier = [(each, override) for each, override in _active(attached) if override.applies_to(a2a_request)]
        credited = rule or (earlier[-1][0] if earlier else None)
        return self._interception(context, credited.name, rule, earlier) if credited else None

    def context_of(
        self, peer: str, request: Request, a2a_request: A2ARequest, tap: str, identity: CallerIdentity | None
    ) -> RewriteContext:
        return RewriteContext(peer, request, a2a_request, tap, self.canaries, self._warn, identity)

    def inject(self, context: RewriteContext, rule: RewriteRule) -> Interception:
        """Applies one more rule to a reply that has been through `intercept` already."""
        return self._interception(context, rule.name, rule, [])

    def _interception(
        self, context: RewriteContext, name: str, rule: RewriteRule | None, earlier: _Stack
    ) -> Interception:
        respond = partial(self._respond, context, rule, earlier)
        if rule and not rule.action.edits_body and (rule.action.short_circuit or not earlier):
            return Interception(name, respond, edits_body=False)
        return Interception(name, lambda source: without_stale_headers(as_stream(respond(source))), edits_body=True)

    @property
    def names_a_kind(self) -> bool:
        """Whether any rule may act on model, MCP or HTTP calls."""
        return any(rule.reaches_other_kinds for rule in self.rules)

    def intercept_captured(
        self, kind: CallKind, peer: str, request: Request, identity: CallerIdentity | None = None
    ) -> Interception | None:
        """Like `intercept`, for a model, MCP or HTTP call."""
        if not self.names_a_kind:
            return None
        context = RewriteContext(peer, request, _NOT_A2A, "", self.canaries, self._warn, identity, kind=kind)
        if (rule := self._pick_rule(context, ())) is None:
            return None

        def respond(source: Source) -> Response:
            return self._act(context, rule, lambda: in_events(kind, request, as_stream(source())))

        return Interception(rule.name, respond, edits_body=False)

    async def push(self, peer: str, request: Request, a2a_request: A2ARequest) -> tuple[str | None, bytes | None]:
        """Rewrites a push. Returns the name of the rule that acted, if any, and the new body (None to drop it)."""
        context = RewriteContext(peer, request, a2a_request, "", self.canaries, self._warn)
        stack, body = self._overrides_for_push(context), request.body
        shown = self._push_overrides.apply(context, [override for _, override in stack]) if stack else body
        name = stack[-1][0].name if shown != body else None
        if shown is None or (rule := self._pick_rule(context, ())) is None:
            return name, shown
        transformed = await transform_push(context, rule.action.transform, shown) if rule.action.transform else None
        if transformed != shown or rule.action.affects_timing:
            rule.note_effect()
        return rule.name, transformed

    def _overrides_for_push(self, context: RewriteContext) -> _Stack:
        tasks, task_id = self._tasks[context.peer], context.a2a_request.task_id or ""
        for message in list_at(context.a2a_request.params, "task", "history"):
            if waiting := self._awaiting_task_id.pop((context.peer, string_at(message, "messageId")), None):
                rule, override = waiting
                tasks.setdefault(task_id, {})[rule] = override
        stack = _active(tasks.get(task_id, {}))
        return [(rule, override) for rule, override in stack if override.applies_to(context.a2a_request)]

    def _pick_rule(self, context: RewriteContext, attached: Container[RewriteRule]) -> RewriteRule | None:
        """Returns the first rule that fires on the call, and updates the rules' counters.

        `attached` holds the rules that already have an override on the call's task. Such a rule doesn't fire again, and
        hides the calls that it matches from later rules, except for follow-up messages once it has used up its `times`.
        """
        for rule in self.rules:
            if rule in attached:
                passes_on_follow_up = rule.fired == rule.times and context.a2a_request.method in op.SENDS
                if rule.matches(context) and not passes_on_follow_up:
                    return None
            elif rule.may_fire_on(context):
                rule.matched += 1
                if rule.matched > rule.after and self._rngs[rule].random() < rule.chance:
                    rule.fired += 1
                    return rule
        return None

    def _respond(self, context: RewriteContext, rule: RewriteRule | None, earlier: _Stack, source: Source) -> Response:
        apply_earlier = _apply_to_listing if context.a2a_request.method == op.LIST_TASKS else _apply_overrides
        inner_response = partial(apply_earlier, context, earlier, source)
        return self._act(context, rule, inner_response) if rule else inner_response()

    def _act(
        self, context: RewriteContext, rule: RewriteRule, inner_response: Callable[[], ResponseStream]
    ) -> Response:
        action = rule.action
        if action.short_circuit or action.affects_timing:
            rule.note_effect()
        if action.short_circuit:
            if rule.forward:
                return _discard_reply(inner_response(), action.short_circuit(context))
            return action.short_circuit(context)
        if action.transform:
            return _noting_effect(rule, partial(action.transform, context), inner_response())
        assert action.override
        override = action.override(context)
        message_id = string_at(context.a2a_request.params, "message", "messageId")
        if message_id and webhook_in(context.a2a_request):
            self._awaiting_task_id[context.peer, message_id] = rule, override

        def attach(task_id: str) -> None:
            self._tasks[context.peer].setdefault(task_id, {})[rule] = override

        return _noting_effect(rule, partial(override.apply, context, on_task=attach), inner_response())


def _active(overrides: dict[RewriteRule, TaskOverride]) -> _Stack:
    return [(rule, override) for rule, override in overrides.items() if not override.is_released]


def _noting_effect(
    rule: RewriteRule, change: Callable[[ResponseStream], ResponseStream], stream: ResponseStream
) -> ResponseStream:
    return change(stream) if rule.had_effect else detect_change(change, stream, rule.note_effect)


def _apply_overrides(context: RewriteContext, stack: _Stack, source: Source) -> ResponseStream:
    """Returns the reply as the stack of overrides changes it. The peer is called only if no override answers."""
    if not stack:
        return framed(as_stream(source()), context.a2a_request)
    rule, override = stack[-1]
    if drain := override.pending_drain(context):
        return _after_waiting(drain, partial(_apply_overrides, context, stack, source))
    if (answer := override.answer(override.with_peer_style(context))) is not None:
        rule.note_effect()
        return as_stream(answer)
    stream = _apply_overrides(context, stack[:-1], source)
    return stream if override.is_released else _noting_effect(rule, partial(override.apply, context), stream)


def _apply_to_listing(context: RewriteContext, stack: _Stack, source: Source) -> ResponseStream:
    overrides: dict[str, list[TaskOverride]] = {}
    for _, override in dict.fromkeys(stack):
        overrides.setdefault(override.ids["id"], []).append(override)

    def note_effect() -> None:
        for rule, _ in stack:
            rule.note_effect()

    peer_reply = framed(as_stream(source()), context.a2a_request)
    return detect_change(partial(override_listing, context, overrides), peer_reply, note_effect)


async def _after_waiting(wait: asyncio.Task[None], reply: Callable[[], ResponseStream]) -> ResponseStream:
    await asyncio.wait([wait])  # unlike a plain await, this doesn't cancel the task if the client disconnects
    async with aclosing(reply()) as stream:
        async for part in stream:
            yield part


async def _discard_reply(reply: ResponseStream, instead: Response) -> ResponseStream:
    """Waits for the peer's first frame, which proves that it got the request, then sends `instead`."""
    async with aclosing(reply):
        async for part in reply:
            if isinstance(part, Frame):
                break
        async with aclosing(as_stream(instead)) as stream:
            async for part in stream:
                yield part
