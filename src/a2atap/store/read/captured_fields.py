"""The fields of model, tool and HTTP calls that are decoded from the stored bytes."""

from functools import cached_property

from a2atap.analysis.model_streams import is_whole_reply
from a2atap.http.framing import payload_of
from a2atap.model.traffic import EndReason, Frame, FrameKind, Request, by_name
from a2atap.protocol.mcp.calls import McpCall
from a2atap.protocol.mcp.messages import CALL_TOOL, messages_in, messages_in_frame
from a2atap.protocol.models.calls import ModelReply
from a2atap.protocol.models.registry import decode_model_reply, decode_model_request, documents_in
from a2atap.query.rows import Content
from a2atap.store.exchanges import frame_from_row, load_request
from a2atap.store.read.lazy_fields import LazyFields
from a2atap.util import jsontext
from a2atap.util.urls import Origin
from a2atap.util.values import Json

_WHOLE_FORMS = (FrameKind.BODY, FrameKind.TRUNCATED)
_PARTIAL_FORMS = (FrameKind.UNFINISHED, FrameKind.TRUNCATED)


def _document(data: bytes) -> Json:
    try:
        return jsontext.parse(data)
    except ValueError:
        return data.decode("utf-8", "replace")


def _payload(frame: Frame) -> bytes | None:
    """Like `payload_of`, but without the brackets and commas of a streamed JSON array."""
    return None if frame.form is FrameKind.MESSAGE and not frame.data.strip(b"[], \t\r\n") else payload_of(frame)


def _is_text(data: bytes) -> bool:
    return b"\0" not in data and data.decode("utf-8", "replace").encode() == data


class CapturedFields(LazyFields):
    @cached_property
    def _request(self) -> Request:
        return load_request(self._decoder.db, self._call)

    @property
    def _frames(self) -> list[Frame]:
        return self._exchange.reply.frames if self._exchange.reply else []

    @property
    def _request_gap(self) -> str | None:
        if self._request.truncated:
            return f"the request of {self._columns['id']} was too large to store whole"
        return None if _is_text(self._request.body) else f"the request of {self._columns['id']} is not text"

    @cached_property
    def _reply_gap(self) -> str | None:
        """Why the stored reply may not be all that the client received, or was going to receive."""
        handle, ended = self._columns["id"], self._exchange.ended
        if ended is EndReason.OPEN:
            return f"the reply to {handle} has not ended"
        if self._exchange.reply and ended in (EndReason.PEER_CLOSED, EndReason.INTERRUPTED):
            return f"the reply to {handle} broke off"
        if any(frame.form in _PARTIAL_FORMS or not _is_text(frame.data) for frame in self._frames):
            return f"the reply to {handle} is not all readable"
        return None

    @property
    def url(self) -> Content:
        return Content(self._request.url)

    @property
    def headers(self) -> Content:
        return Content(by_name(self._request.headers))

    @cached_property
    def request(self) -> Content:
        return Content(_document(self._request.body) if self._request.body else None, gap=self._request_gap)

    @cached_property
    def response(self) -> Content:
        frames = self._frames
        documents = [_document(payload) for frame in frames if (payload := _payload(frame))]
        unfinished = tuple(_document(frame.data) for frame in frames if frame.form is FrameKind.UNFINISHED)
        is_stream = len(frames) > 1 or any(frame.form not in _WHOLE_FORMS for frame in frames)
        return Content(documents if is_stream else next(iter(documents), None), unfinished, self._reply_gap)

    @property
    def error(self) -> Content:
        """Loaded only for a call that has not ended."""
        return Content(None, gap=f"{self._columns['id']} has not ended")


class HttpCallFields(CapturedFields):
    @property
    def host(self) -> Content:
        origin = Origin.of(self._request.url)
        return Content(origin and origin.host)


class ModelCallFields(CapturedFields):
    @property
    def text(self) -> Content:
        model_request = decode_model_request(self._request)
        if model_request.messages:
            return Content(model_request.text, gap=self._request_gap)
        is_embedding = model_request.document is not None and "embed" in self._request.url.lower()
        gap = None if is_embedding else f"the request of {self._columns['id']} has no messages that could be read"
        return Content("" if is_embedding else None, (self.request.value,), self._request_gap or gap)

    @cached_property
    def _answer(self) -> tuple[ModelReply | None, str | None]:
        """The decoded reply, and why it may lack part of what the model said."""
        exchange, handle = self._exchange, self._columns["id"]
        if exchange.reply is None:
            return None, self._reply_gap
        reply = decode_model_reply(self._request, exchange.reply)
        if not is_whole_reply(self._frames, exchange.ended):
            return reply, self._reply_gap or f"the reply to {handle} was closed before its end"
        if exchange.reply.status < 400 and not self._is_understood(reply):
            return reply, f"the reply to {handle} is not all readable"
        return reply, None

    def _is_understood(self, reply: ModelReply) -> bool:
        payloads = (frame for frame in self._frames if _payload(frame) not in (None, b"[DONE]"))
        says_something = reply.text or reply.tool_calls or reply.error or reply.input_tokens is not None
        is_cut = any(frame.form is FrameKind.UNFINISHED and b"{" in frame.data for frame in self._frames)
        return bool(says_something) and not is_cut and all(map(documents_in, payloads))

    @property
    def reply(self) -> Content:
        reply, gap = self._answer
        also = (self.response.value, *self.response.also) if gap else ()
        return Content(reply and reply.text, also, gap)

    @property
    def tools(self) -> Content:
        reply, gap = self._answer
        return Content([call.name for call in reply.tool_calls] if reply else [], gap=gap)


class ToolCallFields(CapturedFields):
    @cached_property
    def _tool_call(self) -> McpCall[None]:
        columns = self._columns
        requests = [each for each in messages_in(self._request.body) if each.is_request and each.method == CALL_TOOL]
        call = McpCall(None, columns["server"], requests[columns["_position"]], columns["at"])
        if frame := self._decoder.db.execute("SELECT * FROM frames WHERE id = ?", (columns["_answer"],)).fetchone():
            answers = [each for each in messages_in_frame(frame_from_row(frame)) if each.is_answer]
            # A server that could not read the request's id answers without it.
            call.answer = next((each for each in answers if each.id == call.request.id), next(iter(answers), None))
        return call

    @property
    def arguments(self) -> Content:
        return Content(self._tool_call.arguments)

    @cached_property
    def request(self) -> Content:
        return Content(self._tool_call.request.document)

    @cached_property
    def response(self) -> Content:
        """The answer. A search also covers the notifications that came before it."""
        answer, body = self._tool_call.answer, super().response
        if answer:
            return Content(answer.document, (body.value,) if isinstance(body.value, list) else ())
        return Content(body.value, body.also, body.gap or f"no answer to {self._columns['id']} could be read")

    @property
    def reply(self) -> Content:
        call, response = self._tool_call, self.response
        if call.answer is None:
            return Content(None, (response.value, *response.also), response.gap)
        return Content(None if call.result is None else call.reply, (call.answer.document.get("error"),))
