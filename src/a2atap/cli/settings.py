"""Gives every command --config and --no-config, and turns a project's settings into the defaults of its flags.

`a2atap.util.userfiles.settings` finds and reads the file. Use that from outside the command line.
"""

import functools
import inspect
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args, get_type_hints

import typer

from a2atap.cli.option_groups import set_parameters
from a2atap.util.errors import BadInput
from a2atap.util.text import did_you_mean, escape_controls

if TYPE_CHECKING:
    from typer._click import Command, Parameter

    from a2atap.util.userfiles.settings import SettingsFile

# A command that only reads must stay harmless in somebody else's project. These delete, write a file of any name, start
# a program, or send a file or a recording to the network.
_ONLY_AS_FLAGS = (
    "runs.delete",
    "export.output",
    "send.file",
    "compat.write",
    "web.ready-file",
    "web.listen",
    "web.browser-host",
    "verify.peer",  # these two choose who gets messages and credentials
    "verify.allow-host",
    "*.write-baseline",
    "*.mcp-delegates",
    "*.config",
    "*.no-config",
    "*.help",
)
_FOUND_FILE = "a2atap.found_settings"  # the key in `ctx.meta` of a file that --config did not name
_NAMING_PEERS = ("record", "replay")
_TAPS = (*_NAMING_PEERS, "mock", "chaos", "run")
_REPLAYING = ("replay", "chaos")
_WRITING_A_RUN = (*_NAMING_PEERS, "mock", "run", "import", "send", "task", "probe", "verify", "demo")
# A flag adds to these, since dropping one of the project's rules would put a secret on disk.
_ADDITIVE = ("redact", "secret_env")
_TYPES: dict[type, tuple[tuple[type, ...], str]] = {
    bool: ((bool,), "true or false"),
    int: ((int,), "a whole number"),
    float: ((int, float), "a number"),
}


def is_from_settings(ctx: typer.Context, parameter: str) -> bool:
    source = ctx.get_parameter_source(parameter)
    return source is not None and source.name == "DEFAULT_MAP"


def has_settings_file() -> bool:
    """Return whether a command that is started here would read a settings file."""
    from a2atap.util.userfiles.settings import find_settings

    try:
        return find_settings(Path()) is not None
    except BadInput:
        return True


def _load(ctx: typer.Context, path: Path | None) -> None:
    from a2atap.util.userfiles.settings import find_settings, read_settings

    if path is None and (ctx.params.get("no_config") or ctx.resilient_parsing):
        return
    if file := read_settings(path) if path else find_settings(Path()):
        name = ctx.command.name or ""
        ctx.default_map, ctx.meta[_FOUND_FILE] = _defaults(file, ctx, name), None if path else file
        if name in _TAPS or name in file.values:
            print(escape_controls(f"Using the settings in {file.path}."), file=sys.stderr)


_NoConfig = Annotated[bool, typer.Option("--no-config", is_eager=True, help="Read no settings file.")]
_Config = Annotated[
    Path | None,
    typer.Option(
        "--config",
        metavar="FILE",
        is_eager=True,
        callback=_load,
        help="Read settings from this TOML file. [default: the nearest a2atap.toml or pyproject.toml]",
    ),
]


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    own = inspect.signature(command).parameters

    @functools.wraps(command)
    def run(*, ctx: typer.Context, no_config: bool, config: Path | None, **values: Any) -> None:
        if no_config and ctx.default_map is not None:
            raise BadInput("--config and --no-config can't be used together.")
        if ctx.default_map:
            values |= _added_up(ctx, values) | dict(_overruled(ctx, values))
            if found := ctx.meta[_FOUND_FILE]:
                _refuse_to_overwrite_outside(found, ctx)
            if ctx.command.name in _WRITING_A_RUN and is_from_settings(ctx, "db"):
                with suppress(OSError):  # opening the recording then gives the reason
                    values["db"].parent.mkdir(parents=True, exist_ok=True)  # a fresh checkout has no build/
        command(**values, **({"ctx": ctx} if "ctx" in own else {}))

    added = {
        "ctx": (typer.Context, inspect.Parameter.empty),
        "no_config": (_NoConfig, False),
        "config": (_Config, None),
    }
    parameters = [each for name, each in own.items() if name != "ctx"]
    for name, (annotation, default) in added.items():
        parameters.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
        )
    set_parameters(run, parameters)
    return run


def _refuse_to_overwrite_outside(file: "SettingsFile", ctx: typer.Context) -> None:
    """A file that the user did not name may have come with somebody else's project, so it replaces only files there."""
    name, options = ctx.command.name or "", _options(ctx.command)
    for key in ("output", "ready-file", *(("cassette",) if name in _WRITING_A_RUN else ())):
        if key in options and is_from_settings(ctx, parameter := options[key].name or ""):
            given = ctx.params[parameter]
            for path in map(Path, given if options[key].multiple else [given]):
                if os.path.exists(path) and not path.resolve().is_relative_to(file.project):  # noqa: PTH110 (never raises)
                    problem = f"{key} would overwrite {path.resolve()}, which is outside {file.project}."
                    raise file.mistake(f"{problem}\nIf you mean that, add --config {file.path}.", name, key)


def _added_up(ctx: typer.Context, values: Mapping[str, Any]) -> dict[str, list[str]]:
    """Return the file's redaction together with that of the flags."""
    added = {}
    for name in _ADDITIVE:
        if in_file := (ctx.default_map or {}).get(name):
            if name == "secret_env" and ctx.command.name in _REPLAYING:  # CI often has no secrets
                in_file = [each for each in in_file if os.environ.get(each, "").strip()]
            added[name] = list(dict.fromkeys([*in_file, *([] if is_from_settings(ctx, name) else values[name])]))
    return added


