"""Exports a run as a Mermaid sequence diagram."""

import re
from collections.abc import Iterator

from a2atap.store.read.recording import Recording
from a2atap.util.text import one_line
from a2atap.viewmodel.diagrams.arrows import arrows
from a2atap.viewmodel.diagrams.summary import CallerNames
from a2atap.viewmodel.peer_labels import PeerLabels

MOST_DRAWN = 50_000
"""The most characters that Mermaid draws by default (its maxTextSize)."""

_ARROW_SYNTAX = {"request": "->>", "reply": "-->>", "failure": "--x"}
# A colon is syntax after `wrap`, and before an entity. Mermaid uses ° and ¶ to stand in for entities.
_SYNTAX = re.compile(r"(?i:(?<=wrap):)|:(?! )|[°¶]|[^\w :,.?!'()/\-\xa1-\U0010ffff]")
_PADDING = re.compile(r"^[\s\ufeff]+|[\s\ufeff]+$")


def _escape(text: str) -> str:
    """Escape Mermaid and HTML syntax as entities. A blank label becomes a dash, or Mermaid would lose its line."""
    return _SYNTAX.sub(lambda match: f"#{ord(match[0])};", _PADDING.sub("", text)) or "-"


def mermaid(recording: Recording) -> Iterator[str]:
    found, labels = arrows(recording), PeerLabels.of(recording)
    names = dict.fromkeys(name for arrow in found for name in (arrow.sender, arrow.receiver))
    aliases = {name: f"p{number}" for number, name in enumerate(names or [CallerNames(recording).client])}
    yield "sequenceDiagram\n"
    yield from (
        f"    participant {alias} as {_escape(one_line(labels.full(name), 80))}\n" for name, alias in aliases.items()
    )
    for arrow in found:
        sender, receiver = aliases[arrow.sender], aliases[arrow.receiver]
        yield f"    {sender}{_ARROW_SYNTAX[arrow.kind]}{receiver}: {_escape(arrow.label)}\n"
