"""Cuts a model's reply into one frame for each event, and turns stored frames back into bytes for the wire.

Server-sent events are framed as everywhere else. In the other formats an event is a MESSAGE frame that holds JSON.
"""

from a2atap.http.framing import Framer, says_event_stream
from a2atap.http.splitters import ArraySplitter, LineSplitter, Splitter
from a2atap.model.traffic import Frame, FrameKind, Headers, Request, header
from a2atap.protocol.models import aws_event_stream
from a2atap.protocol.models.providers.ollama import Ollama
from a2atap.protocol.models.registry import decode_model_request, provider_of_model_call


def framer_for_model(request: Request, headers: Headers) -> Framer:
    """Returns the framer for a reply with these headers."""
    return Framer(headers, stream_expected=True, splitter=_splitter_for(request, headers))


def to_wire(request: Request, headers: Headers, frame: Frame) -> bytes:
    """Returns the bytes to send for a stored frame of a reply with these headers."""
    if frame.form is not FrameKind.MESSAGE:
        return frame.data
    if aws_event_stream.says_aws_event_stream(headers):
        try:
            return aws_event_stream.from_json(frame.data)
        except ValueError:
            return frame.data  # an edit has broken it, which the client will report
    if _streams_an_array(request) or frame.data.endswith(b"\n"):
        return frame.data
    return frame.data + b"\n"  # a cassette keeps only the JSON of a line


def _splitter_for(request: Request, headers: Headers) -> Splitter | None:
    if says_event_stream(headers):
        return None
    if aws_event_stream.says_aws_event_stream(headers):
        return aws_event_stream.AwsMessageSplitter()
    if _streams_an_array(request):
        return ArraySplitter()
    if "ndjson" in header(headers, "content-type").lower():
        return LineSplitter()
    is_mislabelled = isinstance(provider_of_model_call(request), Ollama) and decode_model_request(request).is_stream
    return LineSplitter() if is_mislabelled else None


def _streams_an_array(request: Request) -> bool:
    """Gemini streams one JSON array, unless the client asks for server-sent events."""
    return "streamGenerateContent" in request.url and "alt=sse" not in request.url
