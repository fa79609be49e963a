"""Rules for how output is cut into artifacts, chunks and status messages, and for what a client then assembles."""

from collections import Counter

from a2atap.lint.answer_state import MAX_ARTIFACTS, ArtifactDigest, Fragments, Output, TextDigest
from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.registry import NOTE, PEER, WARNING, LintRule, Problems, on_end, on_event
from a2atap.lint.rules.task.turns import TASK_METHODS, has_content, latest_replies
from a2atap.lint.state import TaskLintState
from a2atap.model.fingerprints import MARK
from a2atap.model.states import Phase, phase
from a2atap.protocol import operations as op
from a2atap.protocol.schema.validation import shown
from a2atap.util.values import Json, get_in, list_at, string_at, text_of

DUPLICATE_ID = LintRule(
    "task/duplicate-artifact",
    WARNING,
    PEER,
    ("4.1.7", "6.7"),
    "A task has two artifacts with one id. A client that keeps artifacts by id loses all but one.",
    "Give each artifact its own artifactId. Store a chunk that appends as more parts of the artifact that it names.",
    loses_answer=True,
)
LOST = LintRule(
    "task/artifact-lost",
    WARNING,
    PEER,
    ("3.1.3", "7.3"),
    "A snapshot of a task that has stopped lacks output that the peer had already delivered, or has other text.",
    "Store each chunk with the task before sending it, in a store that all replicas share.",
    loses_answer=True,
)
ANSWER_TWICE = LintRule(
    "task/answer-twice",
    NOTE,
    PEER,
    ("3.7", "6.7"),
    "An answer is sent twice: in two artifacts, or in an artifact and the last status. Some clients show both.",
    "Send the answer in one artifact. To resend it whole, use the same artifactId without append.",
)
OVERWRITTEN = LintRule(
    "stream/overwritten-text",
    NOTE,
    PEER,
    ("4.2.2", "7.2.3"),
    "A chunk without `append` replaced an artifact's text, and nothing brought that text back.",
    "Set `append: true` on each chunk after the first, even on an empty last one.",
    loses_answer=True,
)
DOUBLED = LintRule(
    "stream/doubled-text",
    NOTE,
    PEER,
    ("4.2.2", "7.2.3"),
    "A chunk with `append` repeats the text so far, so the assembled answer has it twice.",
    "Append only the new text. Send the whole text without append.",
    loses_answer=True,
)
SCATTERED = LintRule(
    "stream/scattered-chunks",
    NOTE,
    PEER,
    ("4.2.2", "7.2.3"),
    "Each piece of one text is an artifact of its own, so a client that reads one artifact gets a fragment.",
    "Make the artifactId once, and send the later chunks under it with `append: true`.",
    loses_answer=True,
)
TOKENS_IN_STATUS = LintRule(
    "stream/tokens-in-status",
    NOTE,
    PEER,
    ("3.7", "7.2.2"),
    "Output is sent token by token as status messages. Clients don't join them, and each may be kept in the history.",
    "Stream output as chunks of an artifact, with `append: true`. Keep status messages for progress.",
    loses_answer=True,
)

_SHORTEST_REPEAT = 4  # a shorter text may come twice by chance
_MAX_WEBHOOKS = 8


@on_event(*TASK_METHODS, op.PUSH)
def _output(ctx: LintContext, received: EventContext) -> Problems:
    event, task = received.event, received.task
    if task is None or task.is_rewritten or received.is_stale or ctx.version == "0.1":
        return
    output = _output_of(ctx, task)
    if event.kind == "artifact":
        yield from _chunk(task, output, received)
    elif phase(event.state) is Phase.ACTIVE:
        is_progress = event.kind == "status" or ctx.method == op.PUSH
        if is_progress and (text := text_of(event.agent_message)):
            output.statuses.add(text)
    else:
        if event.kind == "task" and event.state in ("completed", "input-required"):
            yield from _snapshot(ctx, task, output, received)
        if event.state == "completed" and not task.answer.is_judged:
            yield from _sent_twice(task, text_of(event.agent_message))
        if ctx.method == op.PUSH:
            yield from _assembled(task.answer.pushed.pop(ctx.exchange.request.url, output))


