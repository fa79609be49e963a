"""The scenarios that the page has started."""

import asyncio
from dataclasses import dataclass
from itertools import count

from a2atap.scenario.stepping.outline import Outline
from a2atap.scenario.stepping.process import ScenarioProcess
from a2atap.scenario.stepping.progress import Launch
from a2atap.util.errors import BadInput
from a2atap.web.context import WebContext

MAX_RUNNING = 3
_MAX_KEPT = 20


@dataclass(frozen=True)
class ScenarioSession:
    outline: Outline
    launch: Launch
    process: ScenarioProcess


class ScenarioSessions:
    def __init__(self, context: WebContext) -> None:
        self._sessions: dict[int, ScenarioSession] = {}
        self._numbers = count(1)
        self._starting = asyncio.Lock()
        context.on_shutdown.push_async_callback(self._stop_all)

    def __getitem__(self, number: int) -> ScenarioSession:
        if session := self._sessions.get(number):
            return session
        raise BadInput("the server no longer has this run of the scenario. Its calls are still under Runs.")

    async def start(self, outline: Outline, launch: Launch) -> int:
        """Returns the new session's number. At the limit the oldest is stopped, since its tab may be long closed."""
        async with self._starting:
            running = [each.process for each in self._sessions.values() if not each.process.has_ended]
            if len(running) >= MAX_RUNNING:
                await running[0].stop(f"it was stopped for a newer one, since only {MAX_RUNNING} can run at a time.")
            if len(self._sessions) >= _MAX_KEPT:
                oldest = next(number for number, each in self._sessions.items() if each.process.has_ended)
                await self._sessions.pop(oldest).process.stop()
            process = await ScenarioProcess.start(launch)
            self._sessions[number := next(self._numbers)] = ScenarioSession(outline, launch, process)
            return number

    async def _stop_all(self) -> None:
        await asyncio.gather(*(each.process.stop() for each in self._sessions.values()))
