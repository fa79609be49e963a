"""Reads a JSON file that a user wrote, with errors that name common typos."""

import re
from functools import cached_property
from json import JSONDecodeError
from pathlib import Path

from a2atap.util import jsontext
from a2atap.util.errors import BadInput
from a2atap.util.files import read_text
from a2atap.util.userfiles.field_lines import FieldLines
from a2atap.util.values import FieldPath, Json, Object

_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]++|\\.)*+"?|(NaN|-?Infinity|-?\d[\d.eE+-]*)')
_TYPOS: dict[tuple[str, ...], str] = {
    ("```",): "it has a Markdown fence",
    ("//", "/*", "#"): "it has a comment",
    ("\u201c", "\u201d", "\u201e", "\u2018", "\u2019"): "it has a curly quote, where a straight one belongs",
    ("'",): "it has a single quote, where a double one belongs",
    ("\xa0",): "it has a no-break space, where a plain one belongs",
    ("\u200b", "\ufeff"): "it has an invisible character",
}


def read_json(path: Path, text: str | None = None) -> Json:
    """Given `text`, it reads no file, and `path` is only the name that errors begin with."""
    text = read_text(path) if text is None else text
    try:
        return jsontext.parse(text)
    except ValueError as error:
        located = error if isinstance(error, JSONDecodeError) else _at_bad_number(text)
        place = f":{located.lineno}:{located.colno}" if located else ""
        raise BadInput(f"{path}{place}: this is not JSON: {cause_of(error)}.") from None


def _at_bad_number(text: str) -> JSONDecodeError | None:
    """Locates the first NaN, infinity or number that is too large, for which the parser gives no position."""
    for match in _STRING_OR_NUMBER.finditer(text):
        try:
            jsontext.parse(match[1] or "0")
        except ValueError:
            return JSONDecodeError("", text, match.start())
    return None


class JsonFile:
    """A file that holds one JSON object. `kind` is what errors call it, and `text` is as for `read_json`."""

    def __init__(self, path: Path, kind: str, text: str | None = None) -> None:
        self.path, self._text = path, read_text(path) if text is None else text
        self.root: Object = read_json(path, self._text)
        if not isinstance(self.root, dict):
            raise self.error((), f"it is JSON, but not an object, so it is no {kind}.")

    @cached_property
    def lines(self) -> FieldLines:
        return FieldLines.of_json(self._text)

    def error(self, field: FieldPath, message: str) -> BadInput:
        place = self.lines.at(field)
        return BadInput(f"{self.path}:{place.line}:{place.column}: {message}")


def read_card(path: Path, text: str | None = None) -> Object:
    return JsonFile(path, "card", text).root


def cause_of(error: ValueError) -> str:
    """Returns why JSON failed to parse: a common typo if there is one at that position, or else the parser's words."""
    if not isinstance(error, JSONDecodeError):
        return str(error)
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos : error.pos + 10]
    if not before and not rest:
        return "it is empty"
    if before.endswith(",") and rest.startswith(("}", "]")):
        return f"there is a comma before the closing {rest[0]}"
    return next((cause for openings, cause in _TYPOS.items() if rest.startswith(openings)), error.msg)
