"""The curl commands and assertions that are copied to the clipboard. Values from traffic are always quoted."""

import shlex

from a2atap.model.fingerprints import MARK
from a2atap.model.response_stream import without_framing
from a2atap.model.traffic import Request
from a2atap.query.language.parser import quote
from a2atap.query.rows import Row
from a2atap.query.sources import DELEGATIONS, EVENTS, FINDINGS, HTTP_CALLS, MODEL_CALLS, TOOL_CALLS
from a2atap.store.read.recording import Recording
from a2atap.util.errors import BadInput
from a2atap.util.text import escape_controls
from a2atap.viewmodel.related import RelatedRows

_LONGEST_QUOTED = 200
_STABLE_FIELDS = {
    DELEGATIONS: ("peer", "text", "state", "error", "reply", "turns"),
    MODEL_CALLS: ("model", "text", "status"),
    TOOL_CALLS: ("tool", "reply"),
    HTTP_CALLS: ("method", "host", "status"),
}


def first_call(related: RelatedRows, row: Row) -> Row:
    if (call := next(related.calls(row), None)) is None:
        raise BadInput("No call asked for this task.")
    return call


def assertion_for(recording: Recording, row: Row) -> str:
    """Return an assertion about any row. For a call, an event or a task, it is about their delegation."""
    if row.source is FINDINGS:
        return f'no finding where rule == "{row["rule"]}"'
    if row.source is EVENTS:
        row = first_call(RelatedRows(recording), row)
    if "delegation" in row.source.fields:
        if row["delegation"] is None:
            raise BadInput("This is not part of a delegation.")
        row = next(recording.rows(DELEGATIONS, id=row["delegation"]))
    return as_assertion(row)


def as_curl(request: Request) -> str:
    headers = [pair for pair in without_framing(request.headers) if pair[0].lower() not in ("host", "accept-encoding")]
    words = ["curl", "--globoff", "--no-buffer", "-X", request.verb, "--url", request.url]
    words += [word for name, value in headers for word in ("-H", f"{name}: {value}")]
    if request.body:
        words += ["--data-raw", request.body.decode("utf-8", "replace").replace("\r\n", "\n")]
    return escape_controls(shlex.join(words))


def as_assertion(row: Row) -> str:
    """Return an assertion that holds for a delegation or a captured call, using fields that are likely to be stable."""
    pinned = {name: row[name] for name in _STABLE_FIELDS[row.source]}
    clauses = [
        f"{name} == {quote(value) if isinstance(value, str) else value}"
        for name, value in pinned.items()
        if value and len(str(value)) <= _LONGEST_QUOTED and not MARK.search(str(value))
    ]
    where = f" where {' and '.join(clauses)}" if clauses else ""
    return f"some {row.source.singular}{where}"
