"""The operations of A2A, and what each binding and version calls them."""

from dataclasses import dataclass
from typing import NamedTuple

SEND = "SendMessage"
SEND_STREAMING = "SendStreamingMessage"
GET_TASK = "GetTask"
LIST_TASKS = "ListTasks"
CANCEL_TASK = "CancelTask"
SUBSCRIBE = "SubscribeToTask"
CREATE_PUSH_CONFIG = "CreateTaskPushNotificationConfig"
GET_PUSH_CONFIG = "GetTaskPushNotificationConfig"
LIST_PUSH_CONFIGS = "ListTaskPushNotificationConfigs"
DELETE_PUSH_CONFIG = "DeleteTaskPushNotificationConfig"
GET_EXTENDED_CARD = "GetExtendedAgentCard"
GET_CARD = "GetAgentCard"
PUSH = "PushNotification"
BATCH = "Batch"
UNDECODABLE = "Undecodable"

SENDS = (SEND, SEND_STREAMING)
STREAMS = (SEND_STREAMING, SUBSCRIBE)
CARDS = (GET_CARD, GET_EXTENDED_CARD)
PUSH_CONFIGS = (CREATE_PUSH_CONFIG, GET_PUSH_CONFIG, LIST_PUSH_CONFIGS, DELETE_PUSH_CONFIG)


class Dialect(NamedTuple):
    """A binding (jsonrpc, rest or grpc) and a version of the protocol (0.1, 0.3 or 1.0)."""

    binding: str
    version: str

    @property
    def is_old_proto(self) -> bool:
        """Whether this is 0.3 over REST or gRPC, whose JSON comes from the proto and is unlike 0.3 JSON-RPC's."""
        return self.version == "0.3" and self.binding != "jsonrpc"


@dataclass(frozen=True)
class Operation:
    name: str
    """The 1.0 name, which is also the 1.0 JSON-RPC method."""
    verbs: str
    route: str
    """The REST path, which comes after the interface's URL and, in 0.3, after /v1."""
    rpc_03: str | None = None
    rpc_01: str | None = None


_CONFIGS = "/tasks/{taskId}/pushNotificationConfigs"

OPERATIONS = (
    Operation(SEND, "POST", "/message:send", "message/send", "tasks/send"),
    Operation(SEND_STREAMING, "POST", "/message:stream", "message/stream", "tasks/sendSubscribe"),
    Operation(GET_TASK, "GET", "/tasks/{id}", "tasks/get"),
    Operation(LIST_TASKS, "GET", "/tasks", "tasks/list"),
    Operation(CANCEL_TASK, "POST", "/tasks/{id}:cancel", "tasks/cancel"),
    # The spec's prose says POST and its proto says GET.
    Operation(SUBSCRIBE, "POST GET", "/tasks/{id}:subscribe", "tasks/resubscribe"),
    Operation(CREATE_PUSH_CONFIG, "POST", _CONFIGS, "tasks/pushNotificationConfig/set", "tasks/pushNotification/set"),
    Operation(
        GET_PUSH_CONFIG, "GET", _CONFIGS + "/{id}", "tasks/pushNotificationConfig/get", "tasks/pushNotification/get"
    ),
    Operation(LIST_PUSH_CONFIGS, "GET", _CONFIGS, "tasks/pushNotificationConfig/list"),
    Operation(DELETE_PUSH_CONFIG, "DELETE", _CONFIGS + "/{id}", "tasks/pushNotificationConfig/delete"),
    Operation(GET_EXTENDED_CARD, "GET", "/extendedAgentCard", "agent/getAuthenticatedExtendedCard"),
)

RPC_METHODS: dict[str, tuple[str, str]] = {
    method: (operation.name, version)
    for operation in OPERATIONS
    for method, version in ((operation.name, "1.0"), (operation.rpc_03, "0.3"), (operation.rpc_01, "0.1"))
    if method
}
"""Maps each JSON-RPC method to its 1.0 name and its version. Methods that 0.1 shares with 0.3 count as 0.3."""

BY_NAME = {operation.name: operation for operation in OPERATIONS}
METHODS = (*BY_NAME, GET_CARD, PUSH, BATCH, UNDECODABLE)
