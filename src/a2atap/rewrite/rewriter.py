"""Picks the rule for a call, and remembers what was done to each task."""

import asyncio
import random
import secrets
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial

from a2atap.model.response_stream import Response, ResponseStream, as_stream
from a2atap.model.traffic import CallerIdentity, Frame, Request
from a2atap.protocol import operations as op
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.routing.webhooks import webhook_in
from a2atap.rewrite.actions.transport import framed, without_stale_headers
from a2atap.rewrite.canaries.known_secrets import KnownSecrets
from a2atap.rewrite.canaries.tracker import CanaryTracker
from a2atap.rewrite.change_detection import compared
from a2atap.rewrite.context import RewriteContext
from a2atap.rewrite.overrides.base import TaskOverride
from a2atap.rewrite.overrides.listings import listing
from a2atap.rewrite.overrides.pushes import PushOverrides, filtered
from a2atap.rewrite.parser import RuleParser
from a2atap.rewrite.rules import RewriteRule
from a2atap.util.values import list_at, string_at

type Source = Callable[[], Response]
"""Asks the peer, or the cassette."""
type _Stack = list[tuple[RewriteRule, TaskOverride]]
"""The one nearest the peer comes first."""


@dataclass(frozen=True)
class Interception:
    rule: str
    respond: Callable[[Source], Response]
    edits_body: bool
    """If so, it needs the peer's full reply, and can do nothing with a 304."""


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
        self._dice: dict[RewriteRule, random.Random] = {}
        self._tasks: defaultdict[str, dict[str, dict[RewriteRule, TaskOverride]]] = defaultdict(dict)
        """The lenses that have been put on each, by peer and task id."""
        self._awaiting_a_name: dict[tuple[str, str | None], tuple[RewriteRule, TaskOverride]] = {}
        """By peer and message id. A peer may push before it answers."""
        self._pushed = PushOverrides()

    def add(self, *rules: RewriteRule, first: bool = False) -> None:
        for rule in rules:
            self._dice[rule] = random.Random(f"{self.seed} {len(self.rules)}")
            self.rules.insert(0 if first else len(self.rules), rule)
            if rule.chance < 1:
                self._warn(f"chance has the seed {self.seed}. Repeat it with --seed {self.seed}.")

    def switch(self, peer: str, name: str, is_on: bool) -> None:
        """A name that no rule has is read as a new rule, for this peer alone."""
        if not any(rule.name == name for rule in self.rules):
            self.add(replace(self.reader.parse(name), switches={None: False}))
        for rule in (each for each in self.rules if each.name == name):
            rule.switches[peer] = is_on

    def idle_rules(self) -> list[str]:
        """Those that fired, and left every reply as it was."""
        return [rule.name for rule in self.rules if rule.fired and not rule.has_had_an_effect]

    def intercept(
        self, peer: str, request: Request, a2a_request: A2ARequest, tap: str, identity: CallerIdentity | None = None
    ) -> Interception | None:
        """None if the call is to be left alone."""
        scene = RewriteContext(peer, request, a2a_request, tap, self.canaries, self._warn, identity)
        if a2a_request.method in op.SENDS:
            self.canaries.inspect_send(peer, request, a2a_request)
        owners = self._tasks[peer].get(a2a_request.task_id or "", {})
        rule = self._pick(scene, owners)
        if a2a_request.method == op.LIST_TASKS:
            earlier = [pair for task in self._tasks[peer].values() for pair in _in_force(task)]
            earlier = [(each, lens) for each, lens in earlier if lens.tenant == a2a_request.tenant]
        else:
            earlier = [(each, lens) for each, lens in _in_force(owners) if lens.concerns(a2a_request)]
        named = rule or (earlier[-1][0] if earlier else None)
        if named is None:
            return None
        respond = partial(self._respond, scene, rule, earlier)
        if rule and not rule.action.edits_body and (rule.action.refusal or not earlier):
            return Interception(named.name, respond, edits_body=False)
        return Interception(
            named.name, lambda source: without_stale_headers(as_stream(respond(source))), edits_body=True
        )

    async def push(self, peer: str, request: Request, a2a_request: A2ARequest) -> tuple[str | None, bytes | None]:
        """The rule that acts on a push, if one does, and the body that the webhook then gets, if any."""
        scene = RewriteContext(peer, request, a2a_request, "", self.canaries, self._warn)
        stack, body = self._lenses_for_push(scene), request.body
        shown = self._pushed.as_shown(scene, [lens for _, lens in stack]) if stack else body
        name = stack[-1][0].name if shown != body else None
        if shown is None or (rule := self._pick(scene, ())) is None:
            return name, shown
        given = await filtered(scene, rule.action.filter, shown) if rule.action.filter else None
        if given != shown or rule.action.is_timed:
            rule.note_effect()
        return rule.name, given

    def _lenses_for_push(self, scene: RewriteContext) -> _Stack:
        tasks, task_id = self._tasks[scene.peer], scene.a2a_request.task_id or ""
        for message in list_at(scene.a2a_request.params, "task", "history"):
            if early := self._awaiting_a_name.pop((scene.peer, string_at(message, "messageId")), None):
                tasks.setdefault(task_id, {})[early[0]] = early[1]
        return [(rule, lens) for rule, lens in _in_force(tasks.get(task_id, {})) if lens.concerns(scene.a2a_request)]

    def _pick(self, scene: RewriteContext, owners: Container[RewriteRule]) -> RewriteRule | None:
        """A rule acts on a task once, and after that keeps the task's calls that it matches from later rules."""
        for rule in self.rules:
            if rule in owners:
                leaves_new_turns = rule.fired == rule.times and scene.a2a_request.method in op.SENDS
                if rule.suits(scene) and not leaves_new_turns:
                    return None
            elif rule.may_fire_on(scene):
                rule.matched += 1
                if rule.matched > rule.after and self._dice[rule].random() < rule.chance:
                    rule.fired += 1
                    return rule
        return None

    def _respond(self, scene: RewriteContext, rule: RewriteRule | None, earlier: _Stack, source: Source) -> Response:
        as_before = partial(_listed if scene.a2a_request.method == op.LIST_TASKS else _through, scene, earlier, source)
        if rule is None:
            return as_before()
        action = rule.action
        if action.refusal or action.is_timed:
            rule.note_effect()
        if action.refusal:
            return _lost(as_before(), action.refusal(scene)) if rule.forward else action.refusal(scene)
        if action.filter:
            return _watched(rule, partial(action.filter, scene), as_before())
        assert action.lens
        lens = action.lens(scene)
        if webhook_in(scene.a2a_request) and (message := string_at(scene.a2a_request.params, "message", "messageId")):
            self._awaiting_a_name[scene.peer, message] = rule, lens

        def stay_on(task_id: str) -> None:
            self._tasks[scene.peer].setdefault(task_id, {})[rule] = lens

        return _watched(rule, partial(lens.over, scene, on_task=stay_on), as_before())


