"""Rules for the ids that a message has: its own, and that of its context."""

from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.registry import EITHER, PEER, WARNING, LintRule, Problems, on_event, on_request
from a2atap.protocol import operations as op
from a2atap.protocol.schema.validation import shown
from a2atap.util.values import Json, get_in, list_at, string_at

NO_CONTEXT = LintRule(
    "task/no-context",
    WARNING,
    PEER,
    ("4.1.4", ""),
    "An agent answers with a Message that has no contextId, so the client can't continue the conversation. "
    "The spec's .proto file requires one, but the official Python SDK's helpers leave it out by default.",
    "Set contextId on each message that the agent sends.",
)
ID_REUSED = LintRule(
    "task/message-id-reused",
    WARNING,
    EITHER,
    ("4.1.4", "6.4"),
    "Two messages with different content have one messageId, so a reader may drop the second as a duplicate.",
    "Generate a new messageId for each message. Repeat one only to send the same message again.",
)


@on_request(*op.SENDS)
def _sent(ctx: LintContext) -> Problems:
    yield from _reused_id(ctx, "client", get_in(ctx.params, "message"))


@on_event(*op.SENDS, op.GET_TASK, op.SUBSCRIBE)
def _answered(ctx: LintContext, received: EventContext) -> Problems:
    event, message = received.event, received.event.agent_message
    if get_in(message, "role") != "ROLE_AGENT":
        return
    yield from _reused_id(ctx, "agent", message)
    was_known = string_at(ctx.params, "message", "contextId")  # then task/context-lost reports it
    if event.kind == "message" and ctx.version == "1.0" and not (event.context_id or was_known):
        yield NO_CONTEXT(f"The agent's Message {shown(get_in(message, 'messageId'))} has no contextId")


def _reused_id(ctx: LintContext, sender: str, message: Json) -> Problems:
    if not (message_id := string_at(message, "messageId")):
        return
    parts = list_at(message, "parts")
    # Each dialect writes numbers and bytes in its own way, so only messages of one dialect are compared.
    key, checksum = (sender, ctx.a2a_request.dialect, message_id), _checksum(parts)
    before = ctx.peer.messages.get(key, checksum)
    ctx.peer.messages[key] = checksum
    if before != checksum:
        yield ID_REUSED(f"The {sender} reused the messageId {shown(message_id)} for other content, {shown(parts)}")


def _checksum(value: Json) -> int:
    """A hash that ignores the order of an object's members, which protobuf's maps do not keep."""
    if isinstance(value, dict):
        return hash(frozenset((key, _checksum(member)) for key, member in value.items()))
    return hash(tuple(map(_checksum, value)) if isinstance(value, list) else value)
