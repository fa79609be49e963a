"""JSON, as it is printed."""

import sys
from collections.abc import Iterable

from rich.highlighter import JSONHighlighter
from rich.text import Text

from a2atap.util import jsontext
from a2atap.util.text import escape_controls
from a2atap.util.values import Json

_LONGEST_HIGHLIGHTED = 100_000


def json_text(value: Json, indent: int | None = None) -> str:
    """What the sanitiser spells out can only be inside a string, where that spelling is a JSON escape."""
    return escape_controls(jsontext.dump(value, indent))


def highlighted(value: Json, most: int | None = None) -> Text:
    text = Text(json_text(value, indent=2)[:most])
    return JSONHighlighter()(text) if len(text) < _LONGEST_HIGHLIGHTED else text


def print_json_array(items: Iterable[Json]) -> None:
    """An item a line, written as they come."""
    opening = "["
    for item in items:
        sys.stdout.write(f"{opening}\n{json_text(item)}")
        opening = ","
    sys.stdout.write("[]\n" if opening == "[" else "\n]\n")
