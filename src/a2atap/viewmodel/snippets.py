"""Text for the clipboard. It will be pasted into a shell, so everything in it is quoted."""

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
    words += ["--data-raw", request.body.decode("utf-8", "replace").replace("\r\n", "\n")] if request.body else []
    return escape_controls(shlex.join(words))


def as_assertion(delegation: Row) -> str:
    """It holds for this delegation, and pins what is likely to be the same next time."""
    clauses = [f"turns == {delegation['turns']}"]
    for name in ("reply", "error", "state", "text", "peer"):
        if (value := delegation[name]) and len(value) <= _LONGEST_QUOTED and not MARK.search(value):
            clauses.insert(0, f"{name} == {quote(value)}")
    return f"some delegation where {' and '.join(clauses)}"
