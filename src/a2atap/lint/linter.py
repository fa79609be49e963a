"""Follows a tracker, and asks each check at its moment."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from a2atap.analysis.batch import play
from a2atap.analysis.records import Call, Changes, DecodedFrame, Transition
from a2atap.analysis.tracker import Tracker
from a2atap.http import sse
from a2atap.lint import catalogue  # noqa: F401 (registers the checks)
from a2atap.lint.registry import (
    CLIENT,
    PEER,
    Hook,
    Problem,
    Problems,
    on_card,
    on_end,
    on_event,
    on_finish,
    on_request,
    on_transition,
)
from a2atap.lint.state import AgentLintState, EventContext, FetchedCard, LintContext, RunLintState, TaskLintState
from a2atap.model.findings import Finding, Side
from a2atap.model.states import Phase, phase
from a2atap.model.traffic import Exchange, Frame, FrameKind
from a2atap.protocol import operations as op
from a2atap.protocol.cards.signatures import Key
from a2atap.protocol.decode.replies import Event, decode_event, result_in
from a2atap.protocol.errors import REPLAY_MISS
from a2atap.util.errors import Unavailable, name_fault
from a2atap.util.text import encodable
from a2atap.util.values import list_at, string_at

_UNKNOWN = "?"
_MOST_CARDS = 100


def lint(numbered: Iterable[tuple[int, Exchange]], keys: Sequence[Key] = (), *, is_over: bool) -> Iterator[Finding]:
    """Of a run's exchanges, in the order in which they began."""

    def give_up(fault: str) -> None:
        raise Unavailable(f"the traffic can't be judged, through a fault in a2atap: {fault}.")

    linter = Linter(give_up, keys=keys)
    tracker = Tracker(recall=lambda peer, task_id: None, observer=linter)
    for number, call in play(tracker, numbered):
        call.id, tracker.changes = number, Changes()
        if call.delegation:
            call.delegation.call = None  # or every request would stay in memory
        yield from linter.take()
    yield from linter.take()
    yield from linter.finish() if is_over else ()


def lint_card(card: FetchedCard, peer: str) -> list[Finding]:
    return [problem.finding(peer, card.version) for check in on_card.checks() for problem in check(card)]


