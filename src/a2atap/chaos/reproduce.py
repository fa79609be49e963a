"""The command line that repeats one run. It goes into reports and CI logs, so it has no secrets."""

import shlex
from collections.abc import Sequence

from a2atap.model.fingerprints import is_distinctive
from a2atap.model.runs import RunConfig
from a2atap.redaction.command_lines import CommandRedactor
from a2atap.redaction.rules import RedactionRules
from a2atap.store.read.recording import Recording


def for_display(
    words: Sequence[str], command: Sequence[str], output: str, setup: RunConfig, run: Recording
) -> tuple[str, str]:
    """The line and the command's output, both redacted. `words` are those of `a2atap replay`."""
    redactor = CommandRedactor(setup.redact, setup.secret_env, _sent_as_credentials(command, run))
    wrapped = redactor.line(command)
    own = " ".join(_own_word(word, redactor) for word in words)
    return f"a2atap {own} -- {wrapped}", redactor.text(output)


def _sent_as_credentials(command: Sequence[str], run: Recording) -> list[str]:
    """An argument that has no telling name is known by the fingerprint that it left in the run's recording."""
    redactions = run.redactions()
    found = (piece.strip("\0") for word in command for piece in redactions.behind_marks(word).values())
    return list(filter(is_distinctive, found))


def _own_word(word: str, redactor: CommandRedactor) -> str:
    """A --redact rule may spell out what it hides."""
    flag, _, rule = word.partition("=")
    if flag == "--redact":
        return shlex.quote(f"{flag}={''.join(RedactionRules.parse([rule]).storable) or rule}")
    return shlex.quote(redactor.text(word))
