"""Runs the command once with no fault (the clean run), and then once for each case."""

import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from a2atap.cassette.reader import read_cassette
from a2atap.chaos.cases import ChaosCase, ChaosTarget, find_targets, unusable_faults
from a2atap.chaos.reproduce import for_display
from a2atap.chaos.run import ChaosRun, run_once
from a2atap.chaos.verdicts import verdict_of
from a2atap.model.action_catalog import READY_MADE
from a2atap.model.checks import Check
from a2atap.model.runs import RunConfig
from a2atap.query.eval.assertions import AssertionSource, evaluate
from a2atap.replay.replayer import replay_setup
from a2atap.rewrite.parser import RuleParser
from a2atap.server.wrapped_command import check_command
from a2atap.store.read.cassettes import as_recording
from a2atap.store.read.recording import Recording
from a2atap.util.errors import BadInput, CheckFailed

_CLEAN_RUN_TIMEOUT_SECONDS = 600


@dataclass(frozen=True)
class ChaosResult:
    cell: ChaosCase
    verdict: str
    reason: str
    reproduce: str
    output: str
    failed_assertions: tuple[Check, ...]
    """The user's assertions that did not pass."""
    changed_nothing: bool


@dataclass(frozen=True)
class ChaosRunner:
    cassette: Path
    command: Sequence[str]
    faults: Sequence[str] = ()
    replay_flags: Sequence[str] = ()
    assertions: Sequence[AssertionSource] = ()
    timeout: float | None = None
    jobs: int = 1
    redact: Sequence[str] = ()
    secret_env: Sequence[str] = ()

    def run(self, say: Callable[[str], None], progress: Callable[[ChaosResult, int, int], None]) -> list[ChaosResult]:
        """Returns a result for each case. Raises `CheckFailed` if the clean run fails."""
        check_command(self.command)
        cassette = read_cassette(self.cassette)
        setup = replay_setup(cassette, self.redact, self.secret_env)
        for fault in self.faults:
            rule = RuleParser(peer.name for peer in cassette.setup.peers).parse(fault)
            if rule.when or rule.times or rule.after or rule.chance < 1:
                raise BadInput(f"--fault {fault} must be an action alone: chaos aims it at each delegation itself.")
        stop = threading.Event()
        with tempfile.TemporaryDirectory(prefix="a2atap-chaos-") as scratch, ThreadPoolExecutor(self.jobs) as pool:
            try:
                say("Running the command with no fault.")
                clean = self._run_clean(Path(scratch, "clean"), setup, stop)
                with as_recording(cassette) as recording:
                    texts_vary = any(flag.startswith("--ignore") for flag in self.replay_flags)
                    targets = list(find_targets(recording, clean.outcome["unused"], texts_vary=texts_vary))
                cases = self.cases(targets, say)
                timeout = self.timeout or round(10 + 3 * clean.seconds)
                say(f"Trying {len(cases)} faults, for up to {timeout:g}s each.")
                pending = [
                    pool.submit(self._run_case, Path(scratch, str(number)), case, targets, setup, timeout, stop)
                    for number, case in enumerate(cases)
                ]
                for done, future in enumerate(as_completed(pending), start=1):
                    progress(future.result(), done, len(cases))
                results = [future.result() for future in pending]
                effective = {result.cell.fault for result in results if not result.changed_nothing}
                for fault in dict.fromkeys(case.fault for case in cases if case.fault not in effective):
                    say(f"{fault} changed no reply, so its verdicts say nothing about the command.")
                return results
            finally:
                stop.set()
                pool.shutdown(cancel_futures=True)

    def cases(self, targets: Sequence[ChaosTarget], say: Callable[[str], None]) -> list[ChaosCase]:
        """Pairs each delegation with each fault that applies to it. Raises `BadInput` if there is no such pair."""
        if not targets:
            raise BadInput(
                f"no fault applies, since the command sent none of the messages in {self.cassette}.\n"
                "chaos aims its faults at delegations. For other calls, use `a2atap replay --rewrite`."
            )
        faults = list(dict.fromkeys(self.faults or READY_MADE))
        cases = [case for target in targets for fault in faults if not (case := ChaosCase(target, fault)).skip_reason]
        left_out = unusable_faults(faults, targets)
        if not cases:
            fix = "Choose another from `a2atap faults`."
            raise BadInput("\n".join(["no fault applies to any delegation that the command makes.", *left_out, fix]))
        if self.faults:
            for line in left_out:
                say(f"Leaving out {line}")
        return cases

    def _replay_args(self, *more: str) -> list[str]:
        redaction = [
            *(f"--redact={rule}" for rule in self.redact),
            *(f"--secret-env={name}" for name in self.secret_env),
        ]
        return ["replay", str(self.cassette), *self.replay_flags, *redaction, *more]

    def _run_clean(self, folder: Path, setup: RunConfig, stop: threading.Event) -> ChaosRun:
        run = run_once(folder, self._replay_args(), self.command, self.timeout or _CLEAN_RUN_TIMEOUT_SECONDS, stop)
        with Recording.open(run.db) as recording:
            problems = [f"{check.name}: {check.explanation}" for check in self._failed_assertions(recording)]
            _, output = for_display(self._replay_args(), self.command, run.output, setup, recording)
        if run.has_hung:
            problems.append("it hung.")
        elif code := run.outcome["code"]:
            problems.append(f"it exited with {code}.")
        problems += run.outcome["errors"]
        if problems:
            raise CheckFailed("\n".join(["the command must pass with no fault, but:", *problems, "", output]))
        return run

    def _run_case(
        self,
        folder: Path,
        case: ChaosCase,
        targets: Sequence[ChaosTarget],
        setup: RunConfig,
        timeout: float,
        stop: threading.Event,
    ) -> ChaosResult:
        replay_args = self._replay_args("--rewrite", case.rule)
        run = run_once(folder, replay_args, self.command, timeout, stop)
        with Recording.open(run.db) as recording:
            verdict, reason = verdict_of(case, run, recording, targets)
            reproduce, output = for_display(replay_args, self.command, run.output, setup, recording)
            failed = self._failed_assertions(recording)
        run.db.unlink()
        return ChaosResult(case, verdict, reason, reproduce, output, failed, run.outcome["changed_nothing"])

    def _failed_assertions(self, recording: Recording) -> tuple[Check, ...]:
        if not self.assertions:
            return ()
        return tuple(check for check in evaluate(recording, self.assertions) if not check.passed)
