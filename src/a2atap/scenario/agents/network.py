"""Starts and stops a scenario's agents, and makes calls to them."""

import socket
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from functools import partial
from pathlib import Path

from a2atap.client.a2a_client import A2AClient, CallResult
from a2atap.client.discovery import AgentAddress, choose_target, find_card
from a2atap.client.output_masker import OutputMasker
from a2atap.client.recorded_client import activating
from a2atap.mock.agent import MockAgent
from a2atap.mock.cards import MockCard
from a2atap.mock.clock import Clock
from a2atap.mock.scripted import DelegateAnswer, ScriptedBehaviour
from a2atap.model.cassettes import Cassette
from a2atap.model.traffic import CallerIdentity, Headers, Peer, Request
from a2atap.protocol import operations as op
from a2atap.protocol.encode.requests import RequestTarget, compose, overridden
from a2atap.scenario.agents.cards import recorded_target, served_card
from a2atap.scenario.agents.hosting import hosting
from a2atap.scenario.agents.programs import AgentProcess, testbed_flags
from a2atap.scenario.spec.agents import Agent, External, Program, Scripted
from a2atap.scenario.spec.reader import Scenario
from a2atap.scenario.spec.steps import CallStep
from a2atap.server import environment
from a2atap.server.config import LOOPBACK
from a2atap.server.handle import ProxyHandle
from a2atap.util.errors import CheckFailed, Unavailable
from a2atap.util.hosts import HostList
from a2atap.util.values import Object


