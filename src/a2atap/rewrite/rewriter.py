"""Picks the rule for a call, and remembers what was done to each task."""

import random
import secrets
from collections.abc import Callable, Iterable
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial

from a2atap.model.beats import Beats, Head, Response, flowing
from a2atap.model.traffic import Frame, Request
from a2atap.model.values import list_at, string_at
from a2atap.rewrite.lens import TASK_METHODS, Lens
from a2atap.rewrite.lures import Lures
from a2atap.rewrite.rules import Rule, RuleReader
from a2atap.rewrite.scene import Scene
from a2atap.rewrite.transport import framed
from a2atap.wire import operations as op
from a2atap.wire.replies import decode_event
from a2atap.wire.requests import Invocation

type Source = Callable[[], Response]
"""Asks the peer, or the cassette."""


@dataclass(frozen=True)
class Interception:
    rule: str
    respond: Callable[[Source], Response]


class Rewriter:
    def __init__(self, peers: Iterable[str], warn: Callable[[str], None], seed: int | None = None) -> None:
        self.reader = RuleReader(peers)
        self.rules: list[Rule] = []
        self.lures = Lures(warn)
        self.seed = secrets.randbelow(10**6) if seed is None else seed
        self._warn = warn
        self._dice: dict[Rule, random.Random] = {}
        self._lenses: dict[tuple[str, str | None], tuple[Rule, Lens]] = {}

    def add(self, *rules: Rule) -> None:
        for rule in rules:
            self._dice[rule] = random.Random(f"{self.seed} {len(self.rules)}")
            self.rules.append(rule)
            if rule.chance < 1:
                self._warn(f"chance has the seed {self.seed}. Repeat it with --seed {self.seed}.")

    def switch(self, peer: str, name: str, is_on: bool) -> None:
        """A name that no rule has is read as a new rule, for this peer alone."""
        if not any(rule.name == name for rule in self.rules):
            self.add(replace(self.reader.parse(name), switches={None: False}))
        for rule in (each for each in self.rules if each.name == name):
            rule.switches[peer] = is_on

    def intercept(self, peer: str, request: Request, invocation: Invocation, tap: str) -> Interception | None:
        """None if the call is to be left alone."""
        scene = Scene(peer, request, invocation, tap, self.lures, self._warn)
        earlier = self._lens_on(peer, invocation.task_id) if invocation.method in TASK_METHODS else None
        rule = self._pick(scene, unless=earlier and earlier[0])
        if invocation.method == op.LIST_TASKS and rule is None:
            names = (
                each.name for (owner, _), (each, lens) in self._lenses.items() if owner == peer and not lens.is_lifted
            )
            name = next(names, None)
            return (
                Interception(name, lambda source: self._listing(scene, _whole_events(scene, source))) if name else None
            )
        if named := rule or (earlier and earlier[0]):
            return Interception(named.name, partial(self._respond, scene, rule, earlier and earlier[1]))
        return None

    def _lens_on(self, peer: str, task_id: str | None) -> tuple[Rule, Lens] | None:
        found = self._lenses.get((peer, task_id))
        return found if found and not found[1].is_lifted else None

    def _pick(self, scene: Scene, unless: Rule | None) -> Rule | None:
        """The rule whose lens is on the task already is not applied a second time."""
        for rule in self.rules:
            if rule is unless or rule.fired == rule.times or not rule.suits(scene):
                continue
            rule.matched += 1
            if rule.matched > rule.after and self._dice[rule].random() < rule.chance:
                rule.fired += 1
                return rule
        return None

    def _respond(self, scene: Scene, rule: Rule | None, earlier: Lens | None, source: Source) -> Response:
        action = rule.action if rule else None
        if rule and action and action.refusal and not rule.forward:
            return action.refusal(scene)
        answer = earlier.answer(scene) if earlier else None
        beats = _whole_events(scene, source) if answer is None else flowing(answer)
        if earlier and answer is None and not earlier.is_lifted:
            beats = earlier.over(scene, beats)
        if rule is None or action is None:
            return beats
        if action.refusal:
            return _lost(beats, action.refusal(scene))
        if action.filter:
            return action.filter(scene, beats)
        assert action.lens
        lens = action.lens(scene)
        return lens.over(scene, beats, lambda task_id: self._lenses.update({(scene.peer, task_id): (rule, lens)}))

    async def _listing(self, scene: Scene, beats: Beats) -> Beats:
        status = 0
        async with aclosing(beats):
            async for beat in beats:
                status = beat.status if isinstance(beat, Head) else status
                event = decode_event(scene.invocation, status, beat) if isinstance(beat, Frame) else None
                if not (event and (tasks := list_at(event.body, "tasks"))):
                    yield beat
                    continue
                lenses = (self._lens_on(scene.peer, string_at(task, "id")) for task in tasks)
                shown = [found[1].task(task) if found else task for task, found in zip(tasks, lenses, strict=True)]
                yield scene.encoder.event(event.body | {"tasks": shown})


def _whole_events(scene: Scene, source: Source) -> Beats:
    return framed(flowing(source()), stream_expected=scene.encoder.streams)


async def _lost(reply: Beats, instead: Response) -> Beats:
    """The peer has begun to answer, and so has certainly got the request."""
    async with aclosing(reply):
        async for beat in reply:
            if isinstance(beat, Frame):
                break
        async with aclosing(flowing(instead)) as beats:
            async for beat in beats:
                yield beat
