"""Indexes a cassette by task: each task's turns and updates, and the calls that they came from."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field

from a2atap.analysis.batch import analyse
from a2atap.analysis.records import Call, DecodedFrame, Delegation, Task
from a2atap.analysis.task_queries import whole_number
from a2atap.analysis.task_result import TaskResult
from a2atap.model.cassettes import Cassette
from a2atap.model.states import Phase, phase
from a2atap.model.traffic import EndReason, Exchange
from a2atap.protocol import operations as op
from a2atap.protocol.decode.replies import Event, sent_result
from a2atap.protocol.decode.requests import A2ARequest, path_and_query
from a2atap.protocol.routing.webhooks import webhook_in
from a2atap.util.urls import Origin
from a2atap.util.values import Json, Object, get_in, list_at, object_at, string_at


@dataclass(eq=False, slots=True)
class RecordedCall:
    """One call in a cassette, decoded and linked to its task. `number` is its position, counting from 1."""

    number: int
    exchange: Exchange
    a2a_request: A2ARequest
    error: str | None
    events: list[Event | None] = field(default_factory=list)
    """The decoded event of each frame of the reply, or None for a frame that has none."""
    task: "RecordedTask | None" = None
    update_by_frame: dict[int, int] = field(default_factory=dict)
    """Maps the index of a frame to the index of the task update that it carries."""
    pushes: "list[RecordedCall]" = field(default_factory=list)
    """The push notifications that went to the webhook which this call registered."""

    @property
    def is_refused(self) -> bool:
        """Whether the peer answered with an error and no task update."""
        return bool(self.error) and not self.update_by_frame


@dataclass(eq=False, slots=True)
class TaskUpdate:
    """One thing that the recording learnt about a task, or a poll that failed."""

    at: float
    turn: int
    call: RecordedCall
    event: Event | None
    """The event that was received, or None for a failed poll."""
    state: str | None
    """The task's state after this update."""
    is_step: bool = True
    """Whether a live poll stops at this update. It skips those that are only chunks of a stream."""
    poll: RecordedCall | None = None
    """A recorded poll that returned this update."""
    polls_by_length: dict[int | None, RecordedCall] = field(default_factory=dict)
    """The recorded polls that returned this update, by the `historyLength` that they asked for."""

    def add_to(self, result: TaskResult) -> None:
        if self.event:
            result.add(self.event, self.at, self.call.number, self.call.exchange.at)


@dataclass(eq=False, slots=True)
class Turn:
    """The part of a task from one message or cancel of the client's until the next."""

    began: float
    trigger: RecordedCall | None
    """The message or cancel that began the turn, or None if the task predates the recording."""
    subscriptions: list[RecordedCall] = field(default_factory=list)


