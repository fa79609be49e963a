"""The clean run, and then every cell."""

import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from a2atap.cassette.reader import read_cassette
from a2atap.chaos.cases import ChaosCase, ChaosTarget, targets, unusable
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

_CLEAN_SECONDS = 600


@dataclass(frozen=True)
class ChaosResult:
    cell: ChaosCase
    verdict: str
    reason: str
    reproduce: str
    output: str
    unmet: tuple[Check, ...]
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
                clean = self._clean(Path(scratch, "clean"), setup, stop)
                with as_recording(cassette) as recording:
                    texts_vary = any(flag.startswith("--ignore") for flag in self.replay_flags)
                    made = list(targets(recording, clean.outcome["unused"], texts_vary=texts_vary))
                cells = self.cells(made, say)
                timeout = self.timeout or round(10 + 3 * clean.seconds)
                say(f"Trying {len(cells)} faults, for up to {timeout:g}s each.")
                pending = [
                    pool.submit(self._try, Path(scratch, str(number)), cell, made, setup, timeout, stop)
                    for number, cell in enumerate(cells)
                ]
                for done, future in enumerate(as_completed(pending), start=1):
                    progress(future.result(), done, len(cells))
                results = [future.result() for future in pending]
                telling = {result.cell.fault for result in results if not result.changed_nothing}
                for fault in dict.fromkeys(cell.fault for cell in cells if cell.fault not in telling):
                    say(f"{fault} changed no reply, so its verdicts say nothing about the command.")
                return results
            finally:
                stop.set()
                pool.shutdown(cancel_futures=True)

    def cells(self, made: Sequence[ChaosTarget], say: Callable[[str], None]) -> list[ChaosCase]:
        if not made:
            raise BadInput(
                f"no fault applies, since the command sent none of the messages in {self.cassette}.\n"
                "chaos aims its faults at delegations. For other calls, use `a2atap replay --rewrite`."
            )
        faults = list(dict.fromkeys(self.faults or READY_MADE))
        cells = [cell for target in made for fault in faults if not (cell := ChaosCase(target, fault)).obstacle]
        left_out = unusable(faults, made)
        if not cells:
            cure = "Choose another from `a2atap faults`."
            raise BadInput("\n".join(["no fault applies to any delegation that the command makes.", *left_out, cure]))
        for line in left_out if self.faults else ():
            say(f"Leaving out {line}")
        return cells

    def _words(self, *more: str) -> list[str]:
        redaction = [
            *(f"--redact={rule}" for rule in self.redact),
            *(f"--secret-env={name}" for name in self.secret_env),
        ]
        return ["replay", str(self.cassette), *self.replay_flags, *redaction, *more]

    def _clean(self, folder: Path, setup: RunConfig, stop: threading.Event) -> ChaosRun:
        trial = run_once(folder, self._words(), self.command, self.timeout or _CLEAN_SECONDS, stop)
        with Recording.open(trial.db) as run:
            faults = [f"{check.name}: {check.explanation}" for check in self._unmet(run)]
            _, output = for_display(self._words(), self.command, trial.output, setup, run)
        if trial.has_hung:
            faults.append("it hung.")
        elif code := trial.outcome["code"]:
            faults.append(f"it exited with {code}.")
        faults += trial.outcome["complaints"]
        if faults:
            raise CheckFailed("\n".join(["the command must pass with no fault, but:", *faults, "", output]))
        return trial

    def _try(
        self,
        folder: Path,
        cell: ChaosCase,
        made: Sequence[ChaosTarget],
        setup: RunConfig,
        timeout: float,
        stop: threading.Event,
    ) -> ChaosResult:
        words = self._words("--rewrite", cell.rule)
        trial = run_once(folder, words, self.command, timeout, stop)
        with Recording.open(trial.db) as run:
            verdict, reason = verdict_of(cell, trial, run, made)
            reproduce, output = for_display(words, self.command, trial.output, setup, run)
            result = ChaosResult(
                cell, verdict, reason, reproduce, output, self._unmet(run), trial.outcome["changed_nothing"]
            )
        trial.db.unlink()
        return result

    def _unmet(self, run: Recording) -> tuple[Check, ...]:
        return tuple(check for check in evaluate(run, self.assertions) if not check.passed) if self.assertions else ()
