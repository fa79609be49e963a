"""Evaluates Rego policies by running the `opa` program."""

import asyncio
import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from a2atap.policy.builtin import DECISIONS, Decision, Unevaluable
from a2atap.policy.spellings import METHOD_HOLDERS, NAMES, current_name
from a2atap.util.errors import BadInput
from a2atap.util.text import one_line
from a2atap.util.values import Json, Object, get_in, list_at, string_at

_SECONDS = 10
_STRING_OR_COMMENT = re.compile(r'"((?:[^"\\\n]|\\.)*)"|`([^`]*)`|#.*')
_PREFIX = re.compile(r"\^?(\w+/)(?:$|[.*(\[{])")
"""Matches a method prefix such as `message/`, alone or at the start of a regex or a glob."""


def find_opa() -> str:
    if program := shutil.which(os.environ.get("ACS_OPA_PATH") or "opa"):
        return program
    raise BadInput(
        "a Rego policy needs the `opa` program, which was not found.\n"
        "Install Open Policy Agent, and put it on your PATH or name it in $ACS_OPA_PATH."
    )


@dataclass(frozen=True)
class Rego:
    sources: tuple[Path, ...]
    query: str

    def check(self) -> None:
        """Raises BadInput unless opa is there, and can compile the policy and its query."""
        try:
            done = subprocess.run(self._command(), input="{}", capture_output=True, text=True, timeout=_SECONDS)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise BadInput(f"cannot run opa: {error}.") from None
        if done.returncode and "eval_" not in done.stdout:
            raise BadInput(f"opa refuses the policy: {one_line(_first_error(done.stdout) or done.stderr, 400)}")

    def with_method_spelling(self, snapshot: Object) -> Object:
        """Returns the snapshot with its method spelt as this policy spells it, since opa compares strings exactly."""
        method = snapshot["tool_call"]["method"]
        spelling = self._method_spellings.get(method, method)
        return snapshot | {key: snapshot[key] | {"method": spelling} for key in METHOD_HOLDERS}

    @cached_property
    def _method_spellings(self) -> dict[str, str]:
        """Maps a method's 1.0 name to the policy's spelling, where the policy's files use only another one."""
        files = [file for source in self.sources for file in (source, *source.rglob("*")) if file.is_file()]
        texts = (file.read_text("utf-8", "replace") for file in files if file.suffix in (".rego", ".json"))
        strings = {quoted or raw for text in texts for quoted, raw in _STRING_OR_COMMENT.findall(text)}
        names = ((current_name("method", each), each) for each in sorted(strings, reverse=True))
        whole = {name: spelling for name, spelling in names if name and name not in strings}
        return _spelt_by_prefix(strings) | whole

    async def decide(self, facts: Object) -> Decision:
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(*self._command(), stdin=pipe, stdout=pipe, stderr=pipe)
        try:
            output, _ = await asyncio.wait_for(process.communicate(json.dumps(facts).encode()), _SECONDS)
        except TimeoutError:
            raise Unevaluable(f"opa took over {_SECONDS} s") from None
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
        if process.returncode:
            raise Unevaluable(f"opa failed: {_first_error(output.decode('utf-8', 'replace'))}")
        expressions = [
            each for result in list_at(json.loads(output), "result") for each in list_at(result, "expressions")
        ]
        return self._decision(get_in(expressions[0], "value") if expressions else None)

    def _command(self) -> list[str]:
        sources = [f"--data={source}" for source in self.sources]
        return [find_opa(), "eval", "--format=json", "--stdin-input", *sources, "--", self.query]

    def _decision(self, verdict: Json) -> Decision:
        decision = (verdict if isinstance(verdict, str) else string_at(verdict, "decision") or "").strip().lower()
        if decision == "transform":
            raise Unevaluable("the policy wants a transform, which a2atap does not make")
        if decision not in DECISIONS:
            raise Unevaluable(f"{self.query} gave no decision")
        reasons = [string_at(verdict, "reason"), string_at(verdict, "message"), *list_at(verdict, "reasons")]
        reason = "; ".join(each for each in reasons if isinstance(each, str))
        return Decision(decision, string_at(verdict, "rule") or self.query, reason)


def _first_error(output: str) -> str:
    try:
        first = list_at(json.loads(output), "errors")[0]
    except (ValueError, IndexError):
        return ""
    place = f"{file}:{get_in(first, 'location', 'row')}: " if (file := string_at(first, "location", "file")) else ""
    return f"{place}{string_at(first, 'message')}"


def _spelt_by_prefix(strings: set[str]) -> dict[str, str]:
    """Maps a method's 1.0 name to its 0.3 name, where `strings` has a prefix of only the 0.3 name."""
    old_prefixes = tuple(found[1] for each in strings if (found := _PREFIX.match(each)))
    new_prefixes = tuple(found[1] for each in strings if (found := re.match(r"\^?([A-Z][A-Za-z]{2,})", each)))
    return {
        name: old
        for name, old in NAMES["method"].items()
        if old.startswith(old_prefixes) and not name.startswith(new_prefixes)
    }
