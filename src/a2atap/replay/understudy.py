"""Stands in for one peer."""

import uuid
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from a2atap.analysis import queries
from a2atap.model.beats import Response
from a2atap.model.traffic import Request, header
from a2atap.model.values import Object, dig, list_at, string_at
from a2atap.replay.addresses import Addresses
from a2atap.replay.delivery import Delivery, subscription
from a2atap.replay.essence import Essence, canonical
from a2atap.replay.ids import CONTEXT, TASK, Ids
from a2atap.replay.misses import Candidate, Miss, nearest
from a2atap.replay.performance import Performance
from a2atap.replay.pushes import Pushes
from a2atap.replay.script import Script, Story, Take
from a2atap.replay.shelves import Key, Shelves
from a2atap.wire import operations as op
from a2atap.wire.encoder import Encoder
from a2atap.wire.errors import TASK_NOT_CANCELABLE, UNSUPPORTED_OPERATION
from a2atap.wire.requests import Invocation

_FROM_THE_MODEL = (op.GET_TASK, op.CANCEL_TASK, op.SUBSCRIBE)


@dataclass(frozen=True)
class Direction:
    """How the whole cassette is to be played."""

    script: Script
    addresses: Addresses
    essence: Essence
    speed: float
    strict: bool
    pushes: Pushes
    clock: Callable[[], float]


