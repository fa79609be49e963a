"""The GitHub Action's logic: runs the commands that its inputs ask for, and writes the summary, SARIF and outputs.

It exits 0 whatever the commands find. The action fails by the `exit-code` output, after it has uploaded the SARIF.
"""

import json
import os
import secrets
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

# -I keeps the project's PYTHONPATH and folder out of a2atap, and leaves them to the replayed command.
A2ATAP = [sys.executable, "-I", "-m", "a2atap"]

_DEFAULT_BASELINE = "a2atap-baseline.yaml"
_REPORT_SUFFIXES = (".json", ".xml", ".sarif", ".md")
_SUMMARY_BYTES_EACH = 200_000  # GitHub drops a summary of over 1 MiB, and there are up to four reports
_BAD_INPUT = 2
# Each of these inputs does nothing without one of the others, and a check that never ran must not look passed.
_NEEDS = {
    "command": ("cassette",),
    "replay_args": ("command",),
    "assertions": ("cassette", "recording"),
    "assertions_file": ("cassette", "recording"),
    "card_args": ("card",),
    "protocol": ("url", "card"),
    **dict.fromkeys(("only", "skip", "headers", "push_url", "push_listen", "probe_args"), ("url",)),
}


class InputError(Exception):
    """An input is wrong. The message names it and says how to fix it."""


@dataclass(frozen=True)
class Inputs:
    """The inputs of action.yml, which gives their meanings and defaults."""

    cassette: str
    command: str
    replay_args: str
    recording: str
    assertions: str
    assertions_file: str
    lint: bool
    url: str
    only: str
    skip: str
    headers: str
    push_url: str
    push_listen: str
    probe_args: str
    card: str
    card_args: str
    protocol: str
    timeout: str
    retries: str
    baseline: str
    fail_on: str
    fail_on_no_answer: bool
    summary: bool
    upload_sarif: bool
    sarif_location: str
    sarif_category: str

    @classmethod
    def take(cls) -> "Inputs":
        """Reads the inputs, and removes them from the environment, since `headers` may hold a secret."""
        values: dict[str, Any] = {}
        for each in fields(cls):
            text = os.environ.pop(f"INPUT_{each.name.upper()}").strip()
            if each.type is bool and text.lower() not in ("true", "false"):
                raise InputError(f"{_spelled(each.name)} is true or false.")
            values[each.name] = text.lower() == "true" if each.type is bool else text
        for name, needed in _NEEDS.items():
            if values[name] and not any(values[each] for each in needed):
                raise InputError(f"{_spelled(name)} needs {' or '.join(map(_spelled, needed))}.")
        if values["cassette"] and values["recording"]:
            raise InputError("give `cassette` or `recording`, and not both.")
        return cls(**values)

    def flags(self, *names: str) -> list[str]:
        """Returns the flag of the same name for each line of these inputs."""
        return [f"--{name.replace('_', '-')}={line}" for name in names for line in _lines(getattr(self, name))]

    def words(self, name: str) -> list[str]:
        try:
            return shlex.split(getattr(self, name))
        except ValueError as error:
            raise InputError(f"{_spelled(name)} can't be split into words: {str(error).lower()}.") from None


def _spelled(name: str) -> str:
    return f"`{name.replace('_', '-')}`"


def _lines(text: str) -> list[str]:
    return [line for each in text.split("\n") if (line := each.strip())]


def plan(inputs: Inputs, folder: Path) -> dict[str, list[str]]:
    """Returns the arguments of each a2atap command to run, in order."""
    commands: dict[str, list[str]] = {}
    judging = [*_baseline_flags(inputs.baseline), *inputs.flags("fail_on")]
    calling = [*judging, *inputs.flags("protocol", "timeout", "retries")]
    traffic = [f"--db={inputs.recording}"] if inputs.recording else inputs.flags("cassette")
    if inputs.command:
        traffic = [f"--db={folder / 'replay.db'}"]
        shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", inputs.command]  # as for a `run` step
        commands["replay"] = [*traffic, *inputs.words("replay_args"), "--", inputs.cassette, *shell]
    if inputs.assertions or inputs.assertions_file:
        files = [f"--file={each}" for each in _lines(inputs.assertions_file)]
        written = [each for each in _lines(inputs.assertions) if not each.startswith("#")]
        commands["assert"] = [*traffic, *files, "--", *written]
    if traffic and inputs.lint:
        commands["lint"] = [*traffic, *judging]
    if inputs.card:
        commands["card"] = [*calling, *inputs.words("card_args"), "--", inputs.card]
    if inputs.url:
        headers = [f"--header={each}" for each in _lines(inputs.headers)]
        own = [*inputs.flags("only", "skip", "push_url", "push_listen"), *headers, *inputs.words("probe_args")]
        commands["probe"] = [*calling, *own, "--", inputs.url]
    if not commands or (traffic and not commands.keys() & {"replay", "assert", "lint"}):
        raise InputError("there is nothing to check. Give `url`, `card`, or a `cassette` to replay, assert on or lint.")
    return commands


