"""Runs the lint rules over traffic.

`Linter` observes a `Tracker`. For each request, event, state transition and end of a call, it runs the checks that are
registered on the matching hook in `lint.registry`, and then updates the state in `lint.state`. `lint` gives it a
stored run, and `lint.live` a run that is being recorded.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from a2atap.analysis.batch import play
from a2atap.analysis.records import Call, Changes, DecodedFrame, Renaming, Transition
from a2atap.analysis.tracker import Tracker
from a2atap.http import sse
from a2atap.lint import catalogue  # noqa: F401 (registers the checks)
from a2atap.lint.artefacts import ArtefactChecker
from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.fetched_card import FetchedCard
from a2atap.lint.registry import (
    CLIENT,
    PEER,
    Hook,
    Problem,
    Problems,
    on_card,
    on_end,
    on_event,
    on_failure,
    on_finish,
    on_request,
    on_transition,
)
from a2atap.lint.state import AgentLintState, RunLintState, TaskLintState
from a2atap.model.findings import Finding, Side
from a2atap.model.omissions import Omission, omits
from a2atap.model.traffic import Exchange, Frame, FrameKind
from a2atap.protocol import operations as op
from a2atap.protocol.cards.signatures import Key
from a2atap.protocol.decode.replies import Event, decode_event, result_in
from a2atap.protocol.errors import REPLAY_MISS
from a2atap.util.errors import Unavailable, name_fault
from a2atap.util.text import encodable
from a2atap.util.values import Json, list_at, string_at

_UNKNOWN_METHOD = "?"
_MAX_CARDS = 100


def lint(
    numbered: Iterable[tuple[int, Exchange]],
    keys: Sequence[Key] = (),
    artefacts: ArtefactChecker | None = None,
    *,
    is_over: bool,
) -> Iterator[Finding]:
    """Yields the findings for a run's exchanges, which must be in the order in which they began.

    The `on_finish` checks run only if `is_over`. Raises Unavailable if a check crashes.
    """

    def give_up(fault: str) -> None:
        raise Unavailable(f"the traffic can't be judged, through a fault in a2atap: {fault}.")

    linter = Linter(give_up, keys=keys, artefacts=artefacts)
    tracker = Tracker(recall=lambda peer, task_id: None, observer=linter)
    for number, call in play(tracker, numbered):
        call.id, tracker.changes = number, Changes()
        if call.delegation:
            call.delegation.call = None  # otherwise every request would stay in memory
        yield from linter.take()
    yield from linter.take()
    if is_over:
        yield from linter.finish()


def lint_card(card: FetchedCard, peer: str) -> list[Finding]:
    return [problem.finding(peer, card.version) for check in on_card.checks() for problem in check(card)]


class Linter:
    def __init__(
        self,
        on_fault: Callable[[str], None],
        memory: int | None = None,
        keys: Sequence[Key] = (),
        artefacts: ArtefactChecker | None = None,
    ) -> None:
        """`on_fault` is called when a check crashes. `memory` limits how many tasks are remembered for each peer."""
        self._on_fault = on_fault
        self._artefacts = artefacts
        self._run = RunLintState(memory, keys)
        self._contexts: dict[Call, LintContext] = {}
        self._pending: list[tuple[Call, str, Side, Problem]] = []

    def take(self) -> list[Finding]:
        """Returns and clears the pending findings. Call it once the calls have been given their ids."""
        pending, self._pending = self._pending, []
        return [
            problem.finding(call.exchange.peer, version, side, call.id, call.exchange.at)
            for call, version, side, problem in pending
        ]

    def finish(self) -> list[Finding]:
        """Returns the findings that need the whole run, such as tasks that never finished."""
        return [finding for check in on_finish.checks() for finding in check(self._run)]

    def began(self, call: Call) -> None:
        self._contexts[call] = ctx = LintContext(call, self._run)
        self._note_hold(call)
        self._run_checks(on_request, ctx, PEER if ctx.method == op.PUSH else CLIENT, ctx)
        if ctx.method != op.PUSH and not ctx.exchange.original_request:
            self._check_artefacts(ctx, CLIENT, ctx.params)
        ctx.reported_of_request = frozenset(ctx.reported)

    def moved(self, transition: Transition) -> None:
        ctx = self._contexts[transition.call]
        task = self._task(ctx, transition.task.task_id)
        if not (task.is_rewritten or ctx.exchange.rewritten):
            self._run_checks(on_transition, ctx, PEER, ctx, transition)
        task.state = transition.after

    def arrived(self, decoded: DecodedFrame) -> None:
        ctx, event = self._contexts[decoded.call], decoded.event
        self._note_hold(decoded.call)
        if ctx.exchange.rewritten:
            self._set_rewritten(ctx, event.task_id if event else None)
        elif ctx.exchange.original is None:
            ctx.checked_frames += 1
            self._check_event(ctx, decoded.frame, event, is_stale=decoded.task is None)

    def ended(self, call: Call) -> None:
        ctx, original = self._contexts.pop(call), call.exchange.original
        self._note_hold(call)
        if call.exchange.rewritten:
            self._set_rewritten(ctx, call.task_id)
        if original:
            for frame in original.frames[ctx.checked_frames :]:
                self._check_event(ctx, frame, decode_event(ctx.a2a_request, ctx.status, frame), is_stale=False)
        if omits(call.exchange, Omission.REPLY):
            if task := ctx.peer.tasks.get(call.task_id or ""):
                task.is_accounted_for = True
            if not call.error:  # without an error, such as a bad status, nothing shows how the call went
                return
        if not call.exchange.rewritten and not ctx.replay_miss:
            self._run_checks(on_end, ctx, PEER, ctx)
        if call.failure:
            self._run_checks(on_failure, ctx, PEER, ctx)

    def renamed(self, renaming: Renaming) -> None:
        peer = self._run.peer(renaming.peer)
        for tasks in (peer.tasks, peer.waiting):
            if task := tasks.pop(renaming.task_id, None):
                task.id, tasks[renaming.placeholder] = renaming.placeholder, task

    def _note_hold(self, call: Call) -> None:
        if call.exchange.held_until:
            self._run.held_until = max(self._run.held_until, call.exchange.held_until)

    def _set_rewritten(self, ctx: LintContext, task_id: str | None) -> None:
        if task_id:
            self._task(ctx, task_id).is_rewritten = True

    def _task(self, ctx: LintContext, task_id: str) -> TaskLintState:
        task_id = encodable(task_id)
        if (task := ctx.peer.tasks.get(task_id)) is None:
            task = ctx.peer.tasks[task_id] = TaskLintState(ctx.exchange.peer, task_id, ctx.version)
        return task

    def _check_event(self, ctx: LintContext, frame: Frame, event: Event | None, *, is_stale: bool) -> None:
        ctx.stream.is_sse |= frame.form is FrameKind.SSE
        ctx.stream.is_incomplete |= frame.form is FrameKind.UNFINISHED and sse.data_of(frame.data) is not None
        if event is None or (frame.form is FrameKind.TRUNCATED and omits(ctx.exchange, Omission.REPLY)):
            return
        if event.kind == "error" and (event.text or "").startswith(REPLAY_MISS):
            ctx.replay_miss = event.text
            return
        document = ctx.document if frame.form is FrameKind.PUSHED else event.document
        task_id = event.task_id if event.kind != "message" else None
        task = self._task(ctx, task_id) if task_id else None
        received = EventContext(frame, event, document, result_in(ctx.a2a_request, document), task, is_stale)
        self._run_checks(on_event, ctx, PEER, ctx, received)
        self._check_artefacts(ctx, PEER, event.body)
        if ctx.method in op.CARDS and ctx.is_served_by(received) and isinstance(received.result, dict):
            self._check_card(ctx, received)
        if task:
            _update_task(ctx, received, task)
        ctx.events += 1
        ctx.last_event, ctx.last_event_at = event, frame.at
        if event.error and not ctx.error:
            ctx.error, ctx.error_event = event.error, event

    def _check_artefacts(self, ctx: LintContext, sender: Side, body: Json) -> None:
        """This is no hook, since it reads the user's files, and an error in one of those is not a fault in a check."""
        if self._artefacts:
            problems = self._artefacts.in_a2a(ctx, body, is_reply=sender is PEER)
            self._pending += [(ctx.call, ctx.version, sender, problem) for problem in problems]

    def _check_card(self, ctx: LintContext, received: EventContext) -> None:
        peer, is_public = ctx.peer, ctx.method == op.GET_CARD
        if not is_public and ctx.a2a_request.dialect.is_old_proto:
            return  # the 0.3 protobuf card has a different layout, which the rules don't cover
        url = ctx.exchange.request.url
        headers = ctx.reply.headers if is_public and ctx.reply else None
        card = FetchedCard(received.result, url, headers, peer.missing_card is not None, self._run.keys)
        if self._artefacts:
            card = replace(card, manifests=self._artefacts.manifests_of(card, ctx.exchange.peer))
        self._run_checks(on_card, ctx, PEER, card, version=card.version)
        if is_public and len(peer.agents) < _MAX_CARDS:
            peer.agents.setdefault(url, AgentLintState(card, ctx.call.id, ctx.exchange.at))
        agent = peer.agents.get(url) if is_public else ctx.agent
        if agent:
            agent.card = card
            if len(agent.interfaces) < _MAX_CARDS:
                agent.interfaces |= {
                    (each.binding, each.version, each.tenant): each for each in card.interfaces[:_MAX_CARDS]
                }

    def _run_checks(
        self, hook: Hook[..., Problems], ctx: LintContext, side: Side, *arguments: object, version: str = ""
    ) -> None:
        for check in hook.checks(ctx.method if ctx.method in op.METHODS else _UNKNOWN_METHOD):
            try:
                for problem in check(*arguments):
                    spoken_version = version or (ctx.webhook.version if ctx.webhook else ctx.version)
                    ctx.reported.add(problem.rule.id)
                    if hook is on_request and ctx.exchange.original_request:
                        continue  # the user wrote this request. Its checks still run, to judge the peer's answer
                    self._pending.append((ctx.call, spoken_version, side, problem))
                    if problem.also_on:
                        self._pending.append((problem.also_on, spoken_version, side, problem))
            except Exception as error:
                self._on_fault(name_fault(error))


def _update_task(ctx: LintContext, received: EventContext, task: TaskLintState) -> None:
    """Updates a task's lint state from an event, once the checks have seen that event."""
    event = received.event
    task.call = ctx.call.id or task.call
    task.at = ctx.exchange.at
    task.context_id = task.context_id or event.context_id
    if ctx.is_new_task and not ctx.events:
        task.first_message_id = string_at(ctx.params, "message", "messageId")
    for artifact in list_at(event.subject, "artifacts"):
        task.artifacts.setdefault(string_at(artifact, "artifactId") or "", False)
    if event.kind == "artifact":
        is_last = event.subject.get("lastChunk") is True
        task.artifacts[string_at(event.subject, "artifact", "artifactId") or ""] = is_last
    if task.state == "input-required":
        ctx.peer.waiting[task.id] = task
    else:
        ctx.peer.waiting.pop(task.id, None)