@dataclass(eq=False)
class RecordedTask:
    """Everything that a cassette shows of one task. A message that got no task has one too, with no `task_id`."""

    peer: str
    task_id: str | None
    context_id: str | None = None
    turns: list[Turn] = field(default_factory=list)
    updates: list[TaskUpdate] = field(default_factory=list)
    registrations: list[RecordedCall] = field(default_factory=list)
    """The calls that gave the peer a webhook."""
    is_onward: bool = False
    """Whether another peer in the cassette delegated this task. That peer is replayed, so it won't do so again."""

    @property
    def opening(self) -> RecordedCall | None:
        """The message that began the task, or None if the task predates the recording."""
        trigger = self.turns[0].trigger
        return trigger if trigger and trigger.a2a_request.method in op.SENDS else None

    def turn_at(self, at: float) -> int:
        return max(bisect_right(self.turns, at, key=lambda turn: turn.began) - 1, 0)

    def updates_in(self, turn: int) -> list[TaskUpdate]:
        start, end = (bisect_left(self.updates, each, key=lambda update: update.turn) for each in (turn, turn + 1))
        return self.updates[start:end]

    def count_updates_by(self, at: float) -> int:
        """Returns how many updates there had been by a recorded time."""
        return bisect_right(self.updates, at, key=lambda update: update.at)

    def state_at(self, at: float) -> str | None:
        return self.updates[count - 1].state if (count := self.count_updates_by(at)) else None

    def result(self, last: int | None = None) -> TaskResult:
        """Assembles the task from its updates, up to and including the index `last`, or from all of them."""
        result = TaskResult()
        for update in self.updates[: None if last is None else last + 1]:
            update.add_to(result)
        return result

    def add_update(self, call: RecordedCall, at: float, event: Event | None) -> int | None:
        """Adds an event, or None for a failed poll, and returns the index of its update.

        A repeated snapshot shares the update before it. Returns None for a change of state after the task finished.
        """
        last = self.updates[-1] if self.updates else None
        turn = self.turn_at(at)
        before = last.state if last else None
        state = (event.state if event else None) or before
        if phase(before) is Phase.TERMINAL and state != before:
            return None  # a finished task stays finished
        self.context_id = self.context_id or (event.context_id if event else None)
        poll = call if call.a2a_request.method == op.GET_TASK else None
        length = whole_number(call.a2a_request.params, "historyLength")
        # A poll with another historyLength returns another history, although the task has not changed.
        is_other_view = bool(poll and last and last.poll and length not in last.polls_by_length)
        if last and last.turn == turn and event and last.event and _is_same_snapshot(last.event, event, is_other_view):
            last.poll = last.poll or poll
        else:
            is_step = event is None or event.kind == "task" or state != before
            self.updates.append(TaskUpdate(at, turn, call, event, state, is_step, poll))
        if poll and event:
            self.updates[-1].polls_by_length.setdefault(length, poll)
        return len(self.updates) - 1


def _is_same_snapshot(one: Event, other: Event, ignore_history: bool) -> bool:
    def comparable(task: Object) -> Object:
        history = None if ignore_history else task.get("history")
        return task | {"status": object_at(task, "status") | {"timestamp": None}, "history": history}

    return one.kind == other.kind == "task" and comparable(one.subject) == comparable(other.subject)


