"""Builds the self-contained HTML report. Traffic is embedded as JSON, which the page's script shows only as text."""

import base64
import re
from collections.abc import Iterator
from hashlib import sha256
from importlib.resources import files

from a2atap.store.read.recording import Recording
from a2atap.ui.web.size_limits import SizeLimits
from a2atap.viewmodel.overview.diagrams import DiagramBuilder
from a2atap.viewmodel.serialize import to_json

_SCRIPTS = ("dom.js", "detail.js", "graph.js", "waterfall.js", "sequence.js", "main.js")


def page(recording: Recording) -> Iterator[str]:
    folder = files(__package__) / "assets"
    script = "\n".join((folder / name).read_text("utf-8") for name in _SCRIPTS)
    parts = {
        "STYLE": (folder / "page.css").read_text("utf-8"),
        "SCRIPT": script,
        "HASH": base64.b64encode(sha256(script.encode()).digest()).decode(),
        "DATA": _data(recording).replace("<", r"\u003c"),
    }
    template = (folder / "page.html").read_text("utf-8")
    yield re.sub(r"@(STYLE|SCRIPT|HASH|DATA)@", lambda match: parts[match[1]], template)


def _data(recording: Recording) -> str:
    builder, limits = DiagramBuilder(recording), SizeLimits()
    details = {
        entry.id: vars(entry.detail) | {"content": limits.apply(content, entry.handle)}
        for entry, content in builder.details()
    }
    return to_json(vars(builder.diagrams()) | {"details": details})
