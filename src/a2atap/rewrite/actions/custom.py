"""The user's own rewrites: edits by JSONPath, and Python functions."""

import asyncio
import copy
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import aclosing
from inspect import iscoroutine
from pathlib import Path

from a2atap.model.response_stream import ResponseHead, ResponsePart, ResponseStream
from a2atap.model.traffic import EndReason, Frame
from a2atap.protocol import operations as op
from a2atap.protocol.decode.replies import Event, result_in
from a2atap.protocol.errors import INTERNAL_ERROR
from a2atap.protocol.jsonpath.checks import checked_path
from a2atap.protocol.jsonpath.path import JsonPath
from a2atap.rewrite.context import ResponseTransform, RewriteContext
from a2atap.rewrite.editing import ReplyEditor
from a2atap.util import jsontext
from a2atap.util.errors import BadInput
from a2atap.util.user_modules import load_from_file, place_of
from a2atap.util.userfiles.yamlfile import YamlFile
from a2atap.util.values import Json

_EDITS = ("set", "delete")

type _Change = Callable[[RewriteContext, Json], Awaitable[list[Json]]]


def has_edits(file: YamlFile) -> bool:
    return isinstance(file.root, dict) and any(key in file.root for key in _EDITS)


def load_edits(file: YamlFile) -> ResponseTransform:
    file.check_keys(file.root, _EDITS)

    def path(holder: Json, key: Json, source: Json) -> JsonPath:
        try:
            if not (isinstance(source, str) and source.startswith("$")):
                raise BadInput(f"{source} is not a JSONPath, which starts with $.")
            return checked_path(source)
        except BadInput as error:
            raise file.mistake(str(error), holder, key) from None

    settings, deletions = file.root.get("set", {}), file.root.get("delete", [])
    for key, value, kind, shape in (
        ("set", settings, dict, "JSONPATH: VALUE lines"),
        ("delete", deletions, list, "a list"),
    ):
        if not isinstance(value, kind):
            raise file.mistake(f"{key} takes {shape}.", file.root, key, in_value=True)
    to_set = [(path(settings, key, key), file.as_json(value)) for key, value in settings.items()]
    to_delete = [path(deletions, index, source) for index, source in enumerate(deletions)]

    async def edit(context: RewriteContext, body: Json) -> list[Json]:
        for where, value in to_set:
            body = where.assign(body, value)
        for where in to_delete:
            body = where.delete(body)
        return [body]

    return _each_body(edit)


def load_function(path: Path, name: str) -> ResponseTransform:
    function = load_from_file(path, name)

    async def change(context: RewriteContext, body: Json) -> list[Json]:
        try:
            changed = await _run_in_thread(function, copy.deepcopy(context.fields), body)
            if changed is None:
                changed = body
            bodies = changed if isinstance(changed, list) else [changed]
            if not all(isinstance(each, dict) for each in bodies) or (len(bodies) != 1 and not context.encoder.streams):
                raise TypeError("it must return a dict or None, or for a stream a list of dicts")
            checked: list[Json] = jsontext.parse(jsontext.dump(bodies))
        except (Exception, SystemExit) as error:
            raise BadInput(f"{name} at {place_of(error, path)} raised {type(error).__name__}: {error}") from None
        return checked

    return _each_body(change)


async def _run_in_thread(function: Callable[..., Json], *arguments: Json) -> Json:
    """Runs a user's function on a new daemon thread.

    A thread pool won't do: a function that blocks would use up its threads, and Python waits for those at exit.
    """
    outcome: Future[tuple[Json, BaseException | None]] = Future()
    outcome.set_running_or_notify_cancel()

    def call() -> None:
        try:
            returned = function(*arguments)
            outcome.set_result((asyncio.run(returned) if iscoroutine(returned) else returned, None))
        except BaseException as error:  # passed as a value, since a future can't raise StopIteration or SystemExit
            outcome.set_result((None, error))

    threading.Thread(target=call, daemon=True).start()
    returned, error = await asyncio.wrap_future(outcome)
    if error is not None:
        raise error
    return returned


def _each_body(change: _Change) -> ResponseTransform:
    """Returns a transform that passes the body of each event through `change`."""

    async def transform(context: RewriteContext, stream: ResponseStream) -> ResponseStream:
        # Hold the head until the first event, so that a failed change can still be sent as an ordinary error reply.
        held: list[ResponsePart] = []
        editor = ReplyEditor(context.a2a_request)
        async with aclosing(context.decoded(stream)) as reply:
            async for part, event in reply:
                if isinstance(part, ResponseHead):
                    held = [part]
                    continue
                try:
                    changed = await _changed(context, change, editor, part, event)
                except BadInput as error:
                    context.warn(message := f"the custom rewrite failed: {error}")
                    for each in _failure(context, f"a2atap: {message}", has_begun=not held):
                        yield each
                    return
                for each in (*held, *changed):
                    yield each
                held = []

    return transform


async def _changed(
    context: RewriteContext, change: _Change, editor: ReplyEditor, part: ResponsePart, event: Event | None
) -> list[ResponsePart]:
    if not isinstance(part, Frame) or event is None or event.error or event.problem or event.body is None:
        return [part]
    original = editor.follow(part, event)
    if context.a2a_request.method in op.CARDS:
        # A card is not converted to the normal form, because its client may read only the layout that was sent.
        [card] = await change(context, copy.deepcopy(result_in(context.a2a_request, event.document)))
        return [original.with_result(card)]
    return list(editor.replace(original, await change(context, copy.deepcopy(event.body))))


def _failure(context: RewriteContext, message: str, *, has_begun: bool) -> list[ResponsePart]:
    if has_begun:
        return [context.encoder.error_event(INTERNAL_ERROR, message), EndReason.OK]
    return context.encoder.error(INTERNAL_ERROR, message)
