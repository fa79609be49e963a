"""A Mermaid sequence diagram."""

import re
from collections.abc import Iterator

from a2atap.export.sequence import arrows
from a2atap.model.text import one_line
from a2atap.store.recording import Recording

_LINES = {"request": "->>", "reply": "-->>", "failure": "--x"}


def _text(text: str) -> str:
    """Anything that Mermaid or HTML could read as syntax becomes an entity."""
    return re.sub(r"[^\w ,.?!-]", lambda match: f"#{ord(match[0])};", text) or "-"


def mermaid(recording: Recording) -> Iterator[str]:
    found = arrows(recording)
    names = dict.fromkeys(name for arrow in found for name in (arrow.sender, arrow.receiver))
    aliases = {name: f"p{number}" for number, name in enumerate(names)}
    yield "sequenceDiagram\n"
    yield from (f"    participant {alias} as {_text(one_line(name))}\n" for name, alias in aliases.items())
    for arrow in found:
        yield f"    {aliases[arrow.sender]}{_LINES[arrow.kind]}{aliases[arrow.receiver]}: {_text(arrow.label)}\n"
