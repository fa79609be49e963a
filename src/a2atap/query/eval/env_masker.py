"""Masks the values of env() variables in everything that is printed."""

import re
from collections.abc import Iterable

from a2atap.model.fingerprints import encodings
from a2atap.util.text import encodable
from a2atap.util.userfiles.pasted import readable_variables
from a2atap.util.values import Json

# A regex finds the variables, so that they are masked even if the assertion has a syntax error.
_ENV = re.compile(r"""env\s*\(\s*["']([^"']+)""")


class EnvMasker:
    def __init__(self, expressions: Iterable[str]) -> None:
        names = {encodable(name) for expression in expressions for name in _ENV.findall(expression)}
        variables = readable_variables() or {}
        values = {name: value for name in names if (value := variables.get(name, "").strip())}
        self._masks = {spelling: f"${name}" for name, value in values.items() for spelling in encodings(value)}
        self._pattern = re.compile("|".join(map(re.escape, sorted(self._masks, key=len, reverse=True))))

    def __call__(self, value: Json) -> Json:
        """Returns the JSON with `$NAME` in place of each variable's value."""
        if not self._masks:
            return value
        if isinstance(value, str):
            return self._pattern.sub(lambda match: self._masks[match[0]], value)
        if isinstance(value, dict):
            return {self(key): self(member) for key, member in value.items()}
        if isinstance(value, list):
            return [self(member) for member in value]
        return self._masks.get(str(value), value) if type(value) is int and abs(value) > 999 else value
