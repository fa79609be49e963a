"""Builds the command line that repeats one run. It goes into reports and CI logs, so it is redacted."""

import shlex
from collections.abc import Sequence

from a2atap.model.fingerprints import is_distinctive
from a2atap.model.runs import RunConfig
from a2atap.redaction.command_lines import CommandRedactor
from a2atap.redaction.rules import RedactionRules
from a2atap.store.read.recording import Recording


def for_display(
    replay_args: Sequence[str], command: Sequence[str], output: str, setup: RunConfig, recording: Recording
) -> tuple[str, str]:
    """Returns the command line and the command's output, both redacted. `replay_args` begin with "replay"."""
    redactor = CommandRedactor(setup.redact, setup.secret_env, _sent_as_credentials(command, recording))
    wrapped = redactor.line(command)
    own = " ".join(_quote_replay_arg(arg, redactor) for arg in replay_args)
    return f"a2atap {own} -- {wrapped}", redactor.text(output)


def _sent_as_credentials(command: Sequence[str], recording: Recording) -> list[str]:
    """Finds the arguments that the run sent as credentials, by their fingerprints in its recording."""
    redactions = recording.redactions()
    found = (piece.strip("\0") for arg in command for piece in redactions.behind_marks(arg).values())
    return list(filter(is_distinctive, found))


def _quote_replay_arg(arg: str, redactor: CommandRedactor) -> str:
    """Redacts and quotes one argument of `a2atap replay`. A --redact rule may itself contain the secret."""
    flag, _, rule = arg.partition("=")
    if flag == "--redact":
        return shlex.quote(f"{flag}={''.join(RedactionRules.parse([rule]).storable) or rule}")
    return shlex.quote(redactor.text(arg))
