"""A cassette, read as the stories of its tasks."""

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
    """A recorded call."""

    number: int
    exchange: Exchange
    a2a_request: A2ARequest
    error: str | None
    events: list[Event | None] = field(default_factory=list)
    """One for each frame."""
    story: "RecordedTask | None" = None
    cues: dict[int, int] = field(default_factory=dict)
    """For a frame, the moment of the story that it tells."""
    pushes: "list[RecordedCall]" = field(default_factory=list)
    """Those that went to the webhook which this call registered."""

    @property
    def is_refused(self) -> bool:
        """The peer answered with an error, and said nothing of a task."""
        return bool(self.error) and not self.cues


@dataclass(eq=False, slots=True)
class TaskUpdate:
    """Something that was learnt of a task, or a poll that failed."""

    at: float
    act: int
    take: RecordedCall
    event: Event | None
    """None for the failed poll."""
    state: str | None
    """As known by then."""
    is_step: bool = True
    """A poll stops here. It doesn't at each chunk of a stream."""
    poll: RecordedCall | None = None
    """A recorded poll that shows just this."""
    polls_by_length: dict[int | None, RecordedCall] = field(default_factory=dict)
    """The polls that show this, by the `historyLength` that they asked for."""


@dataclass(eq=False, slots=True)
class Turn:
    """What follows from one thing that the client did: sending a message, or cancelling."""

    began: float
    trigger: RecordedCall | None
    """None where the task was begun before the recording."""
    subscriptions: list[RecordedCall] = field(default_factory=list)


@dataclass(eq=False)
class RecordedTask:
    peer: str
    task_id: str | None
    context_id: str | None = None
    acts: list[Turn] = field(default_factory=list)
    moments: list[TaskUpdate] = field(default_factory=list)
    registrations: list[RecordedCall] = field(default_factory=list)
    """The calls that gave the peer a webhook."""
    is_onward: bool = False
    """A peer of the cassette delegated it, so nobody does once that peer is replayed."""

    @property
    def opening(self) -> RecordedCall | None:
        trigger = self.acts[0].trigger
        return trigger if trigger and trigger.a2a_request.method in op.SENDS else None

    def act_at(self, at: float) -> int:
        return max(bisect_right(self.acts, at, key=lambda act: act.began) - 1, 0)

    def moments_of(self, act: int) -> list[TaskUpdate]:
        start, end = (bisect_left(self.moments, each, key=lambda moment: moment.act) for each in (act, act + 1))
        return self.moments[start:end]

    def moments_by(self, at: float) -> int:
        """How many there had been by a time."""
        return bisect_right(self.moments, at, key=lambda moment: moment.at)

    def state_at(self, at: float) -> str | None:
        return self.moments[count - 1].state if (count := self.moments_by(at)) else None

    def answer(self, last: int | None = None) -> TaskResult:
        """All that was known by a moment, or by the end."""
        answer = TaskResult()
        for moment in self.moments[: None if last is None else last + 1]:
            if moment.event:
                answer.add(moment.event, moment.at, moment.take.number, moment.take.exchange.at)
        return answer

    def see(self, take: RecordedCall, at: float, event: Event | None) -> int | None:
        """Returns the moment that the event tells, if any."""
        last, act = self.moments[-1] if self.moments else None, self.act_at(at)
        before = last.state if last else None
        state = (event.state if event else None) or before
        if phase(before) is Phase.TERMINAL and state != before:
            return None  # a finished task stays finished
        self.context_id = self.context_id or (event.context_id if event else None)
        poll = take if take.a2a_request.method == op.GET_TASK else None
        length = whole_number(take.a2a_request.params, "historyLength")
        # A poll that asks for another length of history shows another history, though the task has not moved.
        is_other_view = bool(poll and last and last.poll and length not in last.polls_by_length)
        if last and last.act == act and event and last.event and _is_same_snapshot(last.event, event, is_other_view):
            last.poll = last.poll or poll
        else:
            is_step = event is None or event.kind == "task" or state != before
            self.moments.append(TaskUpdate(at, act, take, event, state, is_step, poll))
        if poll and event:
            self.moments[-1].polls_by_length.setdefault(length, poll)
        return len(self.moments) - 1


def _is_same_snapshot(one: Event, other: Event, whatever_the_history: bool) -> bool:
    def timeless(task: Object) -> Object:
        history = None if whatever_the_history else task.get("history")
        return task | {"status": object_at(task, "status") | {"timestamp": None}, "history": history}

    return one.kind == other.kind == "task" and timeless(one.subject) == timeless(other.subject)


