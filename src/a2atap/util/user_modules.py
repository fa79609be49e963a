"""Loads Python that a user wrote: a rewrite, a hook, or a model."""

import importlib.util
import sys
import traceback
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from a2atap.util.errors import BadInput
from a2atap.util.process.startup import collect_at_exit
from a2atap.util.text import did_you_mean


def load_object(reference: str, folder: Path = Path()) -> Callable[..., Any]:
    """Loads FILE.py:NAME or MODULE:NAME. A file is relative to `folder`, where a module is looked for too."""
    source, _, name = reference.rpartition(":")
    if not (source and name.isidentifier()):
        raise BadInput(f"{reference} is not FILE.py:NAME or MODULE:NAME.")
    sys.path.append(str((folder / source).parent.resolve() if source.endswith(".py") else folder.resolve()))
    if source.endswith(".py"):
        return load_from_file(folder / source, name, "function or class")
    collect_at_exit()
    try:
        module = importlib.import_module(source)
    except (Exception, SystemExit) as error:
        raise BadInput(f"cannot import {source}: {type(error).__name__}: {error}") from None
    return _member(module, name, f"{source} has no function or class")


def load_from_file(path: Path, name: str, kind: str = "function") -> Callable[..., Any]:
    spec = importlib.util.spec_from_file_location(f"a2atap_custom_{uuid.uuid4().hex}", path)
    if not (path.is_file() and spec and spec.loader):
        raise BadInput(f"cannot read {path}: there is no such file.")
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    collect_at_exit()
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise BadInput(f"cannot load {place_of(error, path)}: {type(error).__name__}: {error}") from None
    return _member(module, name, f"{path} has no {kind}")


def _member(module: object, name: str, problem: str) -> Callable[..., Any]:
    callables: dict[str, Callable[..., Any]] = {each: value for each, value in vars(module).items() if callable(value)}
    if name not in callables:
        raise BadInput(f"{problem} {name}. {did_you_mean(name, callables)}")
    return callables[name]


def place_of(error: BaseException, path: Path) -> str:
    """Returns PATH:LINE for the last line of the user's file that an error came through, or else PATH."""
    lines = [each.lineno for each in traceback.extract_tb(error.__traceback__) if Path(each.filename).name == path.name]
    return f"{path}:{line}" if (line := lines[-1] if lines else getattr(error, "lineno", None)) else str(path)
