"""The interface for what a mock does with a message, and the simplest behaviour."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

from a2atap.mock.task import MockTask, Work
from a2atap.model.traffic import Headers
from a2atap.util.values import Json, Object, text_of


@dataclass(frozen=True)
class Received:
    """A valid message, in the normal form."""

    params: Object
    headers: Headers
    task_id: str | None
    """None unless it continues a task."""

    @property
    def message(self) -> Object:
        message: Object = self.params["message"]
        return message

    @property
    def text(self) -> str:
        return text_of(self.message)


class DirectMessage(NamedTuple):
    """An answer that makes no task."""

    parts: list[Json]


class Behaviour(Protocol):
    def respond(self, received: Received) -> Work | DirectMessage:
        """Returns the work of the message's turn, or an answer to a message that has no task. May raise Refusal."""


class Echo:
    """Completes each task with the message's own parts."""

    def respond(self, received: Received) -> Work:
        return partial(self._echo, received.message["parts"])

    async def _echo(self, parts: list[Json], task: MockTask) -> None:
        task.add_chunk(parts)
        task.set_state("completed")
