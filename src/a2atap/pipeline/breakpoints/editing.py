"""Turns a held request or event into redacted text to edit, and an edited body back into traffic."""

from copy import copy
from dataclasses import dataclass, replace

from a2atap.http.framing import payload_of
from a2atap.http.headers import for_new_body, has_header, with_header, without_wrong_digests
from a2atap.model.response_stream import ResponseHead
from a2atap.model.traffic import Frame, FrameKind, Headers, Request
from a2atap.pipeline.context import CallContext
from a2atap.protocol.decode.replies import decode_event
from a2atap.protocol.decode.requests import decode_request
from a2atap.protocol.grpc.framing import prefixed
from a2atap.protocol.grpc.methods import Method
from a2atap.protocol.grpc.protos import Codec
from a2atap.redaction.redactor import Redactor, StreamRedactor
from a2atap.redaction.restoring import SecretRestorer
from a2atap.rewrite.context import RewriteContext
from a2atap.util import jsontext
from a2atap.util.errors import BadInput
from a2atap.util.text import escape_controls, one_line
from a2atap.util.values import Object, get_in

EDITABLE_BYTES = 2**20
_NOT_EDITABLE = f"only UTF-8 text of up to {EDITABLE_BYTES // 2**20} MiB can be edited."


@dataclass(frozen=True)
class Editable:
    """A held request or event. `summary` and `detail` are redacted, for the user to see."""

    summary: Object
    detail: Object
    restorer: SecretRestorer | None
    """None if the body can't be edited."""
    codec: Codec | None

    def restored(self, text: str) -> bytes | None:
        """Returns the body that an edited text stands for, or None if it changes nothing."""
        if self.restorer is None or len(text) > 4 * EDITABLE_BYTES:  # indenting makes a text longer than its body
            raise BadInput(_NOT_EDITABLE)
        return self.restorer.restore(text)

    def warning_about(self, body: bytes) -> str | None:
        try:
            document = jsontext.parse(body)
        except ValueError as error:
            return f"this is not valid JSON: {getattr(error, 'msg', error)}."
        try:
            if self.codec and get_in(document, "error") is None:
                self.codec.from_json(document)
        except ValueError:  # its message might quote a secret
            return "this JSON doesn't fit the call's protobuf message, so the other side won't be able to read it."
        return None


class CallViewer:
    """Redacts the held parts of one call. Its methods run on the recorder's thread."""

    def __init__(self, context: RewriteContext) -> None:
        self._context = context
        self._stream: StreamRedactor | None = None

    def request(self, redactor: Redactor) -> Editable:
        real = self._context.request
        shown = redactor.request(real)
        restorer = _restorer(real.body, shown.body, real.headers, shown.headers) if not real.truncated else None
        return self._editable(shown, decode_request(shown).text, shown.headers, restorer, status=None)

    def event(self, head: ResponseHead, frame: Frame, redactor: Redactor) -> Editable:
        a2a_request, request = self._context.a2a_request, redactor.request(self._context.request)
        if self._stream is None:
            # The copy knows the run's secrets, but follows this stream's text apart from the recorder, which does too.
            redactor = copy(redactor)
            redactor.partial_matches = {}
            self._stream = StreamRedactor(redactor, a2a_request, head.status)
        headers = redactor.headers(head.headers)
        [shown] = [*self._stream.feed(frame), *self._stream.flush()]
        restorer = None
        if frame.form is not FrameKind.TRUNCATED:
            restorer = _restorer(payload_of(frame) or b"", payload_of(shown) or b"", head.headers, headers)
        event = decode_event(a2a_request, head.status, shown)
        return self._editable(request, (event.text or event.kind) if event else None, headers, restorer, head.status)

    def _editable(
        self, request: Request, text: str | None, headers: Headers, restorer: SecretRestorer | None, status: int | None
    ) -> Editable:
        decoded, grpc = decode_request(request), self._context.a2a_request.grpc
        summary = {"peer": self._context.peer, "method": decoded.method, "text": text or ""}
        detail = {
            "target": escape_controls(f"{request.verb} {request.url}"),
            "dialect": " ".join(decoded.dialect),
            "status": status,
            "headers": [[escape_controls(part) for part in pair] for pair in headers],
            "body": restorer and restorer.text,
        }
        codec = Codec(grpc, is_request=status is None) if grpc else None
        return Editable({name: one_line(value, 200) for name, value in summary.items()}, detail, restorer, codec)


def _restorer(real: bytes, shown: bytes, real_headers: Headers, shown_headers: Headers) -> SecretRestorer | None:
    if len(real) > EDITABLE_BYTES:
        return None
    try:
        restorer = SecretRestorer(real.decode(), shown.decode())
    except UnicodeDecodeError:
        return None
    restorer.learn(dict(real_headers), dict(shown_headers))
    return restorer


def with_edited_request(call: CallContext, body: bytes, grpc: Method | None) -> CallContext:
    """Returns the call as if its client had sent `body`, uncompressed."""
    if grpc:
        body = prefixed(_as_protobuf(body, Codec(grpc, is_request=True)))

    def fitted(headers: Headers) -> Headers:
        headers = without_wrong_digests(for_new_body(headers, body), body)
        is_framed = call.raw.is_http2 or has_header(headers, "transfer-encoding")
        return headers if is_framed else with_header(headers, "Content-Length", str(len(body)))

    call = replace(call, request=replace(call.request, headers=fitted(call.request.headers)))
    return call.forwarding(fitted(call.raw.headers)).with_body(body, call.raw.trailers)


def _as_protobuf(body: bytes, codec: Codec) -> bytes:
    try:
        return codec.from_json(jsontext.parse(body))
    except ValueError:  # the user was warned
        return body
