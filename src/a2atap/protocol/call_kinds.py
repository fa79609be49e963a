"""What the tap needs of each protocol other than A2A: to recognise a call, and to refuse one."""

from a2atap.http import responses
from a2atap.model.response_stream import ResponsePart
from a2atap.model.traffic import CallKind, Request
from a2atap.protocol.mcp import errors as mcp_errors
from a2atap.protocol.mcp.recognize import is_mcp
from a2atap.protocol.models import registry as models


def kind_of(request: Request) -> CallKind:
    """Returns the kind of a request that is not A2A."""
    if models.provider_for(request):
        return CallKind.MODEL
    return CallKind.MCP if is_mcp(request) else CallKind.HTTP


def miss_response(kind: CallKind, request: Request, message: str) -> list[ResponsePart]:
    """Returns an error that a client of this kind reports at once. A 5xx status would have it retry."""
    if kind is CallKind.MODEL:
        return models.miss_response(request, message)
    return mcp_errors.miss_response(request, message) if kind is CallKind.MCP else responses.text(400, message)
