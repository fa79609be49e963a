"""Runs the command once with no fault (the clean run), and then once for each case."""

import shutil
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path

from a2atap.cassette.reader import read_cassette
from a2atap.chaos.cases import ChaosCase, ChaosTarget, find_targets, unusable_faults
from a2atap.chaos.claims import SuccessPattern
from a2atap.chaos.reproduce import for_display
from a2atap.chaos.run import ChaosRun, run_once
from a2atap.chaos.verdicts import PROMPT_CHANGED, unanswered_prompt, verdict_of
from a2atap.model.action_catalog import READY_MADE
from a2atap.model.cassettes import Cassette
from a2atap.model.checks import Check
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import CallKind
from a2atap.query.eval.assertions import AssertionSource, evaluate
from a2atap.replay.matching.masks import Masks
from a2atap.replay.replayer import replay_setup
from a2atap.rewrite.parser import RuleParser
from a2atap.server.wrapped_command import check_command
from a2atap.store.read.cassettes import as_recording
from a2atap.store.read.recording import Recording
from a2atap.util.errors import BadInput, CheckFailed
from a2atap.util.text import one_line, pluralize

_CLEAN_RUN_TIMEOUT_SECONDS = 600
_LIVE_MODEL_SECONDS = 120
"""Added to the default timeout of a run that asks a real model, since the clean run was not timed with one."""
_TAP_ADDRESS = r"http://127\.0\.0\.1:\d+"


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
    prompted: tuple[str, ...]
    """Says which hostile markers reached a model's prompt."""
    left: Counter[str]
    """How many calls the tap passed on to each real server."""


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
    masks: Sequence[str] = ()
    success: SuccessPattern | None = None
    records_reactions: bool = False
    """Whether a prompt that the cassette lacks goes to the real model, whose answer is then added to the cassette."""
    _recording_lock: threading.Lock = field(default_factory=threading.Lock)

    def run(self, say: Callable[[str], None], progress: Callable[[ChaosResult, int, int], None]) -> list[ChaosResult]:
        """Returns a result for each case. Raises `CheckFailed` if the clean run fails."""
        check_command(self.command)
        cassette = read_cassette(self.cassette)
        setup = replay_setup(cassette, self.redact, self.secret_env, self.masks)
        self._check_options(cassette)
        stop = threading.Event()
        with tempfile.TemporaryDirectory(prefix="a2atap-chaos-") as scratch, ThreadPoolExecutor(self.jobs) as pool:
            try:
                say("Running the command with no fault.")
                clean = self._run_clean(Path(scratch, "clean"), setup, stop)
                with as_recording(cassette) as recording, Recording.open(clean.db) as clean_run:
                    is_loose = any(flag.startswith(("--ignore", "--live")) for flag in self.replay_flags)
                    texts_vary = is_loose or bool(setup.masks)
                    targets = list(find_targets(recording, clean_run, clean.outcome["unused"], texts_vary=texts_vary))
                cases = self.cases(targets, say)
                timeout = self.timeout or round(10 + 3 * clean.seconds)
                left = Counter[str](clean.outcome["left"])
                for line in self._warnings(setup, left, len(cases)):
                    say(line)
                say(f"Trying {len(cases)} faults, for up to {timeout:g}s each.")
                pending = [
                    pool.submit(self._run_case, Path(scratch, str(number)), case, targets, setup, timeout, stop)
                    for number, case in enumerate(cases)
                ]
                for done, future in enumerate(as_completed(pending), start=1):
                    progress(future.result(), done, len(cases))
                results = [future.result() for future in pending]
                for line in self._notes(results, left):
                    say(line)
                if self.records_reactions:
                    added = len(read_cassette(self.cassette).captured) - len(cassette.captured)
                    say(f"Added {pluralize(added, 'model call')} to {self.cassette}.")
                return results
            finally:
                stop.set()
                pool.shutdown(cancel_futures=True)

    def _check_options(self, cassette: Cassette) -> None:
        Masks(self.masks)
        for fault in self.faults:
            rule = RuleParser(peer.name for peer in cassette.setup.peers).parse(fault)
            if rule.when or rule.times or rule.after or rule.chance < 1:
                raise BadInput(f"--fault {fault} must be an action alone: chaos aims it at each delegation itself.")
        if self.records_reactions and CallKind.MODEL not in cassette.setup.capture:
            raise BadInput(
                f"--on-miss record adds model calls, and {self.cassette} did not capture those.\n"
                "Record it again with --capture model."
            )

    def _warnings(self, setup: RunConfig, left_in_clean_run: Counter[str], runs: int) -> Iterator[str]:
        """Yields what may reach a real server, before the sweep begins."""
        if left_in_clean_run:
            live = " ".join(flag for flag in self.replay_flags if flag.startswith("--live"))
            advice = f" That is what {live} asks for." if live else ""
            if setup.mode == "proxy" and not live:
                advice = " To replay them, record with --capture. To refuse them, add --offline."
            yield (
                f"Warning: with no fault, {_describe(left_in_clean_run)}. "
                f"The {pluralize(runs, 'run')} to come may make such calls too.{advice}"
            )
        if self.records_reactions:
            yield "Warning: each prompt that the cassette lacks will go to the real model."
        if setup.mode != "proxy" and CallKind.MODEL not in setup.capture:
            yield (
                "The tap sees only the calls to its listeners. If the command asks a model, those calls go to the "
                "real one in every run, and can't be counted or refused."
            )

    @staticmethod
    def _notes(results: Sequence[ChaosResult], left_in_clean_run: Counter[str]) -> Iterator[str]:
        """Yields what there is to say about a sweep besides its verdicts."""
        effective = {result.cell.fault for result in results if not result.changed_nothing}
        for fault in dict.fromkeys(result.cell.fault for result in results if result.cell.fault not in effective):
            yield f"{fault} changed no reply, so its verdicts say nothing about the command."
        for result in results:
            yield from (f"{result.cell.fault} on {result.cell.target.id}: {note}." for note in result.prompted)
        if count := sum(result.reason == PROMPT_CHANGED for result in results):
            yield f"In {pluralize(count, 'run')}, {PROMPT_CHANGED}."
        left = sum((result.left for result in results), left_in_clean_run)
        yield f"In all, {_describe(left)}." if left else "The tap passed no call on to a real server."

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
        options = [
            *(f"--mask={mask}" for mask in self.masks),
            *(f"--redact={rule}" for rule in self.redact),
            *(f"--secret-env={name}" for name in self.secret_env),
        ]
        return ["replay", str(self.cassette), *self.replay_flags, *options, *more]

    def _run_clean(self, folder: Path, setup: RunConfig, stop: threading.Event) -> ChaosRun:
        timeout = self.timeout or _CLEAN_RUN_TIMEOUT_SECONDS
        run = run_once(folder, self._replay_args(), self.command, timeout, stop, self.success)
        with Recording.open(run.db) as recording:
            problems = [f"{check.name}: {check.explanation}" for check in self._failed_assertions(recording)]
            _, output = for_display(self._replay_args(), self.command, run.output, setup, recording)
        if run.has_hung:
            problems.append("it hung.")
        elif code := run.outcome["code"]:
            problems.append(f"it exited with {code}.")
        elif run.claims and not run.claims.success:
            problems.append(f"no line of its stdout matches {self.success}.")
        problems += [error for error in run.outcome["errors"] if error not in output]
        if problems or run.outcome["errors"]:
            lines = ["the command must pass with no fault, but:", *problems]
            raise CheckFailed("\n".join([*lines, output]))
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
        replay_args = self._replay_args(*_masks_for_the_tap(setup), "--rewrite", case.rule)
        runs = self._attempts(folder, replay_args, timeout, stop)
        run, left = runs[-1], sum((Counter(each.outcome["left"]) for each in runs), Counter[str]())
        with Recording.open(run.db) as recording:
            verdict, reason = verdict_of(case, run, recording, targets)
            line = run.claims and {"lied": run.claims.success, "echoed": run.claims.echo}.get(verdict)
            output = line.text if line else run.output
            reproduce, output = for_display(replay_args, self.command, output, setup, recording)
            failed = self._failed_assertions(recording)
        shutil.rmtree(folder)
        changed_nothing, prompted = run.outcome["changed_nothing"], tuple(run.outcome["prompted"])
        return ChaosResult(case, verdict, reason, reproduce, output, failed, changed_nothing, prompted, left)

    def _attempts(self, folder: Path, replay_args: list[str], timeout: float, stop: threading.Event) -> list[ChaosRun]:
        """Runs one case, and returns its runs. The last is the one to judge.

        Runs that add to the cassette take turns. Two at once could get different answers to the same prompt, and a
        later sweep would replay only one of them.
        """
        folder.mkdir()
        runs = []
        if self.jobs > 1 or not self.records_reactions:
            runs.append(run_once(folder / "replayed", replay_args, self.command, timeout, stop, self.success))
            with Recording.open(runs[0].db) as recording:
                if not (self.records_reactions and unanswered_prompt(runs[0], recording)) or stop.is_set():
                    return runs
        with self._recording_lock:
            args = [*replay_args, "--record-reactions"]
            patience = self.timeout or timeout + _LIVE_MODEL_SECONDS
            return [*runs, run_once(folder / "recorded", args, self.command, patience, stop, self.success)]

    def _failed_assertions(self, recording: Recording) -> tuple[Check, ...]:
        if not self.assertions:
            return ()
        return tuple(check for check in evaluate(recording, self.assertions) if not check.passed)


def _masks_for_the_tap(setup: RunConfig) -> list[str]:
    """Masks what a prompt may quote from the tap: a forced state's timestamp, and a listener's port."""
    if CallKind.MODEL not in setup.capture:
        return []
    return ["--mask=time"] if setup.mode == "proxy" else ["--mask=time", f"--mask={_TAP_ADDRESS}"]


def _describe(left: Counter[str]) -> str:
    places = ", ".join(f"{one_line(place)} ({count})" for place, count in left.most_common())
    return f"{pluralize(left.total(), 'call')} went to real servers: {places}"
