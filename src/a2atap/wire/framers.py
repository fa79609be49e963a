"""Picks what cuts a reply into frames."""

from a2atap.model.traffic import Headers
from a2atap.wire import operations as op
from a2atap.wire.framing import Framer
from a2atap.wire.grpc.framing import Deframer
from a2atap.wire.grpc.methods import says_grpc
from a2atap.wire.requests import Invocation

type AnyFramer = Framer | Deframer


def framer_for(invocation: Invocation, headers: Headers) -> AnyFramer:
    """`headers` are the reply's: a gateway may answer a gRPC call in plain HTTP."""
    if invocation.grpc and says_grpc(headers):
        return Deframer(invocation.grpc, headers)
    return Framer(headers, stream_expected=invocation.method in op.STREAMS)