class CassetteIndex:
    def __init__(self, cassette: Cassette) -> None:
        self.name = cassette.name
        changes = analyse(cassette.exchanges)
        numbers = {id(exchange): number for number, exchange in enumerate(cassette.exchanges, start=1)}
        takes = {
            call: RecordedCall(numbers[id(call.exchange)], call.exchange, call.a2a_request, call.error)
            for call in changes.calls
        }
        self.takes = list(takes.values())
        self._stories: dict[Delegation | Task, RecordedTask] = {}
        self._by_task: dict[tuple[str, str | None], RecordedTask] = {}
        for call, take in takes.items():
            self._cast(call, take)
        self.stories = list(self._stories.values())
        self._mark_onward(takes)
        failed_polls = [(take.exchange.ended_at or 0, take) for take in self.takes if _is_failed_poll(take)]
        failed_polls.sort(key=lambda failure: -failure[0])
        for decoded_frame in changes.decoded_frames:
            while failed_polls and failed_polls[-1][0] < decoded_frame.frame.at:
                self._see_failure(*failed_polls.pop())
            if not decoded_frame.is_original:
                self._see(takes[decoded_frame.call], decoded_frame)
        for failure in reversed(failed_polls):
            self._see_failure(*failure)

    def cards(self) -> list[tuple[RecordedCall, Json]]:
        """As the peers sent them."""
        return [
            (take, card)
            for take in self.takes
            if take.a2a_request.method in op.CARDS and (reply := take.exchange.reply) and reply.status < 300
            for frame in reply.frames
            if isinstance(card := sent_result(take.a2a_request, frame), dict) and not take.error
        ]

    def story_of(self, peer: str, task_id: str | None) -> RecordedTask | None:
        return self._by_task.get((peer, task_id)) if task_id else None

    def at_work_during(self, take: RecordedCall) -> RecordedCall | None:
        """For a call whose caller is unknown, a delegation to another peer that was under way and may be its cause."""
        if take.exchange.cause and take.exchange.cause.caller is not None:
            return None
        for story in reversed(self.stories):
            if (opening := story.opening) and story.peer != take.exchange.peer:
                ended = max(opening.exchange.ended_at or 0, story.moments[-1].at if story.moments else 0)
                if opening.exchange.at < take.exchange.at < ended:
                    return opening
        return None

    def _mark_onward(self, takes: dict[Call, RecordedCall]) -> None:
        """An agent that calls before anybody has called it is the client, even if it is later called as a peer."""
        is_client: dict[str, bool] = {}
        for call, take in takes.items():
            if (delegation := call.delegation) and take.story and take is take.story.opening and delegation.caller:
                is_clients_own = is_client.setdefault(delegation.caller, True) and delegation.parent is None
                take.story.is_onward = not is_clients_own
            if call.a2a_request.method in op.SENDS:
                is_client.setdefault(take.exchange.peer, False)

    def _cast(self, call: Call, take: RecordedCall) -> None:
        if (owner := call.delegation or (call.task and call.task.delegation) or call.task) is None:
            return
        if owner not in self._stories:
            task = owner if isinstance(owner, Task) else owner.task
            task_id = task.task_id if task else None
            self._stories[owner] = self._by_task[owner.peer, task_id] = RecordedTask(owner.peer, task_id)
        take.story = story = self._stories[owner]
        is_trigger = call.a2a_request.method in (*op.SENDS, op.CANCEL_TASK)
        if not story.acts and call.a2a_request.method not in op.SENDS:
            story.acts.append(Turn(call.exchange.at, None))
        if is_trigger:
            story.acts.append(Turn(call.exchange.at, take))
        elif call.a2a_request.method == op.SUBSCRIBE:
            story.acts[-1].subscriptions.append(take)
        if webhook_in(call.a2a_request):
            story.registrations.append(take)
        elif call.a2a_request.webhook and story.registrations:
            place = _place(call.a2a_request.webhook)
            alike = [
                each for each in story.registrations if _place(get_in(webhook_in(each.a2a_request), "url")) == place
            ]
            (alike or story.registrations)[-1].pushes.append(take)

    def _see(self, take: RecordedCall, decoded_frame: DecodedFrame) -> None:
        take.events.append(event := decoded_frame.event)
        if event is None:
            return
        if take.a2a_request.method == op.LIST_TASKS:
            for snapshot in list_at(event.body, "tasks"):
                story, listed = (
                    self.story_of(take.exchange.peer, string_at(snapshot, "id")),
                    Event("task", snapshot, snapshot),
                )
                if story and story.moments and listed.state != story.moments[-1].state:
                    story.see(take, decoded_frame.frame.at, listed)
        elif take.story and event.subject is not None and decoded_frame.task is decoded_frame.call.task:
            moment = take.story.see(take, decoded_frame.frame.at, event)
            if moment is not None:
                take.cues[len(take.events) - 1] = moment

    @staticmethod
    def _see_failure(at: float, take: RecordedCall) -> None:
        if take.story:
            take.story.see(take, at, None)


def _place(url: str) -> str:
    """Without a login or a query, which may be redacted differently in a body and in a request's URL."""
    return f"{Origin.of(url)}{path_and_query(url)[0] or '/'}"


def is_refused_for_its_params(take: RecordedCall) -> bool:
    """Whether a poll failed for what it asked, so that the failure says nothing of the task at that moment."""
    if take.a2a_request.method != op.GET_TASK or not (take.error and take.story):
        return False
    opening = take.story.opening
    return take.error == "InvalidParams" or (
        opening is not None and opening.a2a_request.tenant != take.a2a_request.tenant
    )


def _is_failed_poll(take: RecordedCall) -> bool:
    exchange = take.exchange
    if is_refused_for_its_params(take):
        return False
    if take.a2a_request.method != op.GET_TASK or exchange.ended in (EndReason.CLIENT_CLOSED, EndReason.INTERRUPTED):
        return False
    frames = exchange.reply.frames if exchange.reply else []
    return bool(take.error) or not frames or sent_result(take.a2a_request, frames[0]) is None
