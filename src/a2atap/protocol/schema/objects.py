"""The protocol's objects, field by field: 1.0 as its proto has them, and 0.3 as its JSON Schema does.

A field is NAME or NAME:TYPE, where TYPE is a scalar, an object's name, [TYPE] or {TYPE}. The default is a string.
After it, ! means that it is required, * that it is required but may be empty, and ? that the proto calls it optional.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from a2atap.model.states import STATES, proto_name
from a2atap.protocol import operations as op


class Member(NamedTuple):
    type: str
    presence: str


type Members = dict[str, Member]


@dataclass(frozen=True)
class Schema:
    objects: dict[str, Members]
    enums: dict[str, tuple[str, ...]]
    one_ofs: dict[str, tuple[str, ...]]
    """The fields of which an object has exactly one."""
    params: dict[str, str]
    results: dict[str, str]
    unions: dict[str, tuple[str, dict[str, str]]] = field(default_factory=dict)
    """For each tagged union: the key of its tag, and the object that each value of the tag selects."""


def _objects(**specs: str) -> dict[str, Members]:
    return {
        name: {
            key: Member(kind or "string", presence)
            for key, kind, presence in re.findall(r"(\w+)(?::([\w\[\]{}]+))?([!*?]?)", spec)
        }
        for name, spec in specs.items()
    }


_SCHEMES = ("apiKey", "httpAuth", "oauth2", "openIdConnect", "mtls")

V1_0 = Schema(
    _objects(
        Task="id! contextId status:TaskStatus! artifacts:[Artifact] history:[Message] metadata:object",
        TaskStatus="state:TaskState! message:Message timestamp:time",
        Part="text raw:base64 url data:any metadata:object filename mediaType",
        Message="""messageId! contextId taskId role:Role! parts:[Part]! metadata:object extensions:[string]
            referenceTaskIds:[string]""",
        Artifact="artifactId! name description parts:[Part]! metadata:object extensions:[string]",
        TaskStatusUpdateEvent="taskId! contextId! status:TaskStatus! metadata:object",
        TaskArtifactUpdateEvent="taskId! contextId! artifact:Artifact! append:bool lastChunk:bool metadata:object",
        AuthenticationInfo="scheme! credentials",
        TaskPushNotificationConfig="tenant id taskId url! token authentication:AuthenticationInfo",
        SendMessageConfiguration="""acceptedOutputModes:[string] taskPushNotificationConfig:TaskPushNotificationConfig
            historyLength:int? returnImmediately:bool""",
        SendMessageRequest="tenant message:Message! configuration:SendMessageConfiguration metadata:object",
        SendMessageResponse="task:Task message:Message",
        StreamResponse="""task:Task message:Message statusUpdate:TaskStatusUpdateEvent
            artifactUpdate:TaskArtifactUpdateEvent""",
        GetTaskRequest="tenant id! historyLength:int?",
        ListTasksRequest="""tenant contextId status:TaskState pageSize:int? pageToken historyLength:int?
            statusTimestampAfter:time includeArtifacts:bool?""",
        ListTasksResponse="tasks:[Task]* nextPageToken* pageSize:int* totalSize:int*",
        CancelTaskRequest="tenant id! metadata:object",
        SubscribeToTaskRequest="tenant id!",
        GetTaskPushNotificationConfigRequest="tenant taskId! id!",
        DeleteTaskPushNotificationConfigRequest="tenant taskId! id!",
        ListTaskPushNotificationConfigsRequest="tenant taskId! pageSize:int pageToken",
        ListTaskPushNotificationConfigsResponse="configs:[TaskPushNotificationConfig] nextPageToken",
        GetExtendedAgentCardRequest="tenant",
        AgentCard="""name! description! supportedInterfaces:[AgentInterface]! provider:AgentProvider version!
            documentationUrl? capabilities:AgentCapabilities! securitySchemes:{SecurityScheme}
            securityRequirements:[SecurityRequirement] defaultInputModes:[string]! defaultOutputModes:[string]!
            skills:[AgentSkill]! signatures:[AgentCardSignature] iconUrl?""",
        AgentInterface="url! protocolBinding! tenant protocolVersion!",
        AgentProvider="url! organization!",
        AgentCapabilities="streaming:bool? pushNotifications:bool? extensions:[AgentExtension] extendedAgentCard:bool?",
        AgentExtension="uri description required:bool params:object",
        AgentSkill="""id! name! description! tags:[string]! examples:[string] inputModes:[string] outputModes:[string]
            securityRequirements:[SecurityRequirement]""",
        AgentCardSignature="protected! signature! header:object",
        SecurityRequirement="schemes:{StringList}",
        StringList="list:[string]",
        SecurityScheme="""apiKeySecurityScheme:APIKeySecurityScheme httpAuthSecurityScheme:HTTPAuthSecurityScheme
            oauth2SecurityScheme:OAuth2SecurityScheme openIdConnectSecurityScheme:OpenIdConnectSecurityScheme
            mtlsSecurityScheme:MutualTlsSecurityScheme""",
        APIKeySecurityScheme="description location! name!",
        HTTPAuthSecurityScheme="description scheme! bearerFormat",
        OAuth2SecurityScheme="description flows:OAuthFlows! oauth2MetadataUrl",
        OpenIdConnectSecurityScheme="description openIdConnectUrl!",
        MutualTlsSecurityScheme="description",
        OAuthFlows="""authorizationCode:AuthorizationCodeOAuthFlow clientCredentials:ClientCredentialsOAuthFlow
            implicit:ImplicitOAuthFlow password:PasswordOAuthFlow deviceCode:DeviceCodeOAuthFlow""",
        AuthorizationCodeOAuthFlow="authorizationUrl! tokenUrl! refreshUrl scopes:{string}* pkceRequired:bool",
        ClientCredentialsOAuthFlow="tokenUrl! refreshUrl scopes:{string}*",
        ImplicitOAuthFlow="authorizationUrl refreshUrl scopes:{string}",
        PasswordOAuthFlow="tokenUrl refreshUrl scopes:{string}",
        DeviceCodeOAuthFlow="deviceAuthorizationUrl! tokenUrl! refreshUrl scopes:{string}*",
    ),
    enums={"TaskState": tuple(map(proto_name, STATES)), "Role": ("ROLE_USER", "ROLE_AGENT")},
    one_ofs={
        "Part": ("text", "raw", "url", "data"),
        "SendMessageResponse": ("task", "message"),
        "StreamResponse": ("task", "message", "statusUpdate", "artifactUpdate"),
        "SecurityScheme": tuple(f"{name}SecurityScheme" for name in _SCHEMES),
        "OAuthFlows": ("authorizationCode", "clientCredentials", "implicit", "password", "deviceCode"),
    },
    params={
        **{operation.name: f"{operation.name}Request" for operation in op.OPERATIONS},
        op.SEND_STREAMING: "SendMessageRequest",
        op.CREATE_PUSH_CONFIG: "TaskPushNotificationConfig",
    },
    results={
        op.SEND: "SendMessageResponse",
        **dict.fromkeys((*op.STREAMS, op.PUSH), "StreamResponse"),
        **dict.fromkeys((op.GET_TASK, op.CANCEL_TASK), "Task"),
        **dict.fromkeys((op.CREATE_PUSH_CONFIG, op.GET_PUSH_CONFIG), "TaskPushNotificationConfig"),
        op.LIST_TASKS: "ListTasksResponse",
        op.LIST_PUSH_CONFIGS: "ListTaskPushNotificationConfigsResponse",
    },
)

_SEND_RESULTS = {"task": "Task", "message": "Message"}
_UPDATES = {"status-update": "TaskStatusUpdateEvent", "artifact-update": "TaskArtifactUpdateEvent"}

V0_3 = Schema(
    _objects(
        Task="kind! id! contextId! status:TaskStatus! artifacts:[Artifact] history:[Message] metadata:object",
        TaskStatus="state:TaskState! message:Message timestamp:time",
        TextPart="kind! text* metadata:object",
        FilePart="kind! file:File! metadata:object",
        File="bytes:base64 uri name mimeType",
        DataPart="kind! data:object* metadata:object",
        Message="""kind! messageId! contextId taskId role:Role! parts:[Part]! metadata:object extensions:[string]
            referenceTaskIds:[string]""",
        Artifact="artifactId! name description parts:[Part]! metadata:object extensions:[string]",
        TaskStatusUpdateEvent="kind! taskId! contextId! status:TaskStatus! final:bool* metadata:object",
        TaskArtifactUpdateEvent="""kind! taskId! contextId! artifact:Artifact! append:bool lastChunk:bool
            metadata:object""",
        PushNotificationAuthenticationInfo="schemes:[string]* credentials",
        PushNotificationConfig="id url! token authentication:PushNotificationAuthenticationInfo",
        TaskPushNotificationConfig="taskId! pushNotificationConfig:PushNotificationConfig!",
        MessageSendConfiguration="""acceptedOutputModes:[string] blocking:bool historyLength:int
            pushNotificationConfig:PushNotificationConfig""",
        MessageSendParams="message:Message! configuration:MessageSendConfiguration metadata:object",
        TaskQueryParams="id! historyLength:int metadata:object",
        TaskIdParams="id! metadata:object",
        GetTaskPushNotificationConfigParams="id! pushNotificationConfigId metadata:object",
        DeleteTaskPushNotificationConfigParams="id! pushNotificationConfigId! metadata:object",
        # A card from before 0.2.5 rightly has no protocolVersion, so a rule of its own asks for that.
        AgentCard="""name! description* url! preferredTransport additionalInterfaces:[AgentInterface] protocolVersion
            provider:AgentProvider version* documentationUrl iconUrl capabilities:AgentCapabilities*
            securitySchemes:{SecurityScheme} security:[{[string]}] defaultInputModes:[string]*
            defaultOutputModes:[string]* skills:[AgentSkill]* supportsAuthenticatedExtendedCard:bool
            signatures:[AgentCardSignature]""",
        AgentInterface="url! transport!",
        AgentProvider="url* organization*",
        AgentCapabilities="""streaming:bool pushNotifications:bool stateTransitionHistory:bool
            extensions:[AgentExtension]""",
        AgentExtension="uri! description required:bool params:object",
        AgentSkill="""id! name* description* tags:[string]* examples:[string] inputModes:[string] outputModes:[string]
            security:[{[string]}]""",
        AgentCardSignature="protected! signature! header:object",
        APIKeySecurityScheme="type! description in:Location! name!",
        HTTPAuthSecurityScheme="type! description scheme! bearerFormat",
        OAuth2SecurityScheme="type! description flows:object! oauth2MetadataUrl",
        OpenIdConnectSecurityScheme="type! description openIdConnectUrl!",
        MutualTLSSecurityScheme="type! description",
    ),
    enums={"TaskState": (*STATES, "unknown"), "Role": ("user", "agent"), "Location": ("header", "query", "cookie")},
    one_ofs={"File": ("bytes", "uri")},
    unions={
        "Part": ("kind", {"text": "TextPart", "file": "FilePart", "data": "DataPart"}),
        "SendResult": ("kind", _SEND_RESULTS),
        "StreamResult": ("kind", _SEND_RESULTS | _UPDATES),
        "SecurityScheme": (
            "type",
            {
                "apiKey": "APIKeySecurityScheme",
                "http": "HTTPAuthSecurityScheme",
                "oauth2": "OAuth2SecurityScheme",
                "openIdConnect": "OpenIdConnectSecurityScheme",
                "mutualTLS": "MutualTLSSecurityScheme",
            },
        ),
    },
    params={
        **dict.fromkeys(op.SENDS, "MessageSendParams"),
        **dict.fromkeys((op.CANCEL_TASK, op.SUBSCRIBE, op.LIST_PUSH_CONFIGS), "TaskIdParams"),
        op.GET_TASK: "TaskQueryParams",
        op.CREATE_PUSH_CONFIG: "TaskPushNotificationConfig",
        op.GET_PUSH_CONFIG: "GetTaskPushNotificationConfigParams",
        op.DELETE_PUSH_CONFIG: "DeleteTaskPushNotificationConfigParams",
    },
    results={
        op.SEND: "SendResult",
        **dict.fromkeys((*op.STREAMS, op.PUSH), "StreamResult"),
        **dict.fromkeys((op.GET_TASK, op.CANCEL_TASK), "Task"),
        **dict.fromkeys((op.CREATE_PUSH_CONFIG, op.GET_PUSH_CONFIG), "TaskPushNotificationConfig"),
        op.LIST_PUSH_CONFIGS: "[TaskPushNotificationConfig]",
    },
)
