"""Rules for how a client fills in a push notification config, and for deleting one twice."""

from a2atap.lint.registry import CLIENT, NOTE, PEER, WARNING, LintRule, Problems, on_event, on_request
from a2atap.lint.rules.wire.refusals import is_gateway_error
from a2atap.lint.state import EventContext, LintContext
from a2atap.model.fingerprints import BLANK_MARK
from a2atap.protocol import operations as op
from a2atap.protocol.routing.webhooks import webhook_in
from a2atap.protocol.schema.validation import shown
from a2atap.util.text import one_line
from a2atap.util.values import string_at

INLINE_TASK_ID = LintRule(
    "push/inline-task-id",
    NOTE,
    CLIENT,
    ("3.2.2", ""),
    "The push config that is sent with a message has a taskId.",
    "Leave it out. The config is for the message's task.",
    is_routine=True,
)
SHARED_TOKEN = LintRule(
    "push/shared-token",
    NOTE,
    CLIENT,
    ("13.2", ""),
    "The push configs of two tasks have the same token. A cassette can't show this.",
    "Make a token for each config, so that one that leaks can't be used to forge another task's pushes.",
    is_routine=True,
)
SECOND_DELETE = LintRule(
    "push/second-delete",
    WARNING,
    PEER,
    ("3.1.10", ""),
    "Deleting a config for the second time gave an error other than TaskNotFound.",
    "Answer as to the first delete, so that a client can safely retry.",
)


@on_request(*op.SENDS)
def _inline_config(ctx: LintContext) -> Problems:
    task_id = string_at(ctx.params, "configuration", "taskPushNotificationConfig", "taskId")
    if task_id and ctx.version == "1.0":
        yield INLINE_TASK_ID(f"The message's push config has the taskId {shown(task_id)}")


@on_event(*op.SENDS, op.CREATE_PUSH_CONFIG)
def _shared_token(ctx: LintContext, received: EventContext) -> Problems:
    if ctx.version != "1.0" or not ctx.is_served_by(received):
        return
    token = string_at(webhook_in(ctx.a2a_request), "token")
    task_id = ctx.a2a_request.task_id or received.event.task_id
    if not token or not task_id or BLANK_MARK in token:
        return
    for other in ctx.peer.webhooks.values():
        if other.task_id not in (None, task_id) and other.config.get("token") == token:
            yield SHARED_TOKEN(f"The configs of the tasks {shown(other.task_id)} and {shown(task_id)} have one token")
            return


@on_event(op.DELETE_PUSH_CONFIG)
def _second_delete(ctx: LintContext, received: EventContext) -> Problems:
    error, config_id = received.event.error, string_at(ctx.params, "id")
    # TaskNotFound is a fair answer, since the task may have been purged in between.
    if ctx.version != "1.0" or error in (None, "TaskNotFound") or is_gateway_error(ctx.status, error):
        return
    requested = ctx.a2a_request.task_id, config_id
    if any(each.deleted_at and (each.task_id, each.id) == requested for each in ctx.peer.webhooks.values()):
        yield SECOND_DELETE(f"The config {shown(config_id)} was deleted, and deleting it again got {one_line(error)}")
