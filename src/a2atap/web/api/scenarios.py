"""The Scenarios page: choosing a scenario, and running it step by step."""

import re
from dataclasses import dataclass

from pydantic import Field
from starlette.concurrency import run_in_threadpool

from a2atap.lint.fetched_card import FetchedCard
from a2atap.query.sources import CARDS
from a2atap.scenario.runner import ScenarioOptions
from a2atap.scenario.spec.reader import read_scenario
from a2atap.scenario.stepping.outline import Outline, declared_card, outline_of
from a2atap.scenario.stepping.progress import Launch, Progress
from a2atap.scenario.stepping.sources import BUNDLED, Pasted, Source, Trusted, editable_copy
from a2atap.util.errors import BadInput
from a2atap.util.text import escape_controls
from a2atap.util.values import object_at
from a2atap.viewmodel.cards import CardView, describe_card
from a2atap.web.context import WebContext
from a2atap.web.routing import Input, Router
from a2atap.web.scenario_sessions import ScenarioSessions

router = Router()

_TIMEOUT_SECONDS = 30
_PLACE = re.compile(r"(scenario|manifest)(?::(\d+):\d+)?:? (.*)", re.DOTALL)


class Choice(Input):
    """A scenario from the list by its `name`, or else pasted text."""

    name: str = ""
    scenario: str = ""
    manifest: str = ""


class Start(Choice):
    enforces: bool = False
    until: int = Field(0, ge=0)


class AgentChoice(Choice):
    agent: str
    run: int | None = None


class Session(Input):
    session: int


class Advance(Session):
    until: int = Field(ge=0)


@dataclass(frozen=True)
class Entry:
    name: str
    title: str
    is_bundled: bool


@dataclass(frozen=True)
class Mistake:
    editor: str
    line: int | None
    message: str


@dataclass(frozen=True)
class Preview:
    outline: Outline | None = None
    mistake: Mistake | None = None


@dataclass(frozen=True)
class Setup:
    outline: Outline
    enforces: bool
    pasted: Pasted | None


@router.get("scenarios")
def entries(context: WebContext) -> list[Entry]:
    return [
        Entry(name, read_scenario(file.path).name, is_bundled=True)
        if name in BUNDLED
        else Entry(name, escape_controls(file.path.name), is_bundled=False)
        for name, file in _offered(context).items()
    ]


@router.post("scenarios/preview")
def preview(context: WebContext, choice: Choice) -> Preview:
    try:
        scenario, policy = _source(context, choice).read()
    except BadInput as error:
        if choice.name or not (place := _PLACE.fullmatch(escape_controls(str(error)))):
            raise
        line = int(place[2]) if place[2] else None
        return Preview(mistake=Mistake(place[1], line, place[3] if line else f"the {place[0]}"))
    return Preview(outline_of(scenario, has_policy=policy is not None))


@router.get("scenarios/copy")
def copy(context: WebContext, choice: Choice) -> Pasted:
    if choice.name not in BUNDLED:
        raise BadInput("only a bundled scenario can be copied.")
    return editable_copy(choice.name)


@router.post("scenarios/card")
def card(context: WebContext, choice: AgentChoice) -> CardView | None:
    """Returns the card that the agent served in the run, or else the one that the scenario gives it."""
    if choice.run:
        with context.recording(choice.run) as recording:
            for row in recording.rows(CARDS, peer=choice.agent):
                return describe_card(FetchedCard(object_at(row["body"])))
    scenario, _ = _source(context, choice).read()
    declared = next((declared_card(agent) for agent in scenario.agents if agent.id == choice.agent), None)
    return describe_card(FetchedCard(declared)) if declared else None


@router.post("scenarios/start")
async def start(context: WebContext, order: Start) -> int:
    source, config = _source(context, order), context.config
    scenario, policy = await run_in_threadpool(source.read)
    options = ScenarioOptions(
        config.db,
        config.tls,
        config.redact,
        config.secret_env,
        ignore=(),
        seed=None,
        call_seconds=_TIMEOUT_SECONDS,
        start_seconds=_TIMEOUT_SECONDS,
        probes_external=False,
    )
    sessions, outline = context.state(ScenarioSessions), outline_of(scenario, has_policy=policy is not None)
    number = await sessions.start(outline, Launch(source, order.enforces and outline.has_policy, options))
    sessions[number].process.run_until(order.until)
    return number


@router.get("scenarios/setup")
async def setup(context: WebContext, which: Session) -> Setup:
    session = context.state(ScenarioSessions)[which.session]
    source = session.launch.source
    return Setup(session.outline, session.launch.enforces, source if isinstance(source, Pasted) else None)


@router.get("scenarios/progress")
async def progress(context: WebContext, which: Session) -> Progress:
    return context.state(ScenarioSessions)[which.session].process.progress


@router.post("scenarios/advance")
async def advance(context: WebContext, order: Advance) -> None:
    context.state(ScenarioSessions)[order.session].process.run_until(order.until)


@router.post("scenarios/stop")
async def stop(context: WebContext, which: Session) -> None:
    await context.state(ScenarioSessions)[which.session].process.stop()


def _offered(context: WebContext) -> dict[str, Trusted]:
    """Returns the files that the page may run. It knows one from the command line only by its number."""
    named = {str(number): path for number, path in enumerate(context.config.scenarios, start=1)}
    return {name: Trusted(path) for name, path in (named | BUNDLED).items()}


def _source(context: WebContext, choice: Choice) -> Source:
    if not choice.name:
        return Pasted(choice.scenario, choice.manifest)
    if file := _offered(context).get(choice.name):
        return file
    raise BadInput("there is no such scenario. Pick one from the list.")
