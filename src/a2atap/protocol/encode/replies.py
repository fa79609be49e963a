"""Encodes the replies to one request, in that request's binding and version."""

from a2atap.model.response_stream import ResponseHead, ResponsePart
from a2atap.model.traffic import EndReason, Frame, FrameKind
from a2atap.protocol import operations as op
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.encode.downgrade import Downgrade
from a2atap.protocol.encode.reply_style import ReplyStyle
from a2atap.protocol.errors import ErrorKind
from a2atap.protocol.grpc.status import error as grpc_error
from a2atap.util import jsontext
from a2atap.util.values import Json, Object

_JSON = (("Content-Type", "application/json"),)
_A2A_JSON = (("Content-Type", "application/a2a+json"),)
_GRPC = (("Content-Type", "application/grpc"),)
_EVENT_STREAM = (("Content-Type", "text/event-stream"), ("Cache-Control", "no-store"))


class ReplyEncoder:
    def __init__(self, request: A2ARequest, user_agent: str = "", style: ReplyStyle | None = None) -> None:
        """Without a `style`, results are written as the specification says."""
        self._writer = style or Downgrade(request.dialect)
        self._is_javascript = user_agent.startswith(("node", "undici", "Mozilla", "Bun", "Deno"))
        self._request = request
        self._is_rpc = request.dialect.binding == "jsonrpc" and request.method != op.PUSH
        self._is_grpc = request.dialect.binding == "grpc"
        self._is_1_0 = request.dialect.version == "1.0"
        self.streams = request.method in op.STREAMS

    def head(self) -> ResponseHead:
        return ResponseHead(200, _EVENT_STREAM) if self.streams and not self._is_grpc else self._unary_head(200)

    def event(self, body: Json) -> Frame:
        """Encodes a result, given in the normal form, as a unary body or as one event of a stream."""
        result = self._writer.result(self._request.method, body)
        return self._frame(self._envelope(result=result) if self._is_rpc else result, in_stream=self.streams)

    def reply(self, *bodies: Json) -> list[ResponsePart]:
        return [self.head(), *map(self.event, bodies), EndReason.OK]

    def error_event(self, kind: ErrorKind, message: str) -> Frame:
        """Encodes an error as an event, for a stream that has already begun."""
        frame = self._frame(self._error(kind, message), in_stream=True)
        is_named = frame.form is FrameKind.SSE and (self._is_1_0 or not self._is_rpc)
        return Frame(0, b"event: error\n" + frame.data, FrameKind.SSE) if is_named else frame

    def error(self, kind: ErrorKind, message: str) -> list[ResponsePart]:
        # On 0.3, the Python clients read a stream's error only as an event, and the JavaScript one only as plain JSON.
        if self.streams and self._is_rpc and not (self._is_1_0 or self._is_javascript):
            return [self.head(), self.error_event(kind, message), EndReason.OK]
        if self._is_grpc:
            head = ResponseHead(200, _GRPC, is_trailers_only=True)
        else:
            head = self._unary_head(200 if self._is_rpc else kind.http_status)
        return [head, self._frame(self._error(kind, message), in_stream=False), EndReason.OK]

    def _unary_head(self, status: int) -> ResponseHead:
        if self._is_grpc:
            return ResponseHead(status, _GRPC)
        return ResponseHead(status, _A2A_JSON if self._is_1_0 and not self._is_rpc else _JSON)

    def _error(self, kind: ErrorKind, message: str) -> Object:
        info = {
            "@type": "type.googleapis.com/google.rpc.ErrorInfo",
            "reason": kind.reason,
            "domain": "a2a-protocol.org",
        }
        details = [info] if kind.reason else []
        type_name = kind.name.removesuffix("Error") + "Error"
        if self._is_grpc:
            text = message if self._is_1_0 else f"{type_name}: {message}"
            return {"error": grpc_error(kind.grpc_status, text, details)}
        if self._is_rpc:
            data = {"data": details} if self._is_1_0 and details else {}
            return self._envelope(error={"code": kind.code, "message": message, **data})
        if self._is_1_0:
            return {
                "error": {"code": kind.http_status, "status": kind.grpc_status, "message": message, "details": details}
            }
        # 0.3 gave REST errors no shape. The JavaScript client goes by `code`, and the Python one by `type`.
        return {"code": kind.code, "message": message, "type": type_name}

    def _envelope(self, **member: Json) -> Object:
        return {"jsonrpc": "2.0", "id": self._request.rpc_id, **member}

    def _frame(self, document: Json, *, in_stream: bool) -> Frame:
        data = jsontext.dump(document).encode()
        if self._is_grpc:
            return Frame(0, data, FrameKind.MESSAGE)
        return Frame(0, b"data: %s\n\n" % data, FrameKind.SSE) if in_stream else Frame(0, data)