@on_end(*op.STREAMS)
def _stream_output(ctx: LintContext) -> Problems:
    yield from _assembled(ctx.stream.output)


def _output_of(ctx: LintContext, task: TaskLintState) -> Output:
    pushed, url = task.answer.pushed, ctx.exchange.request.url
    if ctx.method == op.PUSH and (url in pushed or len(pushed) < _MAX_WEBHOOKS):
        return pushed.setdefault(url, ctx.stream.output)
    return ctx.stream.output


def _chunk(task: TaskLintState, output: Output, received: EventContext) -> Problems:
    update = received.event.subject
    sent = update.get("artifact")
    key, text = string_at(sent, "artifactId") or "", text_of(sent)
    if (artifact := output.artifacts.get(key)) is None:
        _add_opening(output, sent)
        artifact = ArtifactDigest(cumulative=TextDigest.of(text))
        if len(output.artifacts) < MAX_ARTIFACTS:
            output.artifacts[key] = artifact
    elif update.get("append") is not True:
        _replace(artifact, text)
    elif not artifact.is_doubled and _repeats(artifact, text, is_last=update.get("lastChunk") is True):
        artifact.is_doubled = True
        yield DOUBLED(
            f"A chunk of the artifact {shown(key)} has append: true, and repeats the text so far, so the answer is "
            f"doubled: {shown(artifact.text.head + text[:80], 120)}"
        )
    artifact.text.add(text)
    artifact.has_content = artifact.has_content or has_content(sent)
    artifact.written_at = received.frame.at
    task.answer.has_content |= artifact.has_content
    if key in task.answer.delivered or len(task.answer.delivered) < MAX_ARTIFACTS:
        task.answer.delivered[key] = artifact


def _add_opening(output: Output, artifact: Json) -> None:
    name = string_at(artifact, "name")
    if name != output.name and not output.openings.are_one_text:
        output.name, output.openings = name, Fragments()
    if name == output.name and (text := text_of(artifact)):
        output.openings.add(text)


def _replace(artifact: ArtifactDigest, text: str) -> None:
    if artifact.erased and artifact.erased.is_within(text):
        artifact.erased = None
    if not artifact.text.is_within(text):
        artifact.erased = artifact.erased or TextDigest()
        artifact.erased.add(artifact.text.head)
    artifact.text, artifact.cumulative, artifact.has_content = TextDigest(), TextDigest.of(text), False


def _repeats(artifact: ArtifactDigest, text: str, *, is_last: bool) -> bool:
    """Whether an appended chunk begins with the text so far, or is the third in a row to extend the one before."""
    so_far, previous = artifact.text, artifact.cumulative
    latest = TextDigest.of(text) if previous and previous.opens(text) else None
    artifact.cumulative = latest if latest and previous and latest.size > previous.size else None
    if artifact.cumulative:
        return so_far.pieces > 1 or so_far.size >= _SHORTEST_REPEAT
    return so_far.size >= _SHORTEST_REPEAT and (so_far.pieces > 1 or is_last) and so_far.opens(text)


def _assembled(output: Output) -> Problems:
    """Judges a turn's output once it is all there, since a last full version makes up for earlier chunks."""
    artifacts = output.artifacts.values()
    for key, artifact in output.artifacts.items():
        if (erased := artifact.erased) and not any(erased.is_within(each.text.head) for each in artifacts):
            yield OVERWRITTEN(
                f"A chunk without append replaced the artifact {shown(key)}, and so erased {shown(erased.head)}. "
                f"The client is left with {shown(artifact.text.head)}"
            )
    if output.openings.are_one_text and all(each.text.pieces < 2 for each in artifacts):
        yield from _scattered(output.openings, [*output.artifacts])
    statuses = output.statuses
    if statuses.are_one_text or (statuses.count > 2 and any(statuses.joined.equals(each.text) for each in artifacts)):
        yield TOKENS_IN_STATUS(
            f"The output came token by token in {statuses.count} status messages, and not as chunks of an artifact: "
            f"{shown(statuses.first)}"
        )


def _scattered(pieces: Fragments, ids: list[str]) -> Problems:
    yield SCATTERED(
        f"One text came as {pieces.count} artifacts, with no append and a new artifactId for each chunk: "
        f"{shown(ids[:3], 130)} hold {shown(pieces.first[:3])}"
    )


