"""The server's side: starts a scenario's process, tells it how far to run, and keeps its latest progress."""

import asyncio
from asyncio.subprocess import Process
from contextlib import suppress
from dataclasses import replace
from typing import Self

from pydantic import TypeAdapter

from a2atap.scenario.stepping.progress import ENDED, Launch, Progress, State
from a2atap.util.process.own_modules import start_module

IDLE_SECONDS = 600
LIFETIME_SECONDS = 3600
STOP_SECONDS = 10

_PROGRESS = TypeAdapter(Progress)


class ScenarioProcess:
    def __init__(self, process: Process) -> None:
        assert process.stdin and process.stdout
        self._process, self._commands, self._reports = process, process.stdin, process.stdout
        self._last_allowed = 0
        self.progress = Progress()
        self._supervisor = asyncio.create_task(self._supervise())

    @classmethod
    async def start(cls, launch: Launch) -> Self:
        started = cls(await start_module("a2atap.scenario.stepping"))
        started._commands.write(TypeAdapter(Launch).dump_json(launch) + b"\n")
        return started

    @property
    def has_ended(self) -> bool:
        return self.progress.state in ENDED

    def run_until(self, step: int) -> None:
        """Lets the scenario go on to the end of that step, and pause there. A step that has begun is finished."""
        if not self.has_ended:
            self._last_allowed = step
            self._commands.write(b"%d\n" % step)
            self._take(self.progress)

    async def stop(self, reason: str = "") -> None:
        """Returns once the process has gone."""
        self._end(State.STOPPED, reason)
        await asyncio.wait([self._supervisor], timeout=STOP_SECONDS)
        self._kill()
        await self._process.wait()

    async def _supervise(self) -> None:
        try:
            async with asyncio.timeout(LIFETIME_SECONDS) as lifetime:
                while (line := await asyncio.wait_for(self._reports.readline(), IDLE_SECONDS)).endswith(b"\n"):
                    self._take(_PROGRESS.validate_json(line))
        except TimeoutError:
            idle, too_long = f"nothing happened for {IDLE_SECONDS // 60} minutes", "it reached the limit of an hour"
            self._end(State.STOPPED, f"it was stopped because {too_long if lifetime.expired() else idle}.")
        finally:
            self._end(State.FAILED, "the scenario's process ended unexpectedly.")
            with suppress(TimeoutError):
                await asyncio.wait_for(self._process.communicate(), STOP_SECONDS)
            self._kill()

    def _take(self, progress: Progress) -> None:
        if not self.has_ended:
            is_about_to_go_on = progress.state is State.PAUSED and len(progress.steps) < self._last_allowed
            self.progress = replace(progress, state=State.RUNNING) if is_about_to_go_on else progress

    def _end(self, state: State, reason: str) -> None:
        self._take(replace(self.progress, state=state, reason=reason))
        self._commands.close()

    def _kill(self) -> None:
        with suppress(ProcessLookupError):
            self._process.kill()