def _in_force(lenses: dict[RewriteRule, TaskOverride]) -> _Stack:
    return [(rule, lens) for rule, lens in lenses.items() if not lens.is_lifted]


def _watched(
    rule: RewriteRule, change: Callable[[ResponseStream], ResponseStream], response_stream: ResponseStream
) -> ResponseStream:
    return change(response_stream) if rule.has_had_an_effect else compared(change, response_stream, rule.note_effect)


def _through(scene: RewriteContext, stack: _Stack, source: Source) -> ResponseStream:
    """The peer is asked only if no lens answers for it."""
    if not stack:
        return framed(as_stream(source()), scene.a2a_request)
    rule, lens = stack[-1]
    if rest := lens.awaited_by(scene):
        return _after(rest, partial(_through, scene, stack, source))
    if (answer := lens.answer(lens.in_the_peers_style(scene))) is not None:
        rule.note_effect()
        return as_stream(answer)
    response_stream = _through(scene, stack[:-1], source)
    return response_stream if lens.is_lifted else _watched(rule, partial(lens.over, scene), response_stream)


def _listed(scene: RewriteContext, stack: _Stack, source: Source) -> ResponseStream:
    lenses: dict[str, list[TaskOverride]] = {}
    for _, lens in dict.fromkeys(stack):
        lenses.setdefault(lens.ids["id"], []).append(lens)

    def note_effect() -> None:
        for rule, _ in stack:
            rule.note_effect()

    return compared(partial(listing, scene, lenses), _through(scene, [], source), note_effect)


async def _after(wait: asyncio.Task[None], reply: Callable[[], ResponseStream]) -> ResponseStream:
    await asyncio.wait([wait])  # which leaves it running if this client gives up
    async with aclosing(reply()) as response_stream:
        async for part in response_stream:
            yield part


async def _lost(reply: ResponseStream, instead: Response) -> ResponseStream:
    """The peer has begun to answer, and so has certainly got the request."""
    async with aclosing(reply):
        async for part in reply:
            if isinstance(part, Frame):
                break
        async with aclosing(as_stream(instead)) as response_stream:
            async for part in response_stream:
                yield part
