"""Follows calls as they happen, and keeps the tasks and delegations that they add up to."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable
from typing import Protocol

from a2atap.analysis.fragments import readable_text
from a2atap.analysis.links import Linker
from a2atap.analysis.records import Call, Card, Changes, DecodedFrame, Delegation, Renaming, Task, Transition
from a2atap.analysis.timeline import TimelineCursor
from a2atap.model.states import Phase, phase
from a2atap.model.traffic import EndReason, Exchange, Frame, FrameKind
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import card_version
from a2atap.protocol.cards.signatures import standing, verify
from a2atap.protocol.decode.replies import Event, decode_event, sent_result
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.errors import HTTP_ERROR
from a2atap.util.text import encodable
from a2atap.util.values import Json, list_at, string_at

TASKS_IN_MEMORY = 2000
_CARDS_IN_MEMORY = 16
_MAX_REFERENCES = 100

VIAS = {
    op.SEND: "send",
    op.SEND_STREAMING: "stream",
    op.SUBSCRIBE: "stream",
    op.CANCEL_TASK: "cancel",
    op.PUSH: "push",
    op.GET_TASK: "poll",
}

type Recall = Callable[[str, str], Task | None]
"""Finds a stored task by peer and id."""


class Observer(Protocol):
    """A listener that is called after the tracker has processed each step of a call."""

    def began(self, call: Call) -> None: ...

    def moved(self, transition: Transition) -> None: ...

    def arrived(self, decoded: DecodedFrame) -> None: ...

    def ended(self, call: Call) -> None: ...

    def renamed(self, renaming: Renaming) -> None: ...


class Tracker:
    def __init__(self, recall: Recall, linker: Linker | None = None, observer: Observer | None = None) -> None:
        self._observer = observer
        self._linker = linker
        self._recall = recall
        self._tasks: OrderedDict[tuple[str, str], Task] = OrderedDict()
        self._peers: set[str] = set()
        self._has_evicted = False
        self._cards: defaultdict[str, deque[Json]] = defaultdict(lambda: deque(maxlen=_CARDS_IN_MEMORY))
        self.changes = Changes()

    def begin(self, exchange: Exchange, a2a_request: A2ARequest) -> Call:
        call = Call(exchange, a2a_request, a2a_request.dialect.version, a2a_request.task_id)
        self.changes.calls[call] = None
        self.changes.steps.append((call, "began"))
        self._peers.add(exchange.peer)
        if task := self._find_task(exchange.peer, call.task_id):
            self._join(call, task)
        elif a2a_request.method in op.SENDS:
            call.delegation = Delegation(exchange.peer, exchange.at, a2a_request.text, call, task_id=call.task_id)
        if a2a_request.method in op.SENDS and (delegation := call.delegation):
            delegation.turns += 1
            self.changes.turns.append((call, delegation.turns))
            delegation.ended_at = delegation.error = None
            if self._linker:
                self._linker.turn(call, delegation, self._referenced(a2a_request))
            self.changes.delegations[delegation] = None
        if self._observer:
            self._observer.began(call)
        if a2a_request.method == op.PUSH and (exchange.request.body or exchange.request.truncated):
            self._decode(call, Frame(exchange.at, b"", FrameKind.PUSHED))
        return call

    def answered(self, call: Call) -> None:
        """Notes that the head of the reply has arrived."""
        self.changes.calls[call] = None

    def frame(self, call: Call, frame: Frame) -> None:
        self.changes.steps.append((call, frame))
        self._decode(call, frame)

    def _decode(self, call: Call, frame: Frame) -> None:
        status = call.exchange.reply.status if call.exchange.reply else 0
        decoded = DecodedFrame(call, frame, decode_event(call.a2a_request, status, frame))
        self.changes.decoded_frames.append(decoded)
        if decoded.event:
            self._handle_event(decoded, decoded.event, status)
        if self._observer:
            self._observer.arrived(decoded)

    def _handle_event(self, decoded: DecodedFrame, event: Event, status: int) -> None:
        call, frame = decoded.call, decoded.frame
        if call.first_event_at is None or event.error:
            call.first_event_at = call.first_event_at or frame.at
            call.error = call.error or event.error
            self.changes.calls[call] = None
        if event.kind == "undecodable":
            call.is_unreadable = True
            decoded.task, decoded.delegation = call.task, call.delegation
        elif call.a2a_request.method in op.CARDS and event.kind == "other" and status < 300:
            self._handle_card(call, frame)
        elif call.a2a_request.method == op.LIST_TASKS:
            self._handle_listing(call, event, frame.at)
        elif event.subject is not None:
            self._handle_task_event(decoded, event)

    def end(self, call: Call) -> None:
        exchange = call.exchange
        self.changes.calls[call] = None
        self.changes.ended.append(call)
        self.changes.steps.append((call, "ended"))
        if exchange.original:
            self.changes.decoded_frames += [
                DecodedFrame(call, frame, is_original=True) for frame in exchange.original.frames
            ]
        if call.error is None and exchange.reply and exchange.reply.status >= 400:
            call.error = HTTP_ERROR
        for task in call.cursors:
            task.open_calls -= 1
        call.cursors.clear()
        if call.a2a_request.method in op.SENDS and (delegation := call.delegation):
            delegation.error = call.error
            left_working = delegation.task is not None and phase(delegation.state) is Phase.ACTIVE and not call.error
            if delegation.ended_at is None and not left_working and exchange.ended is not EndReason.INTERRUPTED:
                self._stop(delegation, exchange.ended_at)
                if self._linker and exchange.ended is EndReason.CLIENT_CLOSED and call.first_event_at is None:
                    self._linker.abandoned(delegation)
            self.changes.delegations[delegation] = None
        if self._observer:
            self._observer.ended(call)

    def rename(self, placeholders: dict[str, str]) -> None:
        """Renames each task whose id turned out to be a secret, such as a cookie, to that secret's placeholder."""
        for secret, placeholder in placeholders.items():
            for peer in self._peers:
                if task := self._tasks.pop((peer, secret), None):
                    task.task_id, self._tasks[peer, placeholder] = placeholder, task
                    if task.delegation:
                        task.delegation.task_id = placeholder
                    self.changes.steps.append(renaming := Renaming(peer, secret, placeholder))
                    if self._observer:
                        self._observer.renamed(renaming)

    def saved(self) -> None:
        """Clears `changes` once they are stored, and evicts the oldest idle tasks. `recall` can reload them."""
        self.changes = Changes()
        for _ in range(len(self._tasks) - TASKS_IN_MEMORY):
            key, task = self._tasks.popitem(last=False)
            self._has_evicted = True
            if task.open_calls:
                self._tasks[key] = task

    def _stop(self, delegation: Delegation, at: float | None) -> None:
        delegation.ended_at = at
        if at and self._linker:
            self._linker.stopped(delegation)

    def _referenced(self, a2a_request: A2ARequest) -> list[Delegation]:
        ids = list_at(a2a_request.params, "message", "referenceTaskIds")[:_MAX_REFERENCES]
        tasks = (self._find_task(peer, each) for each in ids if isinstance(each, str) for peer in self._peers)
        return list(dict.fromkeys(task.delegation for task in tasks if task and task.delegation))

    def _find_task(self, peer: str, task_id: str | None) -> Task | None:
        if task_id is None:
            return None
        key = peer, encodable(task_id)
        if task := self._tasks.get(key):
            self._tasks.move_to_end(key)
        elif self._has_evicted and (task := self._recall(*key)):
            self._tasks[key] = task
        return task

    def _handle_task_event(self, decoded: DecodedFrame, event: Event) -> None:
        call, peer = decoded.call, decoded.call.exchange.peer
        task = self._find_task(peer, event.task_id) if event.task_id else call.task
        # A message may carry the id of a task that the peer never made.
        if task is None and event.task_id and event.kind != "message":
            task_id = encodable(event.task_id)
            task = self._tasks[peer, task_id] = Task(peer, task_id, call.exchange.at)
            self.changes.tasks[task] = None
        if task is None:
            decoded.delegation = call.delegation
            return
        if call.task is None and (call.delegation or call.task_id in (None, event.task_id)):
            self._join(call, task)
        if task.context_id is None and event.context_id:
            task.context_id = event.context_id
            self.changes.tasks[task] = None
        if self._record_state(call, task, event, decoded.frame.at):
            decoded.task, decoded.delegation = task, task.delegation

    def _handle_card(self, call: Call, delivered: Frame) -> None:
        original = call.exchange.original
        frame = original.frames[0] if original and original.frames else delivered
        card = sent_result(call.a2a_request, frame)
        if not isinstance(card, dict):
            return
        if call.a2a_request.method == op.GET_CARD:
            call.version = card_version(card)
        if card not in (recent := self._cards[call.exchange.peer]):
            recent.append(card)
            # With no keys, this only checks each signature's format. The linter has the keys, and verifies.
            self.changes.cards.append(Card(call, string_at(card, "name"), standing(verify(card))))

    def _handle_listing(self, call: Call, event: Event, at: float) -> None:
        """Updates known tasks from a listing. Unknown ones are ignored, since they may belong to other clients."""
        for snapshot in list_at(event.body, "tasks"):
            if task := self._find_task(call.exchange.peer, string_at(snapshot, "id")):
                self._record_state(call, task, Event("task", snapshot, snapshot), at)

    def _join(self, call: Call, task: Task) -> None:
        """Makes `task` the one that `call` is about."""
        call.task, call.task_id = task, task.task_id
        self._cursor(call, task)
        if call.a2a_request.method in op.SENDS:
            task.turn_at = call.exchange.at
        if delegation := call.delegation:
            if task.delegation is None and task.timeline.states and task.at >= delegation.at:
                self._adopt(task, delegation)
            task.delegation, delegation.task, delegation.task_id = delegation, task, task.task_id
            self.changes.delegations[delegation] = None
        call.delegation = task.delegation
        task.polls += call.a2a_request.method == op.GET_TASK
        self.changes.calls[call] = self.changes.tasks[task] = None

    def _adopt(self, task: Task, delegation: Delegation) -> None:
        """Attaches a task that was first seen in a push to the delegation that created it."""
        task.at, delegation.state = delegation.at, task.timeline.state
        self._stop(delegation, task.ended_at)
        self.changes.adoptions.append((task, delegation))

    def _cursor(self, call: Call, task: Task) -> TimelineCursor:
        if task not in call.cursors:
            # A push may report anything since the last message, however late it arrives.
            began = task.turn_at if call.a2a_request.method == op.PUSH else call.exchange.at
            call.cursors[task] = TimelineCursor(began, is_turn=call.a2a_request.method in op.SENDS)
            task.open_calls += 1
        return call.cursors[task]

    def _record_state(self, call: Call, task: Task, event: Event, at: float) -> bool:
        """Records the state in an event, and any transition. Returns False if the event is a stale snapshot."""
        if (state := event.state) is None:
            return True
        before = task.timeline.state
        timestamp = string_at(event.subject, "status", "timestamp")
        if not task.timeline.report(self._cursor(call, task), state, timestamp, at):
            return False
        stopped_at = None if phase(state) is Phase.ACTIVE else at
        if state != before:
            via = VIAS.get(call.a2a_request.method, "poll")
            self.changes.transitions.append(
                Transition(task, call, before, state, via, at, readable_text(event.agent_message))
            )
            if self._observer:
                self._observer.moved(self.changes.transitions[-1])
            task.ended_at = stopped_at
            self.changes.tasks[task] = None
        if (delegation := task.delegation) and delegation.state != state:
            delegation.state = state
            self._stop(delegation, stopped_at)
            self.changes.delegations[delegation] = None
        return True