class Network:
    def __init__(self, scenario: Scenario, clock: Clock, mask: OutputMasker) -> None:
        """Reserves a port for each agent that we will start, since the tap needs every peer's URL when it starts."""
        self._scenario, self._clock = scenario, clock
        self.agents = {agent.id: agent for agent in scenario.agents}
        self.mask = mask
        self.programs: list[AgentProcess] = []
        self._sockets = {
            agent.id: socket.create_server((LOOPBACK, 0))
            for agent in scenario.agents
            if isinstance(agent.runtime, Scripted | Program)
        }
        self.urls = {agent.id: self._url_of(agent) for agent in scenario.agents}
        for agent in scenario.agents:
            self.mask.learn(Request("GET", self.urls[agent.id], agent.headers))
        self._routes: dict[tuple[str, CallerIdentity | None], tuple[RequestTarget, Headers]] = {}
        self._proxy: ProxyHandle
        self._local_client: A2AClient
        """The client for the tap and local agents. It ignores proxy settings."""
        self.external_client: A2AClient
        """The client for direct calls to external agents. It obeys proxy settings."""

    @property
    def peers(self) -> tuple[Peer, ...]:
        return tuple(Peer(*each) for each in self.urls.items())

    @asynccontextmanager
    async def running(
        self, proxy: ProxyHandle, local_client: A2AClient, external_client: A2AClient, start_seconds: float
    ) -> AsyncIterator[None]:
        """Starts the agents, and stops them and closes both clients on exit."""
        self._proxy, self._local_client, self.external_client = proxy, local_client, external_client
        async with AsyncExitStack() as stack:
            for each in (local_client, external_client):
                await stack.enter_async_context(aclosing(each))
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="a2atap-")))
            for agent in self.agents.values():
                if isinstance(agent.runtime, Scripted):
                    scripted = self._scripted(agent, agent.runtime)
                    await stack.enter_async_context(hosting(scripted, self._sockets[agent.id]))
            stack.callback(self._end_programs)
            for number, agent in enumerate(self.agents.values()):
                if isinstance(agent.runtime, Program):
                    await self._start(agent, agent.runtime, scratch / str(number), start_seconds)
            yield

    async def call(
        self, peer: str, identity: CallerIdentity | None, method: str, params: Object, seconds: float | None = None
    ) -> CallResult:
        """Calls a peer through the tap, or directly if `identity` is None.

        Raises Unavailable if the peer can't be reached for its card, and CheckFailed if it has none.
        """
        target, headers = await self.route(peer, identity)
        self.mask.learn(request := compose(target, method, params, headers))
        return await self._client_for(peer, identity).call(request, target.tenant, seconds=seconds)

    async def route(self, peer: str, identity: CallerIdentity | None) -> tuple[RequestTarget, Headers]:
        """Returns the endpoint and the headers for calling a peer. Its card is fetched once for each caller."""
        if (peer, identity) not in self._routes:
            agent = self.agents[peer]
            url = await self._proxy.url_for(peer, identity) if identity else self.urls[peer]
            address = AgentAddress.parse(url, agent.headers)
            if isinstance(agent.runtime, Cassette) and (recorded := recorded_target(agent.runtime, address.origin)):
                return recorded, agent.headers
            search = await find_card(address, self._client_for(peer, identity).call)
            if search.card is None:
                why = search.outcomes[-1].trouble
                if search.outcomes[0].status in (0, 502):
                    raise Unavailable(f"{peer} cannot be reached at {self.urls[peer]} ({why}).")
                raise CheckFailed(f"{peer} has no card at {self.urls[peer]} ({why}).")
            self.mask.learn_card(search.card, address)
            target = choose_target(search.card, address.origin, HostList())
            self._routes[peer, identity] = target, overridden(activating(search.card), agent.headers)
        return self._routes[peer, identity]

    def _client_for(self, peer: str, identity: CallerIdentity | None) -> A2AClient:
        return (
            self.external_client
            if identity is None and isinstance(self.agents[peer].runtime, External)
            else self._local_client
        )

    def _url_of(self, agent: Agent) -> str:
        runtime = agent.runtime
        if isinstance(runtime, External):
            return runtime.url
        if isinstance(runtime, Cassette):
            return runtime.setup.peers[0].url
        path = f"/{runtime.path}" if isinstance(runtime, Program) and runtime.path else ""
        return f"http://{LOOPBACK}:{self._sockets[agent.id].getsockname()[1]}{path}"

    def _scripted(self, agent: Agent, script: Scripted) -> MockAgent:
        card = MockCard(served_card(agent.id, agent.card, self.urls[agent.id]))
        behaviour = ScriptedBehaviour(agent.id, script.replies, self._clock, partial(self._delegate, agent.id))
        return MockAgent(card, behaviour, now=self._clock.now)

    async def _delegate(self, caller: str, peer: str, message: Object) -> DelegateAnswer:
        """Sends a scripted agent's message, through the tap."""
        try:
            result = await self.call(peer, CallerIdentity(caller, is_step=False), op.SEND, {"message": message})
        except (Unavailable, CheckFailed) as error:
            return DelegateAnswer("", f"no card: {self.mask(str(error))}")
        unfinished = None if result.state == "completed" else result.state
        return DelegateAnswer(result.answer.reply or "", result.trouble or unfinished)

    async def _start(self, agent: Agent, program: Program, scratch: Path, seconds: float) -> None:
        identity = CallerIdentity(agent.id, is_step=False)
        urls = {name: await self._proxy.url_for(name, identity) for name in self.agents if name != agent.id}
        port = str(self._sockets[agent.id].getsockname()[1])
        variables = {**environment.for_listeners(urls, has_tls_peers=False), "PORT": port}
        extra = []
        if program.scripts is not None:
            calls = (step.operation for step in self._scenario.flow if isinstance(step.operation, CallStep))
            actions = [call.action for call in calls if call.action and agent.id in call.peers]
            scripts = {action: f"[{agent.id}] handled action: {action}" for action in actions} | program.scripts
            extra = testbed_flags(
                scratch, agent.card or served_card(agent.id, None, self.urls[agent.id]), scripts, port
            )
        self._sockets[agent.id].close()
        self.programs.append(process := AgentProcess(agent.id, program, variables, extra))
        await process.until_ready(AgentAddress.parse(self.urls[agent.id], agent.headers), self._local_client, seconds)

    def _end_programs(self) -> None:
        for program in self.programs:
            program.ask_to_stop()
        for program in self.programs:
            program.end()
