"""What the page shows of a scenario before it runs: its agents and its steps."""

from dataclasses import dataclass

from a2atap.model.cassettes import Cassette
from a2atap.protocol import operations as op
from a2atap.scenario.agents.cards import served_card
from a2atap.scenario.spec.agents import Agent, External, Program, Scripted
from a2atap.scenario.spec.reader import Scenario
from a2atap.scenario.spec.steps import Advance, CallStep, Observe, Step
from a2atap.server.config import LOOPBACK
from a2atap.util import jsontext
from a2atap.util.text import escape_controls, one_line
from a2atap.util.values import Object

_KINDS = {Scripted: "scripted", External: "external", Program: "command", Cassette: "cassette"}
_ANONYMOUS = "(caller)"


@dataclass(frozen=True)
class AgentOutline:
    name: str
    kind: str
    """How it runs, or `caller` for one that only sends."""
    is_observer: bool = False
    delegates: tuple[str, ...] = ()


@dataclass(frozen=True)
class StepOutline:
    number: int
    name: str
    words: str
    caller: str = ""
    peers: tuple[str, ...] = ()
    """Empty for a step that makes no call."""
    fault: str = ""
    payload: str = ""
    """What it sends, as JSON."""
    expected: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outline:
    name: str
    description: str
    agents: list[AgentOutline]
    steps: list[StepOutline]
    has_policy: bool
    enforces: bool


def outline_of(scenario: Scenario, *, has_policy: bool) -> Outline:
    agents, steps = [*map(_agent, scenario.agents)], [*map(_step, scenario.flow)]
    known = {"", *(agent.name for agent in agents)}
    callers = [
        AgentOutline(name, "caller") for name in dict.fromkeys(step.caller for step in steps) if name not in known
    ]
    name, description = one_line(scenario.name, 200), one_line(scenario.description, 1000)
    return Outline(name, description, callers + agents, steps, has_policy, scenario.enforces)


def declared_card(agent: Agent) -> Object | None:
    """Returns what is known of an agent's card before it runs. A scripted one has no port until then."""
    is_scripted = isinstance(agent.runtime, Scripted)
    return served_card(agent.id, agent.card, f"http://{LOOPBACK}") if is_scripted else agent.card


def _agent(agent: Agent) -> AgentOutline:
    return AgentOutline(agent.id, _KINDS[type(agent.runtime)], agent.is_observer, tuple(agent.delegates))


def _step(step: Step) -> StepOutline:
    place = step.number, one_line(step.name, 60)
    match step.operation:
        case Advance(written=written):
            return StepOutline(*place, f"Advance the clock by {one_line(written, 40)}")
        case Observe(observer=observer):
            return StepOutline(*place, f"{observer} observes")
        case call:
            words = one_line(call.action, 40) or escape_controls(call.words)
            caller = escape_controls(call.caller or _ANONYMOUS)
            fault = one_line(call.fault.name, 200) if call.fault else ""
            return StepOutline(*place, words, caller, call.peers, fault, _payload(call), _expected(call))


def _payload(call: CallStep) -> str:
    given = {"continue": call.earlier, "text": call.text, "data": list(call.data), "metadata": call.metadata}
    return jsontext.dump({key: value for key, value in given.items() if value}) if call.method in op.SENDS else ""


def _expected(call: CallStep) -> tuple[str, ...]:
    wanted = call.expectation
    phrases = (
        wanted.status and f"HTTP {wanted.status}",
        wanted.state and f"the state {wanted.state}",
        *(f'a reply that contains "{text}"' for text in wanted.contains),
        wanted.written,
        f"an answer within {wanted.seconds:g}s" if wanted.seconds else "",
        *(f"the verdict {each.verdict} from {each.tool}, for {each.uri}" for each in wanted.extensions),
    )
    return tuple(one_line(phrase, 300) for phrase in phrases if phrase)
