"""The options of a test's tap, from its marker and from the project's settings."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from a2atap.model.traffic import CallKind
from a2atap.util.text import did_you_mean, escape_controls
from a2atap.util.userfiles.settings import SHARED_KEYS, SHARED_LISTS, find_settings


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `@pytest.mark.a2atap`. One string may stand for a list of one."""

    peers: Mapping[str, str] | None = None
    cassette: str | Path | None = None
    speed: float = 0
    ignore: Sequence[str] = ()
    strict: bool = False
    redact: Sequence[str] = ()
    secret_env: Sequence[str] = ()
    capture: Sequence[str] = ()
    mask: Sequence[str] = ()
    live: Sequence[str] = ()
    name: Sequence[str] = ()
    ignore_host: Sequence[str] = ()

    def __post_init__(self) -> None:
        for field in fields(self):
            if field.default == ():
                value = getattr(self, field.name) or ()
                object.__setattr__(self, field.name, (value,) if isinstance(value, str) else tuple(value))

    @classmethod
    def of_project(cls, root: Path) -> "Options":
        """Returns the settings of the project at `root`. Raises BadInput for a mistake in them."""
        if (file := find_settings(root)) is None:
            return cls()
        for key, value in file.values.items():
            if key not in SHARED_KEYS and not isinstance(value, dict):
                raise file.mistake(f"there is no setting {key}. {did_you_mean(key, SHARED_KEYS)}", key)
        lists: dict[str, Any] = {key.replace("-", "_"): file.shared_list(key) for key in SHARED_LISTS}
        for table in ("record", "replay"):  # wherever the project names a secret, it stays out of the cassettes
            own = replace(file, values=file.values.get(table, {}), prefix=(*file.prefix, table))
            for key in ("redact", "secret-env"):
                lists[key.replace("-", "_")] += own.shared_list(key)
        print(escape_controls(f"Using the settings in {file.path}."), file=sys.stderr)
        return cls(**lists)

    def added_to(self, project: "Options") -> "Options":
        names = (key.replace("-", "_") for key in SHARED_LISTS)
        lists: dict[str, Any] = {name: dict.fromkeys(getattr(project, name) + getattr(self, name)) for name in names}
        lists["name"] = {each.partition("=")[0]: each for each in (*project.name, *self.name)}.values()  # the last wins
        return replace(self, **lists)


def kinds_named(names: Sequence[str]) -> set[CallKind]:
    """Returns the kinds of call that the values of `capture` or `live` stand for."""
    return {kind for kind in CallKind if kind is not CallKind.A2A and (kind in names or "all" in names)}