def _baseline_flags(name: str) -> list[str]:
    is_unused = name in ("", "none") or (name == _DEFAULT_BASELINE and not Path(name).exists())
    return [] if is_unused else [f"--baseline={name}"]


@contextmanager
def workflow_commands_off() -> Iterator[None]:
    """Makes the runner treat what is printed as text. A peer's words could otherwise be a command, as `::error::`."""
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        print(f"\n::{token}::", flush=True)


def run_command(name: str, arguments: list[str], folder: Path) -> int:
    print(f"\na2atap {name}", flush=True)
    reports = [] if name == "replay" else [f"--output={folder / name}{suffix}" for suffix in _REPORT_SUFFIXES]
    # One stream, so that the runner can't read a line of stderr after workflow commands are back on.
    done = subprocess.run([*A2ATAP, name, *reports, *arguments], stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT)
    return done.returncode if done.returncode >= 0 else 128 - done.returncode


def failed_only_for_lack_of_answers(report: Path) -> bool:
    checks = json.loads(report.read_bytes())["checks"] if report.exists() else []
    failed = [each for each in checks if not each["passed"]]
    return bool(failed) and all(each["unanswered"] for each in failed)


def summary_of(name: str, code: int, folder: Path) -> str:
    """Returns a command's part of the job summary. a2atap's Markdown has all text from traffic in code blocks."""
    report = folder / f"{name}.md"
    if not report.exists():
        return f"## a2atap {name}: " + (f"exit code {code}\n\nThe step's log has the cause.\n" if code else "passed\n")
    text = report.read_text(encoding="utf-8")
    if report.stat().st_size > _SUMMARY_BYTES_EACH:
        return f"{text.splitlines()[0]}\n\nThe report is too long to show. It is `{report.name}` in `report-dir`.\n"
    return text


def sarif_for_upload(inputs: Inputs, folder: Path, names: list[str]) -> Path | None:
    """Joins the commands' SARIF into one file for code scanning. Returns None if no command wrote any."""
    logs = {name: json.loads(path.read_bytes()) for name in names if (path := folder / f"{name}.sarif").exists()}
    if not logs:
        return None
    anchor = inputs.sarif_location or _in_repository(inputs.card) or _in_repository(inputs.cassette)
    runs = []
    for name, log in logs.items():
        run = log["runs"][0]
        run["automationDetails"] = {"id": f"{inputs.sarif_category or 'a2atap'}/{name}/"}
        # Code scanning ignores `suppressions`, and would open an alert for each accepted finding.
        run["results"] = [each for each in run["results"] if not each["suppressions"]]
        for result in run["results"]:
            artifact = result["locations"][0]["physicalLocation"]["artifactLocation"]
            file = unquote(artifact["uri"].removeprefix("file://"))
            is_placeholder = "message" in result["locations"][0] or Path(file) == Path(inputs.recording)
            artifact["uri"] = quote((not is_placeholder and _in_repository(file)) or anchor or "agent-card.json")
        runs.append(run)
    (path := folder / "upload.sarif").write_text(json.dumps(log | {"runs": runs}, indent=2), encoding="utf-8")
    return path


def _in_repository(name: str) -> str | None:
    """Returns a file's path from the repository's root, or None if there is no such file in it."""
    path, root = Path(name).resolve(), Path(os.environ["GITHUB_WORKSPACE"]).resolve()
    return path.relative_to(root).as_posix() if path.is_relative_to(root) and path.is_file() else None


def _append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        file.write(text)


def _set_output(name: str, value: object) -> None:
    _append("GITHUB_OUTPUT", f"{name}={value}\n")


def main() -> None:
    folder = Path(tempfile.mkdtemp(prefix="a2atap-reports.", dir=os.environ["RUNNER_TEMP"]))
    _set_output("report-dir", folder)
    try:
        inputs = Inputs.take()
        commands = plan(inputs, folder)
    except InputError as error:
        print(f"::error title=a2atap::{error}")
        _set_output("exit-code", _BAD_INPUT)
        return
    with workflow_commands_off():
        codes = {name: run_command(name, arguments, folder) for name, arguments in commands.items()}
    summary = "\n".join(summary_of(name, code, folder) for name, code in codes.items())
    (folder / "summary.md").write_text(summary, encoding="utf-8")
    if inputs.summary:
        _append("GITHUB_STEP_SUMMARY", summary)
    if (sarif := sarif_for_upload(inputs, folder, list(commands))) and inputs.upload_sarif:
        _set_output("sarif", sarif)
    may_tolerate = codes.get("probe") == 1 and not inputs.fail_on_no_answer
    if may_tolerate and failed_only_for_lack_of_answers(folder / "probe.json"):
        print("::warning title=a2atap::Some checks of the probe got no answer, which `fail-on-no-answer` allows.")
        codes["probe"] = 0
    for name, code in codes.items():
        if code:
            print(f"::error title=a2atap::a2atap {name} exited with {code}.")
    _set_output("exit-code", next(filter(None, codes.values()), 0))


if __name__ == "__main__":
    main()
