"""MCP's JSON-RPC messages. What can't be read gives no message, and never an exception."""

from dataclasses import dataclass

from a2atap.http.framing import payload_of
from a2atap.model.traffic import Frame
from a2atap.util import jsontext
from a2atap.util.values import Json, Object, get_in, object_at, string_at

SESSION_HEADER = "mcp-session-id"
INITIALIZE, DISCOVER, PING, CALL_TOOL = "initialize", "server/discover", "ping", "tools/call"
PROGRESS, CANCELLED = "notifications/progress", "notifications/cancelled"
SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId"


@dataclass(frozen=True, slots=True)
class McpMessage:
    """A request, a notification, or an answer, which is a result or an error. Either side may send each."""

    document: Object

    @property
    def method(self) -> str | None:
        return string_at(self.document, "method")

    @property
    def id(self) -> Json:
        return self.document.get("id")

    @property
    def params(self) -> Object:
        return object_at(self.document, "params")

    @property
    def is_request(self) -> bool:
        return self.method is not None and self.id is not None

    @property
    def is_answer(self) -> bool:
        return self.method is None

    @property
    def progress_token(self) -> Json:
        """The token by which a request asks for progress notifications."""
        return get_in(self.params, "_meta", "progressToken")

    @property
    def is_for_subscription(self) -> bool:
        """Whether this tells a `subscriptions/listen` request of a change."""
        is_acknowledgement = self.method == "notifications/subscriptions/acknowledged"
        return get_in(self.params, "_meta", SUBSCRIPTION_ID) is not None and not is_acknowledgement


def messages_in(data: bytes) -> list[McpMessage]:
    """Returns the one message in a body, or each message of a batch, which revision 2025-03-26 allows."""
    try:
        document = jsontext.parse(data)
    except ValueError:
        return []
    return [McpMessage(each) for each in (document if isinstance(document, list) else [document]) if _is_message(each)]


def is_batch(data: bytes) -> bool:
    return data.lstrip().startswith(b"[")


def messages_in_frame(frame: Frame) -> list[McpMessage]:
    return messages_in(payload_of(frame) or b"")


def _is_message(value: Json) -> bool:
    if not isinstance(value, dict) or "jsonrpc" not in value:
        return False
    return string_at(value, "method") is not None or "result" in value or "error" in value
