"""The fields that one version of the protocol has and another does not, and what a reader loses by ignoring each."""

from typing import NamedTuple


class Rename(NamedTuple):
    version: str
    """The version that has the field."""
    replacement: str
    """The field that the reader's version has in its place, as a dotted path if it is inside the same object."""
    loss: str


type Renames = dict[tuple[str, str], Rename]

_OPEN = "takes the agent for one that needs no credentials"
_OPEN_SKILL = "takes the skill for one that needs no credentials"
_NO_EXTENDED_CARD = "never asks for the extended card"
_NO_BINDING = "does not learn the interface's binding"
_NO_PUSH = "registers no webhook, so no push is sent"
_NO_SCHEME = "does not learn how to authenticate its pushes"
_NO_CONTEXT = "loses the conversation"
_NO_MEDIA_TYPE = "does not learn the media type"
_NO_NAME = "does not learn the file's name"
_NO_FILE = "gets no file"
_WRONG_CONFIG = "does not learn which config is meant"


def _of_0_1(send: str, requirements: str, webhook: str) -> Renames:
    """The fields of 0.1, which neither later version has. The arguments are the names on which those two differ."""
    replaces = "replaces the artifact with each chunk"
    return {
        ("AgentCard", "authentication"): Rename("0.1", requirements, _OPEN),
        (send, "sessionId"): Rename("0.1", "message.contextId", _NO_CONTEXT),
        (send, "id"): Rename("0.1", "message.taskId", "starts a new task"),
        (send, "pushNotification"): Rename("0.1", f"configuration.{webhook}", _NO_PUSH),
        (send, "historyLength"): Rename("0.1", "configuration.historyLength", "does not limit the history"),
        (send, "acceptedOutputModes"): Rename("0.1", "configuration.acceptedOutputModes", "answers in any mode"),
        ("Message", "sessionId"): Rename("0.1", "contextId", _NO_CONTEXT),
        ("Task", "sessionId"): Rename("0.1", "contextId", _NO_CONTEXT),
        ("Artifact", "index"): Rename("0.1", "artifactId", "can't tell the artifacts apart"),
        ("Artifact", "append"): Rename("0.1", "append on the event", replaces),
        ("Artifact", "lastChunk"): Rename("0.1", "lastChunk on the event", "does not learn that the artifact is whole"),
    }


IN_1_0: Renames = {
    **_of_0_1("SendMessageRequest", "securityRequirements", "taskPushNotificationConfig"),
    ("AgentCard", "security"): Rename("0.3", "securityRequirements", _OPEN),
    ("AgentSkill", "security"): Rename("0.3", "securityRequirements", _OPEN_SKILL),
    ("AgentCard", "supportsAuthenticatedExtendedCard"): Rename(
        "0.3", "capabilities.extendedAgentCard", _NO_EXTENDED_CARD
    ),
    ("AgentCard", "additionalInterfaces"): Rename("0.3", "entries in supportedInterfaces", "never calls those URLs"),
    ("AgentInterface", "transport"): Rename("0.3", "protocolBinding", _NO_BINDING),
    ("APIKeySecurityScheme", "in"): Rename("0.3", "location", "does not learn where to send the key"),
    ("SendMessageConfiguration", "blocking"): Rename("0.3", "returnImmediately", "always waits for the task"),
    ("SendMessageConfiguration", "pushNotificationConfig"): Rename("0.3", "taskPushNotificationConfig", _NO_PUSH),
    ("SendMessageConfiguration", "pushNotification"): Rename("0.3", "taskPushNotificationConfig", _NO_PUSH),
    ("TaskPushNotificationConfig", "pushNotificationConfig"): Rename("0.3", "url", _NO_PUSH),
    ("GetTaskPushNotificationConfigRequest", "pushNotificationConfigId"): Rename("0.3", "taskId and id", _WRONG_CONFIG),
    ("DeleteTaskPushNotificationConfigRequest", "pushNotificationConfigId"): Rename(
        "0.3", "taskId and id", _WRONG_CONFIG
    ),
    ("AuthenticationInfo", "schemes"): Rename("0.3", "scheme", _NO_SCHEME),
    ("Message", "content"): Rename("0.3", "parts", "gets an empty message"),
    ("Part", "file"): Rename("0.3", "raw or url", _NO_FILE),
    ("Part", "bytes"): Rename("0.3", "raw", _NO_FILE),
    ("Part", "uri"): Rename("0.3", "url", _NO_FILE),
    ("Part", "mimeType"): Rename("0.3", "mediaType", _NO_MEDIA_TYPE),
    ("Part", "name"): Rename("0.3", "filename", _NO_NAME),
    ("Part", "type"): Rename("0.1", "no tag", "goes by the part's other fields"),
}
"""By the name of the 1.0 object, and the field that it does not have."""

IN_0_3: Renames = {
    **_of_0_1("MessageSendParams", "security", "pushNotificationConfig"),
    ("AgentCard", "securityRequirements"): Rename("1.0", "security", _OPEN),
    ("AgentSkill", "securityRequirements"): Rename("1.0", "security", _OPEN_SKILL),
    ("AgentCapabilities", "extendedAgentCard"): Rename(
        "1.0", "supportsAuthenticatedExtendedCard on the card", _NO_EXTENDED_CARD
    ),
    ("AgentInterface", "protocolBinding"): Rename("1.0", "transport", _NO_BINDING),
    ("AgentInterface", "tenant"): Rename("1.0", "a URL for each tenant", "names no tenant"),
    ("APIKeySecurityScheme", "location"): Rename("1.0", "in", "does not learn where to send the key"),
    ("MessageSendParams", "tenant"): Rename("1.0", "a URL for each tenant", "serves the call for no tenant"),
    ("MessageSendConfiguration", "returnImmediately"): Rename("1.0", "blocking", "may wait for the task"),
    ("MessageSendConfiguration", "taskPushNotificationConfig"): Rename("1.0", "pushNotificationConfig", _NO_PUSH),
    ("TaskPushNotificationConfig", "url"): Rename("1.0", "pushNotificationConfig.url", _NO_PUSH),
    ("PushNotificationAuthenticationInfo", "scheme"): Rename("1.0", "schemes", _NO_SCHEME),
    ("File", "raw"): Rename("1.0", "bytes", _NO_FILE),
    ("File", "url"): Rename("1.0", "uri", _NO_FILE),
    ("File", "mediaType"): Rename("1.0", "mimeType", _NO_MEDIA_TYPE),
    ("File", "filename"): Rename("1.0", "name", _NO_NAME),
    ("FilePart", "mediaType"): Rename("1.0", "file.mimeType", _NO_MEDIA_TYPE),
    ("FilePart", "filename"): Rename("1.0", "file.name", _NO_NAME),
}
"""By the name of the 0.3 object, and the field that it does not have."""