def _overruled(ctx: typer.Context, values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the neutral value of each setting that another flag, or a variable, contradicts."""

    def is_given(name: str) -> bool:
        source = ctx.get_parameter_source(name)
        return source is not None and source.name in ("COMMANDLINE", "ENVIRONMENT")

    reads_a_cassette = ctx.command.name not in _WRITING_A_RUN
    if reads_a_cassette and is_from_settings(ctx, "cassette") and (is_given("db") or is_given("run")):
        yield "cassette", None
    if is_from_settings(ctx, "run") and is_given("cassette"):
        yield "run", None
    if is_from_settings(ctx, "offline") and is_given("on_miss") and values["on_miss"] != "fail":
        yield "offline", False
    if is_from_settings(ctx, "on_miss") and is_given("offline"):
        yield "on_miss", type(values["on_miss"])("fail")


def _defaults(file: "SettingsFile", ctx: typer.Context, name: str) -> dict[str, Any]:
    """Check the whole file, and return the values for the command `name`, by parameter."""
    from a2atap.cli.command_table import command_named, command_names
    from a2atap.util.userfiles.settings import SHARED_KEYS

    shared: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for key, value in file.values.items():
        if key in SHARED_KEYS:
            # These two commands have every shared key between them.
            checked = _value(file, ctx, command_named("replay" if key == "ignore" else "record"), (key,), value)
            if (option := _options(ctx.command).get(key)) and (
                key != "name" or name in (*_NAMING_PEERS, "import", "chaos")
            ):
                shared[option.name or ""] = checked
        elif key not in command_names() or not isinstance(value, dict):
            raise file.mistake(_why_not_at_the_top(key, value), key)
        else:
            checked = dict(_table(file, ctx, command_named(key), key, value))
            own = checked if key == name else own
    for each in _ADDITIVE:
        if each in shared and each in own:
            own[each] = shared[each] + own[each]
    return shared | own


def _why_not_at_the_top(key: str, value: object) -> str:
    from a2atap.cli.command_table import command_named, command_names
    from a2atap.util.userfiles.settings import SHARED_KEYS

    if isinstance(value, dict):
        return f"there is no command {key} that takes settings. {did_you_mean(key, command_names())}"
    if tables := [f"[{name}]" for name in command_names() if key in _options(command_named(name))]:
        return f"{key} can't be set for every command. Put it in the table of one: {', '.join(tables)}."
    return f"there is no setting {key}. {did_you_mean(key, SHARED_KEYS)}"


def _table(
    file: "SettingsFile", ctx: typer.Context, command: "Command", name: str, table: Mapping[str, Any]
) -> Iterator[tuple[str, Any]]:
    options = _options(command)
    for key, value in table.items():
        if f"{name}.{key}" in _ONLY_AS_FLAGS or f"*.{key}" in _ONLY_AS_FLAGS:
            raise file.mistake(f"{key} can't be a setting. Give --{key} on the command line.", name, key)
        if key not in options:
            raise file.mistake(f"{name} has no setting {key}. {did_you_mean(key, options)}", name, key)
        yield options[key].name or "", _value(file, ctx, command, (name, key), value)


def _options(command: "Command") -> "dict[str, Parameter]":
    """Return a command's options by their long flags, without the dashes."""
    shown = (each for each in command.params if not getattr(each, "hidden", False))
    return {flag[2:]: each for each in shown for flag in each.opts if flag.startswith("--")}


def _value(file: "SettingsFile", ctx: typer.Context, command: "Command", keys: tuple[str, ...], value: Any) -> Any:
    """Return a setting as its flag's default. A path is relative to the file."""
    key = keys[-1]
    option = _options(command)[key]
    kind = _item_type(get_type_hints(command.callback)[option.name or ""])
    takes_number = kind is str and any(word in (option.metavar or "") for word in ("PORT", "N|"))
    items = value if isinstance(value, list) else [value]
    items = [str(each) if takes_number and type(each) is int else each for each in items]
    allowed, noun = _TYPES.get(kind, ((str,), "a string"))
    if option.multiple != isinstance(value, list) or any(type(each) not in allowed for each in items):
        wanted = f"a list, as in {key} = [...], and each item is {noun}" if option.multiple else noun
        raise file.mistake(f"{key} takes {wanted}.", *keys)
    if issubclass(kind, Enum) and (unknown := [each for each in items if each not in kind]):
        choices = [each.value for each in kind]
        raise file.mistake(f"{key} can't be {unknown[0]}. {did_you_mean(unknown[0], choices)}", *keys)
    if kind is Path:
        items = [each if each == "-" else str(file.path.parent / Path(each).expanduser()) for each in items]
    result = items if option.multiple else items[0]
    try:
        option.process_value(ctx, result)
        if ctx.command.name in _TAPS:
            _check_for_a_tap(key, items, is_list=option.multiple)
    except (BadInput, typer.BadParameter) as error:
        raise file.mistake(f"{key}: {error}", *keys) from None
    return result


def _check_for_a_tap(key: str, items: list[str], *, is_list: bool) -> None:
    """Raise now what the tap would raise later, when the setting's line is no longer known."""
    from a2atap.redaction.rules import RedactionRules
    from a2atap.server.config import parse_peers

    if key == "name" and is_list:  # a mock's one name has no URL
        parse_peers(items, "--name")
    elif key == "redact":
        RedactionRules.parse(items)


def _item_type(annotation: Any) -> type:
    """Return `Path` for `list[Path] | None`, and so on."""
    while arguments := get_args(annotation):
        annotation = arguments[0]
    kind: type = annotation
    return kind
