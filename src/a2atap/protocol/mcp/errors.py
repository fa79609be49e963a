"""The errors that the tap sends in an MCP server's place."""

from a2atap.model.response_stream import ResponseHead, ResponsePart
from a2atap.model.traffic import EndReason, Frame, Request
from a2atap.protocol.mcp.messages import is_batch, messages_in
from a2atap.util import jsontext
from a2atap.util.values import Json, Object

METHOD_NOT_FOUND, INTERNAL_ERROR = -32601, -32603


def error_answer(request_id: Json, message: str, code: int = INTERNAL_ERROR) -> Object:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}


def json_response(document: Json, status: int = 200) -> list[ResponsePart]:
    head = ResponseHead(status, (("Content-Type", "application/json"),))
    return [head, Frame(0, jsontext.dump(document).encode()), EndReason.OK]


def miss_response(request: Request, message: str) -> list[ResponsePart]:
    """Returns a JSON-RPC error for each request in the body, or HTTP 400 if it has none.

    The status of an error is 200. On an HTTP error, some clients lose the message, or close the whole session.
    """
    errors = [error_answer(each.id, message) for each in messages_in(request.body) if each.is_request]
    if not errors:
        return json_response(error_answer(None, message), 400)
    return json_response(errors if is_batch(request.body) else errors[0])
