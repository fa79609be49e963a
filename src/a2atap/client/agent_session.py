"""Calls one interface of an agent, for the commands that a user runs by hand."""

from collections.abc import Callable
from dataclasses import dataclass

from a2atap.client.a2a_client import CallResult
from a2atap.client.recorded_client import RecordedClient
from a2atap.model.states import BAD_STATES
from a2atap.model.traffic import EndReason
from a2atap.protocol.decode.replies import Event
from a2atap.protocol.encode.requests import RequestTarget
from a2atap.ui.terminal.progress import StageProgress
from a2atap.ui.terminal.replies import ReplyView
from a2atap.util.errors import CheckFailed, Exit, Unavailable
from a2atap.util.values import Json, Object


@dataclass(frozen=True)
class AgentSession:
    client: RecordedClient
    target: RequestTarget

    async def show(self, method: str, params: Object, *, as_json: bool) -> Exit:
        """Make a call, print its reply as it arrives, and return the exit code for its outcome."""
        with StageProgress("Waiting for the agent") as progress:
            view = ReplyView(self.client.mask, str(self.target), self.target.url, progress, is_live=not as_json)
            result = await self._call(method, params, view.add)
        view.finish(result.shortfall, result.duration, await self.client.take_findings())
        if result.cut_short and not result.events:
            return Exit.UNAVAILABLE
        return Exit.CHECK_FAILED if result.shortfall or result.state in BAD_STATES else Exit.OK

    async def result_of(self, method: str, params: Object) -> Json:
        """Make a call, and return its result in the normal form. Raises CheckFailed or Unavailable if it has none."""
        result = await self._call(method, params)
        if why := result.shortfall:
            failure = Unavailable if result.cut_short and not result.events else CheckFailed
            raise failure(self.client.mask(f"{method} got {why.removesuffix('.')}."))
        return result.body

    async def _call(
        self, method: str, params: Object, on_event: Callable[[Event], None] = lambda event: None
    ) -> CallResult:
        result = await self.client.call(self.target, method, params, on_event=on_event)
        if result.ended is EndReason.UNREACHABLE:
            problem = f"cannot reach the card's interface {self.target.url} ({result.reason})."
            raise Unavailable(self.client.mask(problem))
        return result
