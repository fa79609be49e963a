"""A Mermaid sequence diagram."""

import re
from collections.abc import Iterator

from a2atap.store.read.recording import Recording
from a2atap.util.text import one_line
from a2atap.viewmodel.sequence import CallerNames, arrows

MOST_DRAWN = 50_000
"""Characters: the default of Mermaid's maxTextSize."""

_LINES = {"request": "->>", "reply": "-->>", "failure": "--x"}
# A colon is syntax after `wrap`, and before an entity. Mermaid uses ° and ¶ to stand in for entities.
_SYNTAX = re.compile(r"(?i:(?<=wrap):)|:(?! )|[°¶]|[^\w :,.?!'()/\-\xa1-\U0010ffff]")
_PADDING = re.compile(r"^[\s\ufeff]+|[\s\ufeff]+$")


def _text(text: str) -> str:
    """Anything that Mermaid or HTML could read as syntax becomes an entity. A blank label would lose its line."""
    return _SYNTAX.sub(lambda match: f"#{ord(match[0])};", _PADDING.sub("", text)) or "-"


def mermaid(recording: Recording) -> Iterator[str]:
    found = arrows(recording)
    names = dict.fromkeys(name for arrow in found for name in (arrow.sender, arrow.receiver))
    aliases = {name: f"p{number}" for number, name in enumerate(names or [CallerNames(recording).client])}
    yield "sequenceDiagram\n"
    yield from (f"    participant {alias} as {_text(one_line(name))}\n" for name, alias in aliases.items())
    for arrow in found:
        yield f"    {aliases[arrow.sender]}{_LINES[arrow.kind]}{aliases[arrow.receiver]}: {_text(arrow.label)}\n"
