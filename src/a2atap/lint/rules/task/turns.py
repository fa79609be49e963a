"""Rules for the turns of a conversation: whether a task that needs input asks something, and something new."""

from itertools import takewhile

from a2atap.lint.answer_state import AnswerLintState, Question, TextDigest
from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.registry import CLIENT, EITHER, NOTE, PEER, LintRule, Problems, on_event, on_request
from a2atap.lint.state import TaskLintState
from a2atap.protocol import operations as op
from a2atap.protocol.decode.replies import Event
from a2atap.protocol.schema.validation import shown
from a2atap.util.values import Json, get_in, list_at, object_at, string_at, text_of

EMPTY_QUESTION = LintRule(
    "task/empty-question",
    NOTE,
    PEER,
    ("3.4.3", "6.2"),
    "A task needs input, and its status does not say what input.",
    "Put the question in the message of the input-required status.",
    loses_answer=True,
)
REPEATED_QUESTION = LintRule(
    "task/repeated-question",
    NOTE,
    EITHER,
    ("3.4.3", "9.4"),
    "An agent asked the same question again after the client had answered it.",
    "The client must answer with the task's taskId and contextId. The agent must resume from that task's stored "
    "state, and say what was wrong with an answer that it can't use.",
    loses_answer=True,
)

TASK_METHODS = (*op.SENDS, op.GET_TASK, op.CANCEL_TASK, op.SUBSCRIBE)
_ABOUT_A_PART = ("metadata", "mediaType", "filename", "kind", "type")


def has_content(holder: Json) -> bool:
    """Whether a message or an artifact has a part with more in it than blank text or empty data."""
    return any(
        value.strip() if isinstance(value, str) else value not in (None, {}, [])
        for part in list_at(holder, "parts")
        for key, value in object_at(part).items()
        if key not in _ABOUT_A_PART
    )


def content_of(holder: Json) -> Json:
    """What to quote of a message or an artifact: its text, or else its parts."""
    return text_of(holder) or list_at(holder, "parts")


def latest_replies(history: list[Json]) -> list[Json]:
    """The messages in a history after the client's last one."""
    return [*takewhile(lambda message: get_in(message, "role") != "ROLE_USER", reversed(history))][::-1]


@on_request(*op.SENDS)
def _follow_up(ctx: LintContext) -> Problems:
    if ctx.task and not ctx.ended_as:
        ctx.task.answer.delivered = {}
        _open_turn(ctx, ctx.task.answer)
    yield from ()


def _open_turn(ctx: LintContext, answer: AnswerLintState) -> None:
    message_id = string_at(ctx.params, "message", "messageId")
    if message_id is None or message_id != answer.prompt_id:  # a retry is not a new turn
        answer.prompt_id, answer.is_turn_open = message_id, True
        answer.prompt = TextDigest.of(text_of(get_in(ctx.params, "message")))


@on_event(*TASK_METHODS, op.PUSH)
def _question(ctx: LintContext, received: EventContext) -> Problems:
    event, task = received.event, received.task
    if task is None or task.is_rewritten:
        return
    if not ctx.events and ctx.is_new_task:
        if task.answer.prompt_id not in (None, string_at(ctx.params, "message", "messageId")):
            task.answer = AnswerLintState()  # the peer has used the id again
        if task.answer.is_turn_open:
            _open_turn(ctx, task.answer)
    if event.kind == "artifact" or received.is_stale or event.state != "input-required":
        return
    if not task.answer.is_turn_open or _may_be_previous_turn(ctx, event, task):
        return
    task.answer.is_turn_open, task.answer.question_id = False, string_at(event.agent_message, "messageId") or ""
    if has_content(event.agent_message):
        yield from _repeated(ctx, event, task)
    else:
        how = "an empty status message" if event.agent_message else "no status message"
        yield EMPTY_QUESTION(f"The task {shown(task.id)} is input-required with {how}, and so asks no question")


def _may_be_previous_turn(ctx: LintContext, event: Event, task: TaskLintState) -> bool:
    """Whether an input-required state may be the one that the client has just answered."""
    if ctx.method == op.SEND and get_in(ctx.params, "configuration", "returnImmediately") is not True:
        return False
    if ctx.method == op.SEND_STREAMING and (ctx.events or ctx.is_new_task or event.kind == "status"):
        return False
    return task.answer.question_id == (string_at(event.agent_message, "messageId") or "")


def _repeated(ctx: LintContext, event: Event, task: TaskLintState) -> Problems:
    content, questions = content_of(event.agent_message), ctx.peer.questions
    text = TextDigest.of(content if isinstance(content, str) else shown(content, 1000))
    context = task.context_id or event.context_id or task.id
    # A client that sends neither id begins a new context each time, so only the order of its calls ties them together.
    has_no_ids = ctx.is_new_task and not string_at(ctx.params, "message", "contextId")
    last = questions.get(task.id if ctx.task else "" if has_no_ids else context)
    artifacts = max(len(task.artifacts), len(list_at(event.subject, "artifacts")))
    is_repeat = (
        last is not None
        and last.text.equals(text)
        and artifacts <= last.artifacts  # a turn that gave a result may well end with "Anything else?"
        and not (has_no_ids and last.prompted_by.equals(task.answer.prompt))
    )
    times = last.times + 1 if last and is_repeat else 1
    prompt = last.prompted_by if last and is_repeat else task.answer.prompt
    for key in (task.id, context, *([""] if has_no_ids else [])):
        questions[key] = Question(text, task.id, prompt, artifacts, times)
    if last is None or times < (3 if has_no_ids else 2):
        return
    asked = f"The same question, {shown(content)}, was asked again ({times} times in a row)"
    if last.task_id == task.id:
        answer = f" with {shown(task.answer.prompt.head)}" if task.answer.prompt.size else ""
        yield REPEATED_QUESTION(
            f"{asked}: the task {shown(task.id)} is still input-required after the client answered{answer}", side=PEER
        )
    else:
        yield REPEATED_QUESTION(
            f"{asked}: the answer had no taskId, so it began the new input-required task {shown(task.id)}", side=CLIENT
        )