class Understudy:
    def __init__(self, peer: str, direction: Direction) -> None:
        self._peer = peer
        self._direction = direction
        self._shelves = Shelves()
        self._candidates: dict[Take, Candidate] = {}
        self._addresses: defaultdict[Story, set[str]] = defaultdict(set)
        self._tasks: dict[str, Performance] = {}
        self._recorded_ids: dict[str, str] = {}
        self._live_ids: dict[tuple[str, str], str] = {}
        self._disowned: set[str] = set()
        self.used: set[Take] = set()

    def learn(self, take: Take) -> None:
        method, story = take.invocation.method, take.story
        if story:
            self._addresses[story].add(self._direction.addresses.of(take.exchange.request, take.invocation))
        if story and method in _FROM_THE_MODEL:
            return
        self._candidates[take], context = self._read(take.exchange.request, take.invocation, take.number)
        if not (story and method in op.SENDS and take is not story.opening):
            self._shelves.add(take, _key(self._candidates[take]), context)
            if method == op.GET_CARD:
                self._shelves.add(take, _versioned(self._candidates[take], take.exchange.request), None)

    def answer(self, request: Request, live: Invocation, *, as_sent: Invocation) -> Response | Miss:
        """`request` and `live` are redacted as the cassette was. Ids are taken from the call `as_sent`."""
        task = self._task_named(as_sent.task_id)
        if task and (address := self._direction.addresses.of(request, live)) not in self._addresses[task.story]:
            return Miss(self._peer, live.method, f"goes to {address}, but its task is another agent's.")
        if task and live.method in _FROM_THE_MODEL:
            return self._from_the_model(task, as_sent)
        candidate, context = self._read(request, live)
        if task and live.method in op.SENDS:
            return self._follow_up(task, candidate, context, as_sent)
        if live.method == op.LIST_TASKS and (listing := self._list(candidate, as_sent)):
            return listing
        take = self._shelves.take(_versioned(candidate, request), None) if live.method == op.GET_CARD else None
        take = take or self._shelves.take(_key(candidate), context)
        if take is None:
            return self._unmatched(candidate, context)
        if take in self.used and self._direction.strict and live.method not in op.CARDS:
            return self._miss(
                candidate, f"repeats call {take.number} more often than was recorded, and --strict is on."
            )
        is_repeat, ids = take in self.used, task.ids if task else Ids(self._live_ids)
        self.used.add(take)
        self._pair(ids, take, as_sent)
        if take.story and take is take.story.opening:
            task = self._begin(take.story, ids, as_sent, is_repeat=is_repeat)
        return self._give(take, as_sent, ids, task)

    def disown(self, task_id: str) -> None:
        """The real peer has spoken of this task, so it is the peer's from now on."""
        self._tasks.pop(task_id, None)
        self._disowned.add(task_id)

    @property
    def recorded_contexts(self) -> dict[str, str]:
        return self._shelves.recorded_context

    def _read(self, request: Request, invocation: Invocation, number: int = 0) -> tuple[Candidate, str | None]:
        content, context = self._direction.essence.of(invocation, self._recorded_ids)
        if invocation.problem:
            content = request.body.decode("utf-8", "replace")
        return Candidate(invocation.method, self._direction.addresses.of(request, invocation), content, number), context

    def _give(self, take: Take, live: Invocation, ids: Ids, task: Performance | None) -> Response | Miss:
        response = Delivery(take, live, ids, self._direction.speed, task).response()
        return response if isinstance(response, Miss) else self._direction.pushes.around(response, take, live, task)

    def _pair(self, ids: Ids, take: Take, live: Invocation) -> None:
        ids.pair_requests(take.invocation, live)
        for path in (("id",), ("configuration", "taskPushNotificationConfig", "id")):
            old, new = (string_at(each.params, *path) for each in (take.invocation, live))
            if old and new and live.method in (*op.SENDS, op.CREATE_PUSH_CONFIG):
                self._recorded_ids[new] = old

    def _begin(self, story: Story, ids: Ids, live: Invocation | None = None, *, is_repeat: bool = False) -> Performance:
        named_task = live and live.task_id
        ids.pair(TASK, story.task_id, named_task or (str(uuid.uuid4()) if is_repeat else story.task_id))
        if story.context_id:
            if is_repeat and live and not string_at(live.params, "message", "contextId"):
                ids.pair(CONTEXT, story.context_id, str(uuid.uuid4()))
            context = ids.live(CONTEXT, story.context_id) or story.context_id
            ids.pair(CONTEXT, story.context_id, context)
            self._shelves.pair(story.context_id, context)
        task = Performance(story, ids, self._direction.speed, self._direction.clock)
        if task.task_id and story.task_id:
            self._disowned.discard(task.task_id)
            self._tasks[task.task_id], self._recorded_ids[task.task_id] = task, story.task_id
        return task

    def _task_named(self, task_id: str | None) -> Performance | None:
        if task_id is None or task_id in self._disowned:
            return None
        story = self._direction.script.story_of(self._peer, task_id)
        if task_id not in self._tasks and story and story.opening is None:  # it was there before the recording began
            self._begin(story, Ids(self._live_ids))
        return self._tasks.get(task_id)

    def _from_the_model(self, task: Performance, live: Invocation) -> Response | Miss:
        speed, encoder = self._direction.speed, Encoder(live)
        if live.method == op.GET_TASK:
            poll = task.poll()
            lengths = [dig(each.params, "historyLength") for each in (live, poll.invocation)] if poll else []
            if poll and (lengths[0] == lengths[1] or not (task.moment and task.moment.event)):
                return Delivery(poll, live, task.ids, speed).response()
            return encoder.reply(queries.as_asked(task.snapshot(), live.params))
        if live.method == op.CANCEL_TASK:
            if (recorded := task.next_trigger) and recorded.invocation.method == op.CANCEL_TASK and not task.canceled:
                task.begin_next_act()
                return Delivery(recorded, live, task.ids, speed, task).response()
            if task.is_finished:
                return encoder.error(TASK_NOT_CANCELABLE, f"The task is {task.state} already.")
            last = task.story.acts[task.act].trigger
            if last and last.invocation.method == op.CANCEL_TASK:  # refused, or still under way
                return Delivery(last, live, task.ids, speed, task).response()
            task.cancel()
            return encoder.reply(task.canceled)
        # Without waits, a send's own stream is over at once. A subscription that ran beside it is still served.
        for recorded in () if task.canceled or task.was_polled_to_its_end else task.story.acts[task.act].subscriptions:
            if recorded not in task.subscriptions_served:
                task.subscriptions_served.add(recorded)
                return Delivery(recorded, live, task.ids, speed, task).response()
        if task.is_finished:
            return encoder.error(UNSUPPORTED_OPERATION, f"The task is {task.state}, and has nothing more to stream.")
        return subscription(task, live, speed)

    def _follow_up(self, task: Performance, live: Candidate, context: str | None, sent: Invocation) -> Response | Miss:
        if context and task.story.context_id and context != task.ids.live(CONTEXT, task.story.context_id):
            return self._miss(live, "continues a task, but names another conversation than that task's.")
        if task.canceled:
            return Encoder(sent).error(UNSUPPORTED_OPERATION, "The task was canceled.")
        coming, current = task.next_trigger, task.story.acts[task.act].trigger
        if coming in self._candidates and _key(self._candidates[coming]) == _key(live):
            task.begin_next_act()
            take = coming
        elif (
            current in self._candidates and _key(self._candidates[current]) == _key(live) and not self._direction.strict
        ):
            take = current  # a retry
        elif coming in self._candidates:
            return self._miss(live, "is not what was said next in its task.", nearest(live, [self._candidates[coming]]))
        else:
            return self._miss(live, "continues a task to which the recording sent nothing more at this point.")
        assert take
        self._pair(task.ids, take, sent)
        return self._give(take, sent, task.ids, task)

    def _list(self, candidate: Candidate, live: Invocation) -> Response | Miss | None:
        """None where the recording has no task that a listing could show."""
        if not (self._tasks or (self._addresses and self._shelves.has(_key(candidate)))):
            return None
        for task in self._tasks.values():
            task.catch_up()
        ours = [task.snapshot() for task in sorted(self._tasks.values(), key=lambda task: -task.updated)]
        recorded = self._shelves.take(_key(candidate), None)
        others: list[Object] = [
            listed
            for event in (recorded.events if recorded else ())
            for listed in list_at(event and event.body, "tasks")
            if isinstance(listed, dict) and not self._is_ours(string_at(listed, "id"))
        ]
        if recorded and recorded.error:
            return Delivery(recorded, live, Ids(self._live_ids), self._direction.speed).response()
        return Encoder(live).reply(queries.listing([*ours, *others], live.params))

    def _is_ours(self, task_id: str | None) -> bool:
        story = self._direction.script.story_of(self._peer, task_id)
        return task_id in self._tasks or (story is not None and story.opening is not None)

    def _unmatched(self, live: Candidate, context: str | None) -> Miss:
        if self._shelves.has(_key(live)):
            where = "in another conversation, or in none" if context else "only within a conversation (a contextId)"
            cure = "If conversations don't matter here, add: --ignore '$.message.contextId'"
            return self._miss(live, f"was recorded, but {where}.", (cure,))
        if live.method in _FROM_THE_MODEL:
            return self._miss(
                live, f"names the task {dig(live.content, 'id')}, which no call of this replay has begun."
            )
        family = op.SENDS if live.method in op.SENDS else (live.method,)
        alike = (each for each in self._candidates.values() if each.method in family)
        return self._miss(live, f"matches nothing in {self._direction.script.name}.", nearest(live, alike))

    def _miss(self, live: Candidate, reason: str, details: tuple[str, ...] = ()) -> Miss:
        return Miss(self._peer, live.method, reason, details)


def _key(candidate: Candidate) -> Key:
    return candidate.method, candidate.address, canonical(candidate.content)


def _versioned(card_fetch: Candidate, request: Request) -> Key:
    """A peer may serve each version its own card."""
    _, address, content = _key(card_fetch)
    return f"{op.GET_CARD} {header(request.headers, 'a2a-version')}", address, content
