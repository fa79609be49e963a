"""Gets, cancels and lists an agent's tasks."""

from collections.abc import Iterable

from a2atap.client.agent_session import AgentSession
from a2atap.protocol import operations as op
from a2atap.protocol.encode.requests import RequestTarget
from a2atap.util.errors import CheckFailed
from a2atap.util.values import Json, Object, get_in, list_at, string_at

MAX_PAGES = 1000
_LARGEST_PAGE = 100


def target_for_listing(offered: Iterable[RequestTarget]) -> RequestTarget:
    """Return the first interface that has ListTasks. In 0.3, JSON-RPC has no such method, nor has the proto."""
    for target in offered:
        if target.dialect.version == "1.0" or target.dialect == ("rest", "0.3"):
            return target
    raise CheckFailed(
        "this interface can't list tasks: A2A 0.3 has no listing over JSON-RPC or gRPC.\n"
        "Ask for one task with `a2atap task get URL ID`."
    )


async def one_task(session: AgentSession, method: str, params: Object) -> Object:
    """Call GetTask or CancelTask, and return the task. Raises CheckFailed if the reply is anything else."""
    task: Object = await session.result_of(method, params)
    if not isinstance(get_in(task, "status"), dict):
        raise CheckFailed(f"{method} got a reply that is not a task.")
    return task


async def list_tasks(session: AgentSession, params: Object, limit: int, page_size: int | None = None) -> Object:
    """Follow the pages until there are `limit` tasks, and return them as the result of one ListTasks.

    No page is asked for more than is still wanted, so that the `nextPageToken` returned skips no task.
    """
    tasks: list[Json] = []
    token: str = params.get("pageToken", "")
    used_tokens: set[str] = set()
    while True:
        used_tokens.add(token)
        paging = {"pageSize": min(page_size or _LARGEST_PAGE, limit - len(tasks))}
        page = await session.result_of(op.LIST_TASKS, params | paging | ({"pageToken": token} if token else {}))
        page = {"tasks": page} if isinstance(page, list) else page  # 0.3 has a bare array
        if not _is_a_page(page):
            raise CheckFailed(f"{op.LIST_TASKS} got a reply that is not a list of tasks.")
        tasks += list_at(page, "tasks")
        token = string_at(page, "nextPageToken") or ""
        if token and token in used_tokens:
            raise CheckFailed(f"the listing never ends: page {len(used_tokens)} has a page token that was used before.")
        if not token or len(tasks) >= limit or len(used_tokens) >= MAX_PAGES:
            total = page.get("totalSize", len(tasks))
            return {"tasks": tasks, "nextPageToken": token, "pageSize": len(tasks), "totalSize": total}


def _is_a_page(page: Json) -> bool:
    """ProtoJSON leaves out an empty list, so a page may have no `tasks`."""
    if not isinstance(page, dict):
        return False
    return isinstance(page.get("tasks"), list) or page.keys() <= {"nextPageToken", "pageSize", "totalSize"}
