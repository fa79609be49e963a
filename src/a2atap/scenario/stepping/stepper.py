"""The child's side: runs a scenario as far as it is allowed to, and reports its progress."""

import asyncio
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import override

from a2atap.model.checks import Check
from a2atap.pipeline.options import PipelineOptions
from a2atap.redaction.credentials import without_credentials
from a2atap.scenario.runner import ScenarioRunner
from a2atap.scenario.spec.steps import Step
from a2atap.scenario.stepping.progress import Launch, Progress, State, StepResult, calls_after
from a2atap.scenario.stepping.sources import Pasted
from a2atap.server.handle import ProxyHandle
from a2atap.store.read.recording import Recording
from a2atap.ui.terminal.live.log import LiveLog
from a2atap.util.errors import TapError, name_fault
from a2atap.util.text import escape_controls
from a2atap.util.userfiles.pasted import without_variables
from a2atap.viewmodel.checks import describe_check, tally

_POLL_SECONDS = 0.02
_MAX_WARNINGS = 20


class Stepper(LiveLog):
    """Stands in for the terminal's log, so that warnings go to the page."""

    def __init__(self, launch: Launch, publish: Callable[[Progress], None]) -> None:
        super().__init__(launch.options.db, quiet=True, is_silent=True)
        self._launch, self._publish = launch, publish
        self._progress = Progress()
        self._step: StepResult | None = None
        self._checks: list[Check] = []
        self._last_call = 0
        self.last_allowed = 0
        """The number of the last step that may run. Any thread may raise it."""

    def run(self) -> None:
        try:
            with without_variables() if isinstance(self._launch.source, Pasted) else nullcontext():
                code = self._runner().run()
        except Exception as error:
            reason = str(error) if isinstance(error, TapError) else f"there was a fault in a2atap: {name_fault(error)}."
            self._progress.reason, code = escape_controls(reason), 1
        self._report(State.FAILED if code else State.PASSED)

    @override
    def warn(self, message: str) -> None:
        if len(self._progress.warnings) < _MAX_WARNINGS:
            self._progress.warnings.append(escape_controls(without_credentials(message)))

    def _runner(self) -> ScenarioRunner:
        scenario, policy = self._launch.source.read()
        if policy:
            peers = [agent.id for agent in scenario.agents]
            for warning in (*policy.manifest.remarks, *policy.manifest.misnamed_tools(peers)):
                self.warn(f"{policy.manifest.path.name}: {warning}")
        pipeline = PipelineOptions(policy=policy, enforces=self._launch.enforces)
        return ScenarioRunner(scenario, self._launch.options, pipeline, self, self._add_check, self._between_steps)

    def _add_check(self, check: Check) -> None:
        self._checks.append(check)
        self._progress.tally = tally(self._checks)
        shown = replace(check, file=check.file and Path(check.file).name)
        (self._step or self._progress).checks.append(describe_check(shown))

    async def _between_steps(self, proxy: ProxyHandle, following: Step | None) -> None:
        self._progress.run = proxy.run
        if self._step:
            await proxy.settle()
            with Recording.open(self._launch.options.db, proxy.run) as recording:
                self._step.calls, self._last_call = calls_after(recording, self._last_call)
        # Once the policy has halted the run, the remaining steps are only marked as skipped.
        if following and following.number > self.last_allowed and not proxy.results.blocks:
            self._report(State.PAUSED)
            while following.number > self.last_allowed:
                await asyncio.sleep(_POLL_SECONDS)
        self._step = StepResult() if following else None
        self._progress.steps += filter(None, [self._step])
        self._report(State.RUNNING)

    def _report(self, state: State) -> None:
        self._progress.state = state
        self._publish(self._progress)
