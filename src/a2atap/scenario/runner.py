"""Runs a scenario: starts the tap and the agents, runs the steps, and then runs the checks on the whole run."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from a2atap.client.a2a_client import A2AClient
from a2atap.client.discovery import AgentAddress
from a2atap.client.output_masker import OutputMasker, secret_headers, short_value_warnings, typed_secrets
from a2atap.client.recorded_client import RecordedClient
from a2atap.mock.clock import Clock
from a2atap.model.cassettes import Cassette
from a2atap.model.checks import Check, Status, exit_code
from a2atap.model.runs import RunConfig
from a2atap.pipeline.options import PipelineOptions
from a2atap.probe.context import Settings
from a2atap.probe.runner import ProbeRunner
from a2atap.replay.replayer import Replayer, replay_setup
from a2atap.rewrite.rewriter import Rewriter
from a2atap.scenario.agents.network import Network
from a2atap.scenario.observers import Observers
from a2atap.scenario.spec.agents import External, Program
from a2atap.scenario.spec.reader import Scenario
from a2atap.scenario.spec.steps import Step
from a2atap.scenario.step_runner import StepRunner
from a2atap.scenario.verdicts import run_checks
from a2atap.server.config import LOOPBACK, TapConfig, UpstreamTls
from a2atap.server.handle import ProxyHandle
from a2atap.server.session import Session
from a2atap.ui.terminal.live.log import LiveLog
from a2atap.util.errors import Exit, Unavailable
from a2atap.util.hosts import HostList
from a2atap.util.process.process_tree import ending_orphans
from a2atap.util.tls import tls_context

_POSTPONEMENT_SECONDS = 0.05


@dataclass(frozen=True)
class ScenarioOptions:
    db: Path
    tls: UpstreamTls
    redact: tuple[str, ...]
    secret_env: tuple[str, ...]
    ignore: tuple[str, ...]
    seed: int | None
    call_seconds: float
    start_seconds: float
    probes_external: bool


class ScenarioRunner:
    def __init__(
        self,
        scenario: Scenario,
        options: ScenarioOptions,
        pipeline: PipelineOptions,
        log: LiveLog,
        report: Callable[[Check], None],
        between_steps: Callable[[ProxyHandle, Step | None], Awaitable[None]] | None = None,
    ) -> None:
        """`pipeline` carries the policy, if there is one. `report` is called with each check as it finishes.

        `between_steps` is awaited with each step before it runs, and with None after the last. The time that it takes
        does not pass on the virtual clock, and does not count against the timeout of a call that is still open.
        """
        self._between_steps = between_steps
        self._scenario, self._options, self._log, self._report = scenario, options, log, report
        self._clock = Clock()
        self._setup, self._pipeline = self._prepare(pipeline)
        self._network = Network(scenario, self._clock, OutputMasker(self._setup))
        self._has_unreachable_peer = False
        self.checks: list[Check] = []

    def run(self) -> int:
        """Returns the exit code."""
        options, log = self._options, self._log
        setup = replace(self._setup, peers=self._network.peers)
        session = Session(TapConfig({}, options.tls), options.db, setup, log, self._pipeline)
        session.driver, results = self._drive, session.results
        try:
            with session.catch_signals(), ending_orphans():
                outcome = session.run()
        except Unavailable as error:  # still write a report, or CI might publish the previous run's
            log.warn(self._network.mask(str(error)))
            self._add(Check("the network", Status.FAILED, str(error).partition("\n")[0]))
            return Exit.UNAVAILABLE
        if outcome.command_code:
            self._add(Check("the whole flow", Status.FAILED, "the run was interrupted."))
            return outcome.command_code
        for warning in results.warnings():
            log.warn(warning)
        for name, errors in (("the policy", results.blocks), ("the cassettes", results.misses)):
            unreported = [each for each in map(str, errors) if not any(each in check.message for check in self.checks)]
            if unreported:
                self._add(Check(name, Status.FAILED, "\n".join(dict.fromkeys(unreported))))
        for check in run_checks(
            self._scenario, options.db, outcome.run, has_a_policy=self._pipeline.policy is not None
        ):
            self._add(check)
        log.summary(outcome.run, outcome.lost)
        if not outcome.is_whole:
            self._add(Check("a whole recording", Status.FAILED, "the run could not all be stored."))
        return Exit.UNAVAILABLE if not outcome.is_whole or self._has_unreachable_peer else exit_code(self.checks)

    def _prepare(self, pipeline: PipelineOptions) -> tuple[RunConfig, PipelineOptions]:
        scenario, options, replayers = self._scenario, self._options, {}
        headers = secret_headers(tuple(pair for agent in scenario.agents for pair in agent.headers))
        programs = [agent.runtime for agent in scenario.agents if isinstance(agent.runtime, Program)]
        secret_env = dict.fromkeys([*options.secret_env, *(name for each in programs for name in each.secret_env)])
        setup = RunConfig("run", (), (*options.redact, *headers), tuple(secret_env))
        for agent in scenario.agents:
            if isinstance(agent.runtime, Cassette):
                replay_config = replay_setup(agent.runtime, setup.redact, setup.secret_env)
                setup = replace(
                    setup, redact=tuple(dict.fromkeys(replay_config.redact)), secret_env=replay_config.secret_env
                )
                replayers[agent.id] = Replayer(
                    agent.runtime, replay_config, ignore=options.ignore, clock=self._clock.now
                )
        rewriter = Rewriter(
            scenario.names, self._log.warn, options.seed, redact=setup.redact, secret_env=setup.secret_env
        )
        rewriter.add(*scenario.rewrites)
        return setup, replace(pipeline, peer_replayers=replayers, rewriter=rewriter)

    async def _drive(self, proxy: ProxyHandle) -> None:
        options, network = self._options, self._network
        for agent in self._scenario.agents:
            proxy.add_secrets(*typed_secrets(agent.headers))
            network.mask.add_secrets(*typed_secrets(agent.headers))
            for warning in short_value_warnings(agent.headers):
                self._log.warn(warning)
        tls = tls_context(options.tls.ca_file, options.tls.client_cert, insecure=options.tls.insecure)
        local_client = A2AClient(tls, options.call_seconds, obeys_proxies=False)
        external_client = A2AClient(tls, options.call_seconds, obeys_proxies=True)
        async with network.running(proxy, local_client, external_client, options.start_seconds):
            observers = Observers(network, proxy, options.db)
            steps = StepRunner(self._scenario, network, proxy, self._clock, observers)
            await steps.run(self._add, partial(self._pause, proxy, local_client))
            await proxy.settle()
            await observers.send_new(is_last=True)
            self._has_unreachable_peer = steps.has_unreachable_peer
            for check in observers.checks():
                self._add(check)
            for program in network.programs:
                if exit_message := program.crash:  # keep its output out of reports, since it may contain secrets
                    self._log.warn(network.mask(f"the agent {program.name} exited early: {exit_message}"))
                    self._add(Check(f"agent {program.name}", Status.FAILED, exit_message.partition("\n")[0]))
            if options.probes_external and not proxy.results.blocks:
                for agent in network.agents.values():
                    if isinstance(agent.runtime, External):
                        await self._probe(
                            agent.id, AgentAddress.parse(agent.runtime.url, agent.headers), external_client
                        )

    async def _pause(self, proxy: ProxyHandle, client: A2AClient, following: Step | None) -> None:
        if self._between_steps:
            with self._clock.paused():
                postponing = asyncio.create_task(_keep_postponing(client))
                try:
                    await self._between_steps(proxy, following)
                finally:
                    postponing.cancel()

    async def _probe(self, name: str, address: AgentAddress, client: A2AClient) -> None:
        """Probes an external agent directly, so that the probe's deliberately bad calls stay out of the recording."""

        def add(check: Check) -> None:
            self._add(replace(check, name=f"probe {name}: {check.name}"))

        try:
            with closing(RecordedClient("probe", address, client, None)) as recorded:
                await ProbeRunner(recorded, Settings(), HostList(), add).full((LOOPBACK, 0))
        except Unavailable as error:
            self._has_unreachable_peer = True
            add(Check("card", Status.FAILED, str(error)))

    def _add(self, check: Check) -> None:
        mask = self._network.mask
        warnings = tuple(map(mask, check.warnings))
        check = replace(check, name=mask(check.name), message=mask(check.message), warnings=warnings)
        self.checks.append(check)
        self._report(check)


async def _keep_postponing(client: A2AClient) -> None:
    """Keeps the client's timeouts a little ahead of the time that passes, until this is cancelled."""
    covered = time.monotonic()
    while True:
        before, covered = covered, time.monotonic() + 2 * _POSTPONEMENT_SECONDS
        client.postpone_timeouts(covered - before)
        await asyncio.sleep(_POSTPONEMENT_SECONDS)
