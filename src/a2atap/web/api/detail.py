"""The detail pane's data. `viewmodel.pane` decides what is in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from pydantic import Field

from a2atap.model.traffic import Exchange
from a2atap.query.rows import Row
from a2atap.util.errors import BadInput
from a2atap.viewmodel.detail import snippets
from a2atap.viewmodel.pane.agents import AGENT_PREFIX, Agent
from a2atap.viewmodel.pane.content import ContentPage, Entry, Shown, content_page, entries_of, whole_block
from a2atap.viewmodel.pane.events import EventPage, event_page
from a2atap.viewmodel.pane.findings import findings_about
from a2atap.viewmodel.pane.summary import Summary, summary_of
from a2atap.viewmodel.pane.traffic import Piece, Side, Traffic, body_of, traffic_page, whole_piece
from a2atap.viewmodel.related import RelatedRows, find
from a2atap.viewmodel.status.findings import FindingList
from a2atap.web.api.watch import findings_so_far
from a2atap.web.background import Progress
from a2atap.web.context import WebContext
from a2atap.web.routing import Input, Router

router = Router()


class Subject(Input):
    id: str
    """An id such as c12, a task's id, or `agent:NAME`."""
    run: int | None = None
    """Tells apart the tasks and the agents of different runs."""


class SubjectInRun(Subject):
    run: int


class Slice(Subject):
    first: int = Field(0, ge=0)
    count: int = Field(100, ge=1, le=500)


class ContentSlice(Slice):
    read_all: bool = False


class BlockChoice(Subject):
    key: str
    read_all: bool = False


class BodyChoice(Subject):
    side: Side


class PieceChoice(BodyChoice):
    index: int = Field(ge=0)


class SnippetChoice(Subject):
    kind: Literal["assertion", "curl"]


@router.get("detail")
def summary(context: WebContext, subject: Subject) -> Summary:
    with _opened(context, subject) as (related, found):
        return found.summary() if isinstance(found, Agent) else summary_of(related, found)


@router.get("detail/content")
def content(context: WebContext, wanted: ContentSlice) -> ContentPage:
    with _opened(context, wanted) as (related, found):
        return content_page(_entries(related, found, read_all=wanted.read_all), wanted.first, wanted.count)


@router.get("detail/events")
def events(context: WebContext, wanted: Slice) -> EventPage:
    with _opened(context, wanted) as (related, found):
        return event_page(related, _row(found), wanted.first, wanted.count)


@router.get("detail/traffic")
def traffic(context: WebContext, wanted: Slice) -> Traffic:
    return traffic_page(_exchange(context, wanted), wanted.first, wanted.count)


@router.get("detail/findings")
def findings(context: WebContext, subject: SubjectInRun) -> Progress[FindingList]:
    with _opened(context, subject) as (related, found):
        progress = findings_so_far(context, related.recording)
        about = findings_about(related, found, progress.value) if progress.value else None
    return Progress(about, progress.is_working, progress.is_behind)


# The page asks for what follows only when it has a server.


@router.get("detail/block")
def block(context: WebContext, wanted: BlockChoice) -> Shown:
    with _opened(context, wanted) as (related, found):
        return whole_block(_entries(related, found, read_all=wanted.read_all), wanted.key)


@router.get("detail/piece")
def piece(context: WebContext, wanted: PieceChoice) -> Piece:
    return whole_piece(_exchange(context, wanted), wanted.side, wanted.index)


@router.get("detail/body")
def body(context: WebContext, wanted: BodyChoice) -> str:
    return body_of(_exchange(context, wanted), wanted.side)


@router.get("detail/snippet")
def snippet(context: WebContext, wanted: SnippetChoice) -> str:
    with _opened(context, wanted) as (related, found):
        if wanted.kind == "assertion":
            return snippets.assertion_for(related.recording, _row(found))
        return snippets.as_curl(related.recording.exchange(snippets.first_call(related, _row(found))).request)


@contextmanager
def _opened(context: WebContext, subject: Subject) -> Iterator[tuple[RelatedRows, Row | Agent]]:
    is_agent = subject.id.startswith(AGENT_PREFIX)
    with context.recording(subject.run or ("latest" if is_agent else "all")) as recording:
        name = subject.id.removeprefix(AGENT_PREFIX)
        yield RelatedRows(recording), Agent(recording, name) if is_agent else find(recording, subject.id)[-1]


def _row(found: Row | Agent) -> Row:
    if isinstance(found, Agent):
        raise BadInput("an agent has no traffic of its own. Choose one of its calls.")
    return found


def _entries(related: RelatedRows, found: Row | Agent, *, read_all: bool) -> Iterator[Entry]:
    return found.content() if isinstance(found, Agent) else entries_of(related, found, read_all=read_all)


def _exchange(context: WebContext, subject: Subject) -> Exchange:
    with _opened(context, subject) as (related, found):
        return related.recording.exchange(snippets.first_call(related, _row(found)))
