"""Chooses the framer for a reply: HTTP or gRPC."""

from a2atap.http.framing import Framer
from a2atap.model.traffic import Headers
from a2atap.protocol import operations as op
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.grpc.framing import Deframer
from a2atap.protocol.grpc.methods import says_grpc
from a2atap.util import jsontext
from a2atap.util.values import Json

type AnyFramer = Framer | Deframer


def framer_for(request: A2ARequest, headers: Headers, *, for_resending: bool = False) -> AnyFramer:
    """Returns a framer that suits the reply's `headers`. A gateway may answer a gRPC call in plain HTTP."""
    if request.grpc and says_grpc(headers):
        return Deframer(request.grpc, headers, for_resending=for_resending)
    return Framer(headers, stream_expected=request.method in op.STREAMS)


def sole_document(request: A2ARequest, headers: Headers, body: bytes) -> tuple[str, Json]:
    """The JSON of a whole unary reply, as text and parsed. Raises ValueError if it has none."""
    framer = framer_for(request, headers)
    frames = framer.feed(body, 0) or framer.close()
    text = frames[0].data.decode("utf-8", "surrogateescape") if frames else ""
    return text, jsontext.parse(text)
