"""One HTML file that loads nothing. Traffic goes in as JSON, and the page's script puts it out only as text."""

import base64
import json
import re
from collections.abc import Iterator
from dataclasses import asdict
from hashlib import sha256
from importlib.resources import files

from a2atap.export.sequence import arrows, client_name
from a2atap.model.text import inert
from a2atap.model.values import Json, Object
from a2atap.query.rows import STRETCHES, Row
from a2atap.query.sources import CALLS, CARDS, DELEGATIONS
from a2atap.store.recording import Recording
from a2atap.wire import jsontext

_LONGEST_PAYLOAD = 200_000


def _pretty(value: Json) -> str:
    text = jsontext.dump(value, indent=2)
    return inert(text[:_LONGEST_PAYLOAD]) + "\n… `a2atap show` has the rest." * (len(text) > _LONGEST_PAYLOAD)


def _delegation(row: Row) -> Object:
    words = {
        name: inert((row[name] or "")[:2000]) for name in ("id", "peer", "parent", "text", "state", "error", "call")
    }
    timing = {"at": row.began, "duration": row["duration"], "stretches": row.content(STRETCHES).value}
    return words | timing | {"detail": _pretty(dict(row))}


def page(recording: Recording) -> Iterator[str]:
    data = {
        "title": inert(
            f"{recording.name.rpartition('/')[2]}, run {', '.join(str(run.number) for run in recording.runs)}"
        ),
        "client": client_name(recording),
        "arrows": [asdict(arrow) for arrow in arrows(recording)],
        "delegations": [_delegation(row) for row in recording.rows(DELEGATIONS)],
        "calls": {row["id"]: _pretty(dict(row)) for row in recording.rows(CALLS)},
        "cards": [[row["peer"], _pretty(row["body"])] for row in recording.rows(CARDS)],
    }
    html, style, script = (
        files(__package__).joinpath(f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    parts = {
        "STYLE": style,
        "SCRIPT": script,
        "HASH": base64.b64encode(sha256(script.encode()).digest()).decode(),
        "DATA": json.dumps(data).replace("<", r"\u003c"),
    }
    yield re.sub(r"@(STYLE|SCRIPT|HASH|DATA)@", lambda match: parts[match[1]], html)