def _snapshot(ctx: LintContext, task: TaskLintState, output: Output, received: EventContext) -> Problems:
    """Compares a stopped task's artifacts with what was delivered before. If nothing was, they are the delivery."""
    artifacts, answer = list_at(received.event.subject, "artifacts"), task.answer
    if answer.delivered:
        is_compared_elsewhere = ctx.ended_as and artifacts and task.outcome is not None
        if ctx.method not in (op.PUSH, op.CANCEL_TASK) and not is_compared_elsewhere:
            yield from _missing(ctx, task, output, artifacts)
    elif ctx.events or ctx.method != op.SEND_STREAMING or ctx.is_new_task:  # not the turn before this one
        whole = Output()
        for index, each in enumerate(artifacts):
            if len(artifacts) > 2:
                _add_opening(whole, each)
            if index < MAX_ARTIFACTS:
                digest = ArtifactDigest(TextDigest.of(text_of(each)), has_content(each), received.frame.at)
                answer.delivered[string_at(each, "artifactId") or ""] = digest
        if whole.openings.are_one_text and len(answer.delivered) > 1:
            yield from _scattered(whole.openings, [*answer.delivered])
        if not (output.statuses.count or answer.is_judged):
            yield from _tokens_in_history(list_at(received.event.subject, "history"))


def _missing(ctx: LintContext, task: TaskLintState, output: Output, artifacts: list[Json]) -> Problems:
    kept = {string_at(each, "artifactId") or "" for each in artifacts if has_content(each)}
    text = "".join(map(text_of, artifacts))
    where = "The Task that closes the stream" if ctx.events else f"The Task from {ctx.method}"
    for key, artifact in task.answer.delivered.items():
        is_own = output.artifacts.get(key) is artifact
        if not artifact.has_content or not (is_own or (artifact.written_at < ctx.exchange.at and ctx.has_real_timing)):
            continue
        if artifact.text.size and artifact.text.is_within(text):
            continue
        was = f": {shown(artifact.text.head)}" if artifact.text.size else ""
        if key not in kept:
            yield LOST(f"{where} lacks the artifact {shown(key)} of {shown(task.id)}, which was sent earlier{was}")
        # A stream that was left early may have shown only a draft, and a secret is not redacted alike in chunks.
        elif artifact.text.size and (is_own or ctx.ended_as) and not MARK.search(text):
            yield LOST(f"{where} has {shown(text)}, which differs from the artifact {shown(key)} as streamed{was}")


def _tokens_in_history(history: list[Json]) -> Problems:
    said = Fragments()
    for text in filter(None, map(text_of, latest_replies(history))):
        said.add(text)
    if said.are_one_text:
        yield TOKENS_IN_STATUS(
            f"The history has the output token by token, in {said.count} status messages: {shown(said.first)}"
        )


def _sent_twice(task: TaskLintState, status_text: str) -> Problems:
    status = TextDigest.of(status_text)
    places = {(status.size, status.checksum): "the last status message"}
    for key, artifact in task.answer.delivered.items():
        text, place = artifact.text, f"the artifact {shown(key)}"
        if text.size >= _SHORTEST_REPEAT and (other := places.setdefault((text.size, text.checksum), place)) != place:
            yield ANSWER_TWICE(f"The answer {shown(text.head)} came twice: in {other}, and in {place}")
            return


@on_event(*TASK_METHODS, op.PUSH, op.LIST_TASKS)
def _unique_ids(ctx: LintContext, received: EventContext) -> Problems:
    event = received.event
    for task in [event.subject] if event.kind == "task" else list_at(event.body, "tasks"):
        if len(artifacts := list_at(task, "artifacts")) < 2:
            continue
        counts = Counter(filter(None, (string_at(each, "artifactId") for each in artifacts)))
        for key, count in counts.most_common(1):
            if count > 1:
                texts = [text_of(each)[:40] for each in artifacts if string_at(each, "artifactId") == key]
                yield DUPLICATE_ID(
                    f"The task {shown(get_in(task, 'id'))} has {count} artifacts with the same artifactId, "
                    f"{shown(key)}, which must be unique" + (f": {shown(texts[:4])}" if any(texts) else "")
                )
