"""How a command lays out its `--help`, and how it explains a command line that it can't use."""

import os
import shlex
from pathlib import Path
from typing import override

from typer._click import Context, HelpFormatter
from typer._click.exceptions import BadParameter, NoSuchOption, UsageError
from typer.core import TyperCommand

# A command with more options than this lists the following ones under headings, after its main ones.
_MOST_UNGROUPED = 25
_HEADINGS = {
    "Faults and policy": "--rewrite --rules --seed --break --acs --acs-enforce",
    "Watching": "--quiet --tui --web --web-listen --no-open --otlp --otlp-text",
    "Push notifications": "--capture-push --public-url --push-listen",
    "Listening": "--listen --ready-file --keep-card --ignore-host --proxy-auth --browser-host",
    "Secrets and TLS": "--redact --secret-env --upstream-ca --client-cert --insecure",
    "Settings and help": "--config --no-config --help",
}
# These commands read a run from the file that --db or --cassette names, and never from an argument.
_READERS = ("show", "tui", "web", "query", "runs", "export", "assert", "lint")
_FLAG_FOR_SUFFIX = {".db": "--db", ".jsonl": "--cassette"}
# Flags of one command that people try on another, with what to write instead.
_INSTEAD = {
    ("replay", "--fault"): "Use --rewrite to inject a fault.",
    ("record", "--fault"): "Use --rewrite to inject a fault.",
    ("mock", "--fault"): "Use --rewrite to inject a fault.",
    ("chaos", "--rewrite"): "Use --fault to choose the faults.",
    ("replay", "--cassette"): "Give the cassette as the first argument.",
    ("chaos", "--cassette"): "Give the cassette as the first argument.",
    ("verify", "--cassette"): "Give the cassette as the first argument.",
}


class HelpfulCommand(TyperCommand):
    @override
    def collect_usage_pieces(self, ctx: Context) -> list[str]:
        return [piece.replace("{", "").replace("}", "") for piece in super().collect_usage_pieces(ctx)]

    @override
    def format_options(self, ctx: Context, formatter: HelpFormatter) -> None:
        parameters = self.get_params(ctx)
        headings = _HEADINGS if len(parameters) > _MOST_UNGROUPED else {}
        heading_of = {flag: heading for heading, flags in headings.items() for flag in flags.split()}
        sections: dict[str, list[tuple[str, str]]] = {heading: [] for heading in ("Arguments", "Options", *headings)}
        for parameter in parameters:
            if record := parameter.get_help_record(ctx):
                label, text = record
                if parameter.param_type_name == "argument":
                    sections["Arguments"].append((label.partition(" <")[0], text))  # without the Python type
                else:
                    sections[heading_of.get(max(parameter.opts, key=len), "Options")].append(record)
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)

    @override
    def parse_args(self, ctx: Context, args: list[str]) -> list[str]:
        words = list(args)  # the parser consumes its list
        try:
            if not ctx.resilient_parsing:
                self._check_arguments(ctx, words)
            return super().parse_args(ctx, args)
        except NoSuchOption as error:
            if hint := self._hint_for(error.option_name, words):
                raise UsageError(f"{error.format_message()}\n{hint}", ctx) from None
            raise
        except BadParameter as error:
            error.message = error.message.removeprefix("Value error, ")
            raise

    @property
    def _wraps_a_command(self) -> bool:
        return any(parameter.name == "command" and not parameter.opts[0].startswith("-") for parameter in self.params)

    def _hint_for(self, unknown_flag: str, words: list[str]) -> str | None:
        if hint := _INSTEAD.get((self.name or "", unknown_flag)):
            return hint
        if self._wraps_a_command and "--" not in words:
            return f"If {unknown_flag} is meant for your own command, put -- in front of that command."
        return None

    def _check_arguments(self, ctx: Context, words: list[str]) -> None:
        """Refuse a misplaced or missing file, which would otherwise be taken for something else."""
        if self.name in _READERS:
            for word in self._arguments(ctx, words):
                if (flag := _FLAG_FOR_SUFFIX.get(Path(word).suffix)) and _is_file(word):
                    raise UsageError(f"To read that file, write {flag} {shlex.quote(word)}.", ctx)
        elif self.name in ("replay", "chaos") and "--" in words[:-1]:
            separator = words.index("--")
            if not self._arguments(ctx, words[:separator]) and not _is_file(words[separator + 1]):
                raise UsageError("Missing argument 'CASSETTE'. It goes before the --.", ctx)

    def _arguments(self, ctx: Context, words: list[str]) -> list[str]:
        """Return the words that are neither flags nor the values of flags."""
        values, extra, _ = self.make_parser(ctx).parse_args(list(words))
        given = [values.get(each.name or "") for each in self.params if each.param_type_name == "argument"]
        return [word for each in given for word in ([each] if isinstance(each, str) else each or ())] + extra


def _is_file(word: str) -> bool:
    return os.path.isfile(word)  # noqa: PTH113 (Path.is_file raises for a very long word)
