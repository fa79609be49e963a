"""Lets commands share a group of options, which Typer has no way to do."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as options, and pass the command the filled-in dataclass."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(command)
    def run(**values: Any) -> None:
        filled = {name: group(**{field: values.pop(field) for field in fields[name]}) for name, group in groups.items()}
        command(**values, **filled)

    parameters = [each for name, each in own.items() if name not in groups]
    parameters += [each for group in fields.values() for each in group.values()]
    set_parameters(run, parameters)
    return run


def set_parameters(command: Callable[..., None], parameters: list[inspect.Parameter]) -> None:
    """Set the parameters that Typer sees when it inspects `command`."""
    vars(command)["__signature__"] = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in parameters])
    command.__annotations__ = {each.name: each.annotation for each in parameters}
