"""Turns plain functions into the endpoints under `/api/`.

An endpoint takes the `WebContext` and, if it has input, a subclass of `Input`. That is filled from the query string
of a GET, or from the JSON body of a POST. It returns part of the view model, which is sent as JSON.

| Kind of function | Runs | Its response |
|---|---|---|
| Plain | On a thread, so it may read the recording | One JSON value |
| Coroutine | On the event loop | One JSON value |
| Async generator | On the event loop, until the page stops reading | A line of JSON for each value that it yields |

A `TapError` reaches the page as `{"error": MESSAGE}`, with status 400 or as the last line of a stream.
"""

import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from a2atap.util.errors import BadInput, TapError, name_fault
from a2atap.util.limits import BODY_BYTES
from a2atap.util.text import escape_controls
from a2atap.viewmodel.serialize import to_json


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class OfRun(Input):
    run: int


class Router:
    def __init__(self) -> None:
        self.routes: list[Route] = []

    def get[F: Callable[..., object]](self, path: str) -> Callable[[F], F]:
        return lambda endpoint: self._add("GET", path, endpoint)

    def post[F: Callable[..., object]](self, path: str) -> Callable[[F], F]:
        return lambda endpoint: self._add("POST", path, endpoint)

    def _add[F: Callable[..., Any]](self, method: str, path: str, endpoint: F) -> F:
        hints = get_type_hints(endpoint)
        models = [hints[name] for name in list(inspect.signature(endpoint).parameters)[1:]]

        async def respond(request: Request) -> Response:
            try:
                arguments = [request.app.state.context, *[await _read(request, model) for model in models]]
                if inspect.isasyncgenfunction(endpoint):
                    return StreamingResponse(_lines(endpoint(*arguments)), media_type="application/x-ndjson")
                if inspect.iscoroutinefunction(endpoint):
                    return _response(await endpoint(*arguments))
                return await run_in_threadpool(lambda: _response(endpoint(*arguments)))
            except Exception as error:
                return _response(_described(error), 400 if isinstance(error, TapError) else 500)

        self.routes.append(Route(f"/api/{path}", respond, methods=[method]))
        return endpoint


async def _read(request: Request, model: type[Input]) -> Input:
    try:
        if request.method != "POST":
            return model.model_validate(dict(request.query_params))
        if int(request.headers.get("content-length", BODY_BYTES + 1)) > BODY_BYTES:
            raise BadInput(f"the page can send at most {BODY_BYTES // 2**20} MiB at a time.")
        return model.model_validate_json(await request.body())
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(f"{'.'.join(map(str, first['loc'])) or 'the request'}: {first['msg']}.") from None


def _response(value: object, status: int = 200) -> Response:
    return value if isinstance(value, Response) else Response(to_json(value), status, media_type="application/json")


async def _lines(values: AsyncGenerator[object]) -> AsyncIterator[str]:
    try:
        async with aclosing(values):
            async for value in values:
                yield f"{to_json(value)}\n"
    except Exception as error:
        yield f"{to_json(_described(error))}\n"


def _described(error: Exception) -> dict[str, str]:
    message = str(error) if isinstance(error, TapError) else f"there was a fault in a2atap: {name_fault(error)}."
    return {"error": escape_controls(message)}
