"""One task of a mock: its state, the messages that wait for their turn, and those who follow its events."""

import asyncio
import logging
import uuid
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from typing import Any, NamedTuple, Protocol

from a2atap.model.states import Phase, phase, proto_name
from a2atap.protocol.encode import builders
from a2atap.util.values import Json, Object

type Work = Callable[["MockTask"], Awaitable[None]]
"""What an agent does in the turn that one message begins."""

_ARTIFACT_ID = "answer"


def start_soon(job: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """Unlike `create_task`, this never begins the job at once, even on a loop whose tasks are eager."""
    return asyncio.Task(job, loop=asyncio.get_running_loop())


class Ledger(Protocol):
    """What a task tells the store that keeps it."""

    def stamp(self, task: "MockTask") -> str:
        """Notes that the task has a new state, and returns the timestamp for it."""

    def charge(self, task: "MockTask", content: Json) -> None:
        """Notes that the task holds more in memory."""


class Subscription:
    """A task's events, from a snapshot until the task next ends or asks for something."""

    def __init__(self, task: "MockTask") -> None:
        self._task = task
        self._events: asyncio.Queue[Object | None] = asyncio.Queue()
        self._last: Object = {}

    def open(self) -> None:
        self._task.listeners.append(self._take)
        self._take({"task": self._task.snapshot()})

    async def events(self) -> AsyncGenerator[Object]:
        try:
            while event := await self._events.get():
                yield event
        finally:
            self._leave()

    async def outcome(self) -> Object:
        """Waits for the last event, and returns the task as it was then."""
        async for _ in self.events():
            pass
        return self._last

    def _take(self, event: Object) -> None:
        self._events.put_nowait(event)
        if self._task.has_ended or ("statusUpdate" in event and phase(self._task.state) is Phase.INTERRUPTED):
            self._last = self._task.snapshot()
            self._events.put_nowait(None)
            self._leave()

    def _leave(self) -> None:
        if self._take in self._task.listeners:
            self._task.listeners.remove(self._take)


class _Turn(NamedTuple):
    message: Object
    work: Work
    subscription: Subscription | None


class MockTask:
    def __init__(self, ledger: Ledger, context_id: str | None, tenant: str | None) -> None:
        self.id, self.context_id, self.tenant = str(uuid.uuid4()), context_id or str(uuid.uuid4()), tenant
        self.state = "submitted"
        self.status: Object = {}
        self.listeners: list[Callable[[Object], None]] = []
        self.message_waiting = asyncio.Event()
        """Set while a further message waits for the current turn to end."""
        self._ledger = ledger
        self._history: list[Object] = []
        self._parts: list[Json] = []
        self._turns: deque[_Turn] = deque()
        self._worker: asyncio.Task[None] | None = None
        self._timer: asyncio.Task[None] | None = None

    @property
    def has_ended(self) -> bool:
        return phase(self.state) is Phase.TERMINAL

    @property
    def summary(self) -> Object:
        """The task with only its ids and its status."""
        return {"id": self.id, "contextId": self.context_id, "status": self.status}

    def snapshot(self) -> Object:
        artifacts = {"artifacts": [{"artifactId": _ARTIFACT_ID, "parts": list(self._parts)}]} if self._parts else {}
        return {**self.summary, **artifacts, "history": list(self._history)}

    def take(self, message: Object, work: Work, subscription: Subscription | None) -> None:
        """Begins a message's turn, or queues it behind the current one. `subscription` is opened when it begins."""
        self._turns.append(_Turn(message | {"taskId": self.id, "contextId": self.context_id}, work, subscription))
        self.message_waiting.set()
        if self._worker is None:
            self._begin_turn()
        self._ledger.charge(self, message)

    def set_state(self, state: str, says: str = "") -> None:
        if self.has_ended:
            return
        self._archive_status_message()
        self._stamp(state, says)
        self._publish(builders.status_update(self.summary))
        if self.has_ended:
            self._stop()
        self._ledger.charge(self, says)

    def add_chunk(self, parts: list[Json], *, append: bool = False, is_last: bool = True) -> None:
        """Adds to the task's one artifact, or replaces it."""
        if self.has_ended:
            return
        if not append:
            self._parts = []
        self._parts += parts
        event = builders.artifact_update(self.summary, {"artifactId": _ARTIFACT_ID, "parts": parts}, append=append)
        event["artifactUpdate"] |= {"lastChunk": True} if is_last else {}
        self._publish(event)
        self._ledger.charge(self, parts)

    def start_timer(self, job: Coroutine[Any, Any, None]) -> None:
        """Runs `job` beyond the end of this turn. It is cancelled when the next turn begins, or the task ends."""
        self._timer = start_soon(job)

    def _stamp(self, state: str, says: str = "") -> None:
        self.state = state
        message = {"message": builders.agent_message([{"text": says}], self.summary)} if says else {}
        self.status = {"state": proto_name(state), **message, "timestamp": self._ledger.stamp(self)}

    def _archive_status_message(self) -> None:
        if message := self.status.get("message"):
            self._history.append(message)
            self.status = {key: value for key, value in self.status.items() if key != "message"}

    def _publish(self, event: Object) -> None:
        for listener in list(self.listeners):
            listener(event)

    def _begin_turn(self) -> None:
        message, work, subscription = self._turns.popleft()
        if not self._turns:
            self.message_waiting.clear()
        if self._timer:
            self._timer.cancel()
        self._archive_status_message()
        self._history.append(message)
        self._worker = start_soon(self._run(work))
        if not self.status:
            self._stamp("submitted")
            self._publish({"task": self.snapshot()})
        elif self.state != "working":  # or the client would take the old question for the answer to its message
            self.set_state("working")
        if subscription:
            subscription.open()

    async def _run(self, work: Work) -> None:
        if self.state == "submitted":
            self.set_state("working")
        try:
            await work(self)
        except Exception:
            logging.getLogger(__name__).exception("mock")
            self.set_state("failed", "The task failed through a fault in a2atap.")
        self._worker = None
        if self._turns:
            self._begin_turn()

    def _stop(self) -> None:
        for job in filter(None, (self._worker, self._timer)):
            job.cancel()
        while self._turns:
            if subscription := self._turns.popleft().subscription:
                subscription.open()
