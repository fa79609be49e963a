"""Formats JSON for printing."""

import sys
from collections.abc import Iterable

from rich.highlighter import JSONHighlighter
from rich.text import Text

from a2atap.util import jsontext
from a2atap.util.text import escape_controls
from a2atap.util.values import Json

_LONGEST_HIGHLIGHTED = 100_000


def json_text(value: Json, indent: int | None = None) -> str:
    """Dump JSON with control characters escaped. They occur only inside strings, so the result is still JSON."""
    return escape_controls(jsontext.dump(value, indent))


def highlighted(value: Json, limit: int | None = None) -> Text:
    return highlighted_json(json_text(value, indent=2)[:limit])


def highlighted_json(text: str) -> Text:
    return JSONHighlighter()(Text(text)) if len(text) < _LONGEST_HIGHLIGHTED else Text(text)


def print_json_array(items: Iterable[Json]) -> None:
    """Print a JSON array with one item per line, without holding all the items in memory."""
    opening = "["
    for item in items:
        sys.stdout.write(f"{opening}\n{json_text(item)}")
        opening = ","
    sys.stdout.write("[]\n" if opening == "[" else "\n]\n")
