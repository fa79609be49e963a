"""What the page's header shows: the recording's name, and the tap that is running."""

from dataclasses import dataclass

from a2atap.util.text import escape_controls
from a2atap.util.values import Object
from a2atap.web.context import WebContext
from a2atap.web.routing import Router

router = Router()


@dataclass(frozen=True)
class Status:
    title: str
    run: int | None
    """The run to show first. None for the latest."""
    tap: Object | None
    """The running tap's `run`, `peers` and `proxy`. None if there is none, or it has ended."""


@router.get("status")
def status(context: WebContext) -> Status:
    tap, config = context.tap_status(), context.config
    return Status(escape_controls(config.title or config.db.name), tap["run"] if tap else config.run, tap)
