"""Rules for whether a peer heeds what a client asks of a task: its output modes, its history and a reply to it."""

from a2atap.analysis.task_queries import whole_number
from a2atap.http.headers import bare_media_type
from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.registry import NOTE, PEER, WARNING, LintRule, Problems, on_event
from a2atap.protocol import operations as op
from a2atap.protocol.schema.validation import shown
from a2atap.util.values import get_in, list_at, string_at

UNACCEPTED_MODE = LintRule(
    "task/unaccepted-mode",
    NOTE,
    PEER,
    ("3.2.2", ""),
    "An answer has a part whose media type is not among the client's acceptedOutputModes.",
    "Convert the part, or answer ContentTypeNotSupported. If the client can read it, have the client list it.",
)
EMPTY_HISTORY = LintRule(
    "task/empty-history",
    NOTE,
    PEER,
    ("3.2.4", ""),
    "A task has an empty history field, where historyLength 0 asks for no such field.",
    "Leave the field out.",
    is_routine=True,
)
REPLY_REFUSED = LintRule(
    "task/auth-reply-refused",
    WARNING,
    PEER,
    ("7.6.1", ""),
    "A task needs authorization, and its peer refuses a message to it as unsupported.",
    "Accept messages in auth-required, so that a client can ask about the request or decline it.",
)


@on_event(*op.SENDS)
def _output_modes(ctx: LintContext, received: EventContext) -> Problems:
    modes = list_at(ctx.params, "configuration", "acceptedOutputModes")
    # Many clients write "text", which is no media type and says nothing that can be checked.
    if ctx.version != "1.0" or not modes or not all(isinstance(mode, str) and "/" in mode for mode in modes):
        return
    event = received.event
    answer = event.subject if event.kind == "message" else get_in(event.subject, "artifact")
    earlier = ctx.task.artifacts if ctx.task else ()
    new = [each for each in list_at(event.subject, "artifacts") if string_at(each, "artifactId") not in earlier]
    given = (string_at(part, "mediaType") for holder in (answer, *new) for part in list_at(holder, "parts"))
    for media_type in dict.fromkeys(map(bare_media_type, filter(None, given))):
        if {media_type, f"{media_type.partition('/')[0]}/*", "*/*"}.isdisjoint(map(bare_media_type, modes)):
            yield UNACCEPTED_MODE(f"A part is {shown(media_type)}, and the client accepts {shown(modes)}", media_type)


@on_event(op.SEND, op.GET_TASK, op.LIST_TASKS)
def _empty_history(ctx: LintContext, received: EventContext) -> Problems:
    options = get_in(ctx.params, "configuration") if ctx.method == op.SEND else ctx.params
    if ctx.version == "1.0" and whole_number(options, "historyLength") == 0:
        tasks = (received.result, get_in(received.result, "task"), *list_at(received.result, "tasks"))
        if any(get_in(task, "history") == [] for task in tasks):
            yield EMPTY_HISTORY(f'{ctx.method} has historyLength 0, and got "history": []', ctx.method)


@on_event(*op.SENDS)
def _reply_to_authorization(ctx: LintContext, received: EventContext) -> Problems:
    task, event = ctx.task, received.event
    if event.error != "UnsupportedOperation" or ctx.version != "1.0" or ctx.expected_errors or ctx.events:
        return
    if task and task.state == "auth-required" and not task.is_rewritten:
        yield REPLY_REFUSED(f"The task {shown(task.id)} is auth-required, and a message to it got {shown(event.text)}")
