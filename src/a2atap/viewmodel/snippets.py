"""The curl commands and assertions that the TUI copies to the clipboard. Values from traffic are always quoted."""

import shlex

from a2atap.model.fingerprints import MARK
from a2atap.model.response_stream import without_framing
from a2atap.model.traffic import Request
from a2atap.query.language.parser import quote
from a2atap.query.rows import Row
from a2atap.util.text import escape_controls

_LONGEST_QUOTED = 200


def as_curl(request: Request) -> str:
    headers = [pair for pair in without_framing(request.headers) if pair[0].lower() not in ("host", "accept-encoding")]
    words = ["curl", "--globoff", "--no-buffer", "-X", request.verb, "--url", request.url]
    words += [word for name, value in headers for word in ("-H", f"{name}: {value}")]
    if request.body:
        words += ["--data-raw", request.body.decode("utf-8", "replace").replace("\r\n", "\n")]
    return escape_controls(shlex.join(words))


def as_assertion(delegation: Row) -> str:
    """Return an assertion that holds for this delegation, using the fields that are likely to be stable."""
    clauses = [f"turns == {delegation['turns']}"]
    for name in ("reply", "error", "state", "text", "peer"):
        if (value := delegation[name]) and len(value) <= _LONGEST_QUOTED and not MARK.search(value):
            clauses.insert(0, f"{name} == {quote(value)}")
    return f"some delegation where {' and '.join(clauses)}"
