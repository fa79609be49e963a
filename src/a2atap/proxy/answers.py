"""Replies that the tap gives itself, in one piece."""

import time
from collections.abc import Sequence

from mitmproxy import http
from mitmproxy.net.http.status_codes import RESPONSES

from a2atap.model.beats import Beat, Head, without_framing
from a2atap.model.traffic import Ended, Form, Frame, Headers
from a2atap.proxy import flows
from a2atap.wire import trailers

_PLAIN_TEXT = (("Content-Type", "text/plain; charset=utf-8"),)


def text(status: int, message: str, headers: Headers = ()) -> list[Beat]:
    return [Head(status, _PLAIN_TEXT + headers), Frame(0, message.encode("utf-8", "replace")), Ended.OK]


def whole(beats: Sequence[Beat]) -> http.Response:
    head, frames = beats[0], [beat for beat in beats if isinstance(beat, Frame)]
    assert isinstance(head, Head)
    last = trailers.read(frames.pop()) if frames and frames[-1].form is Form.TRAILERS else ()
    body = b"".join([frame.data for frame in frames]) * (head.status not in (204, 304))
    length = () if last else (("Content-Length", str(len(body))),)
    fields, reason = flows.fields_of(without_framing(head.headers) + length), RESPONSES.get(head.status, "").encode()
    now = time.time()
    return http.Response(b"HTTP/1.1", head.status, reason, fields, body, flows.fields_of(last) or None, now, now)


def turn_away(flow: http.HTTPFlow, status: int, reason: str, headers: Headers = ()) -> None:
    """From `requestheaders` or `http_connect`."""
    flows.mark(flow, flows.Mark.OURS)
    flow.response = whole(text(status, f"a2atap: {reason}\n", headers))