class CassetteIndex:
    """A cassette's calls, decoded and grouped into tasks. Playback never changes it."""

    def __init__(self, cassette: Cassette) -> None:
        self.name = cassette.name
        analysis = analyse(cassette.exchanges)
        numbers = {id(exchange): number for number, exchange in enumerate(cassette.exchanges, start=1)}
        calls = {
            each: RecordedCall(numbers[id(each.exchange)], each.exchange, each.a2a_request, each.error)
            for each in analysis.calls
        }
        self.calls = list(calls.values())
        self._by_owner: dict[Delegation | Task, RecordedTask] = {}
        self._by_task: dict[tuple[str, str | None], RecordedTask] = {}
        for analysed, call in calls.items():
            self._assign_to_task(analysed, call)
        self.tasks = list(self._by_owner.values())
        self._mark_onward(calls)
        failed_polls = [(call.exchange.ended_at or 0, call) for call in self.calls if _is_failed_poll(call)]
        failed_polls.sort(key=lambda failure: -failure[0])
        for decoded in analysis.decoded_frames:
            while failed_polls and failed_polls[-1][0] < decoded.frame.at:
                self._add_failed_poll(*failed_polls.pop())
            if not decoded.is_original:
                self._add_event(calls[decoded.call], decoded)
        for failure in reversed(failed_polls):
            self._add_failed_poll(*failure)

    def cards(self) -> list[tuple[RecordedCall, Json]]:
        """Returns each agent card as its peer sent it, with the call that fetched it."""
        return [
            (call, card)
            for call in self.calls
            if call.a2a_request.method in op.CARDS and (reply := call.exchange.reply) and reply.status < 300
            for frame in reply.frames
            if isinstance(card := sent_result(call.a2a_request, frame), dict) and not call.error
        ]

    def recorded_task(self, peer: str, task_id: str | None) -> RecordedTask | None:
        return self._by_task.get((peer, task_id)) if task_id else None

    def possible_cause_of(self, call: RecordedCall) -> RecordedCall | None:
        """If the caller of `call` is unknown, returns a running delegation to another peer that may have caused it."""
        if call.exchange.cause and call.exchange.cause.caller is not None:
            return None
        for task in reversed(self.tasks):
            if (opening := task.opening) and task.peer != call.exchange.peer:
                ended = max(opening.exchange.ended_at or 0, task.updates[-1].at if task.updates else 0)
                if opening.exchange.at < call.exchange.at < ended:
                    return opening
        return None

    def _mark_onward(self, calls: dict[Call, RecordedCall]) -> None:
        """Marks the tasks that a peer, and not the client, delegated.

        An agent that calls before anybody has called it is the client, even if it is later called as a peer.
        """
        is_client: dict[str, bool] = {}
        for analysed, call in calls.items():
            if (delegation := analysed.delegation) and call.task and call is call.task.opening and delegation.caller:
                is_clients_own = is_client.setdefault(delegation.caller, True) and delegation.parent is None
                call.task.is_onward = not is_clients_own
            if analysed.a2a_request.method in op.SENDS:
                is_client.setdefault(call.exchange.peer, False)

    def _assign_to_task(self, analysed: Call, call: RecordedCall) -> None:
        if (owner := analysed.delegation or (analysed.task and analysed.task.delegation) or analysed.task) is None:
            return
        if owner not in self._by_owner:
            tracked = owner if isinstance(owner, Task) else owner.task
            task_id = tracked.task_id if tracked else None
            self._by_owner[owner] = self._by_task[owner.peer, task_id] = RecordedTask(owner.peer, task_id)
        call.task = task = self._by_owner[owner]
        is_trigger = analysed.a2a_request.method in (*op.SENDS, op.CANCEL_TASK)
        if not task.turns and analysed.a2a_request.method not in op.SENDS:
            task.turns.append(Turn(analysed.exchange.at, None))
        if is_trigger:
            task.turns.append(Turn(analysed.exchange.at, call))
        elif analysed.a2a_request.method == op.SUBSCRIBE:
            task.turns[-1].subscriptions.append(call)
        if webhook_in(analysed.a2a_request):
            task.registrations.append(call)
        elif analysed.a2a_request.webhook and task.registrations:
            url = _bare_url(analysed.a2a_request.webhook)
            alike = [
                each for each in task.registrations if _bare_url(get_in(webhook_in(each.a2a_request), "url")) == url
            ]
            (alike or task.registrations)[-1].pushes.append(call)

    def _add_event(self, call: RecordedCall, decoded: DecodedFrame) -> None:
        event = decoded.event
        call.events.append(event)
        if event is None:
            return
        if call.a2a_request.method == op.LIST_TASKS:
            for snapshot in list_at(event.body, "tasks"):
                task = self.recorded_task(call.exchange.peer, string_at(snapshot, "id"))
                listed = Event("task", snapshot, snapshot)
                if task and task.updates and listed.state != task.updates[-1].state:
                    task.add_update(call, decoded.frame.at, listed)
        elif call.task and event.subject is not None and decoded.task is decoded.call.task:
            index = call.task.add_update(call, decoded.frame.at, event)
            if index is not None:
                call.update_by_frame[len(call.events) - 1] = index

    @staticmethod
    def _add_failed_poll(at: float, call: RecordedCall) -> None:
        if call.task:
            call.task.add_update(call, at, None)


def _bare_url(url: str) -> str:
    """Returns a URL without its login and query, which may be redacted differently in a body and in a request."""
    return f"{Origin.of(url)}{path_and_query(url)[0] or '/'}"


def is_refused_for_its_params(call: RecordedCall) -> bool:
    """Whether a poll failed because of its parameters, so that the failure says nothing about the task."""
    if call.a2a_request.method != op.GET_TASK or not (call.error and call.task):
        return False
    opening = call.task.opening
    return call.error == "InvalidParams" or (
        opening is not None and opening.a2a_request.tenant != call.a2a_request.tenant
    )


def _is_failed_poll(call: RecordedCall) -> bool:
    exchange = call.exchange
    if is_refused_for_its_params(call):
        return False
    if call.a2a_request.method != op.GET_TASK or exchange.ended in (EndReason.CLIENT_CLOSED, EndReason.INTERRUPTED):
        return False
    frames = exchange.reply.frames if exchange.reply else []
    return bool(call.error) or not frames or sent_result(call.a2a_request, frames[0]) is None