class Linter:
    def __init__(self, on_fault: Callable[[str], None], memory: int | None = None, keys: Sequence[Key] = ()) -> None:
        """`memory` is how many tasks of a peer it keeps in mind."""
        self._on_fault = on_fault
        self._run = RunLintState(memory, keys)
        self._watches: dict[Call, LintContext] = {}
        self._found: list[tuple[Call, str, Side, Problem]] = []

    def take(self) -> list[Finding]:
        """What was found since the last time. By now, the calls have their numbers."""
        found, self._found = self._found, []
        return [
            problem.finding(call.exchange.peer, version, side, call.id, call.exchange.at)
            for call, version, side, problem in found
        ]

    def finish(self) -> list[Finding]:
        return [finding for check in on_finish.checks() for finding in check(self._run)]

    def began(self, call: Call) -> None:
        self._watches[call] = watch = LintContext(call, self._run)
        self._ask(on_request, watch, PEER if watch.method == op.PUSH else CLIENT, watch)

    def moved(self, transition: Transition) -> None:
        watch = self._watches[transition.call]
        task = self._task(watch, transition.task.task_id)
        if not (task.is_rewritten or watch.exchange.rewritten):
            self._ask(on_transition, watch, PEER, watch, transition)
        task.state = transition.after

    def arrived(self, decoded_frame: DecodedFrame) -> None:
        watch, event = self._watches[decoded_frame.call], decoded_frame.event
        if watch.exchange.rewritten:
            self._excuse(watch, event.task_id if event else None)
        elif watch.exchange.original is None:
            self._hear(watch, decoded_frame.frame, event, is_stale=decoded_frame.task is None)

    def ended(self, call: Call) -> None:
        watch, original = self._watches.pop(call), call.exchange.original
        if call.exchange.rewritten:
            self._excuse(watch, call.task_id)
        for frame in original.frames if original else ():
            self._hear(watch, frame, decode_event(watch.a2a_request, watch.status, frame), is_stale=False)
        if not call.exchange.rewritten and not watch.is_a_replay_miss:
            self._ask(on_end, watch, PEER, watch)

    def _excuse(self, watch: LintContext, task_id: str | None) -> None:
        if task_id:
            self._task(watch, task_id).is_rewritten = True

    def _task(self, watch: LintContext, task_id: str) -> TaskLintState:
        task_id = encodable(task_id)
        if (task := watch.peer.tasks.get(task_id)) is None:
            task = watch.peer.tasks[task_id] = TaskLintState(watch.exchange.peer, task_id, watch.version)
        return task

    def _hear(self, watch: LintContext, frame: Frame, event: Event | None, *, is_stale: bool) -> None:
        watch.stream.is_sse |= frame.form is FrameKind.SSE
        watch.stream.is_incomplete |= frame.form is FrameKind.UNFINISHED and sse.data_of(frame.data) is not None
        if event is None:
            return
        if event.kind == "error" and (event.text or "").startswith(REPLAY_MISS):
            watch.is_a_replay_miss = True
            return
        document = watch.document if frame.form is FrameKind.PUSHED else event.document
        task_id = event.task_id if event.kind != "message" else None
        task = self._task(watch, task_id) if task_id else None
        heard = EventContext(frame, event, document, result_in(watch.a2a_request, document), task, is_stale)
        self._ask(on_event, watch, PEER, watch, heard)
        if watch.method in op.CARDS and watch.is_served_by(heard) and isinstance(heard.result, dict):
            self._read_card(watch, heard)
        if task:
            _remember(watch, heard, task)
        watch.events, watch.error = watch.events + 1, watch.error or event.error

    def _read_card(self, watch: LintContext, heard: EventContext) -> None:
        peer, is_public = watch.peer, watch.method == op.GET_CARD
        if not is_public and watch.a2a_request.dialect.is_old_proto:
            return  # the old proto's card has a layout of its own
        url, headers = watch.exchange.request.url, watch.reply.headers if is_public and watch.reply else None
        card = FetchedCard(heard.result, url, headers, peer.missing_card is not None, self._run.keys)
        self._ask(on_card, watch, PEER, card, version=card.version)
        if is_public and len(peer.agents) < _MOST_CARDS:
            peer.agents.setdefault(url, AgentLintState(card, watch.call.id, watch.exchange.at))
        if agent := peer.agents.get(url) if is_public else watch.agent:
            agent.card = card
            if len(agent.interfaces) < _MOST_CARDS:
                agent.interfaces |= {
                    (each.binding, each.version, each.tenant): each for each in card.interfaces[:_MOST_CARDS]
                }

    def _ask(
        self, moment: Hook[..., Problems], watch: LintContext, side: Side, *shown: object, version: str = ""
    ) -> None:
        for check in moment.checks(watch.method if watch.method in op.METHODS else _UNKNOWN):
            try:
                for problem in check(*shown):
                    its = version or (watch.webhook.version if watch.webhook else watch.version)
                    self._found.append((watch.call, its, side, problem))
            except Exception as error:
                self._on_fault(name_fault(error))


def _remember(watch: LintContext, heard: EventContext, task: TaskLintState) -> None:
    event = heard.event
    task.call, task.at = watch.call.id or task.call, watch.exchange.at
    task.context_id = task.context_id or event.context_id
    if watch.is_new_task and not watch.events:
        task.first_message = string_at(watch.params, "message", "messageId")
    for artifact in list_at(event.subject, "artifacts"):
        task.artifacts.setdefault(string_at(artifact, "artifactId") or "", False)
    if event.kind == "artifact":
        is_last = event.subject.get("lastChunk") is True
        task.artifacts[string_at(event.subject, "artifact", "artifactId") or ""] = is_last
    elif event.agent_message and phase(event.state) is not Phase.INTERRUPTED:
        task.has_spoken |= string_at(event.agent_message, "role") != "ROLE_USER"
    if task.state == "input-required":
        watch.peer.waiting[task.id] = task
    else:
        watch.peer.waiting.pop(task.id, None)
