"""A scenario's agents, booted, and the calls that are made to them."""

import asyncio
import socket
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from a2atap.client.a2a_client import A2AClient, CallResult
from a2atap.client.discovery import AgentAddress, choose_target, find_card
from a2atap.client.output_masker import OutputMasker
from a2atap.client.recorded_client import activating
from a2atap.model.cassettes import Cassette
from a2atap.model.traffic import CallerIdentity, Headers, Peer, Request
from a2atap.protocol import operations as op
from a2atap.protocol.encode.requests import RequestTarget, compose, overridden
from a2atap.protocol.grpc.protos import CURE
from a2atap.scenario.agents.cards import recorded_way, served_card
from a2atap.scenario.agents.programs import AgentProcess, handed_over
from a2atap.scenario.clock import Clock
from a2atap.scenario.spec.agents import Agent, External, Program, Scripted
from a2atap.scenario.spec.reader import Scenario
from a2atap.scenario.spec.steps import CallStep
from a2atap.server import environment
from a2atap.server.config import LOOPBACK
from a2atap.server.handle import ProxyHandle
from a2atap.util.errors import BadInput, CheckFailed, Unavailable
from a2atap.util.hosts import HostList
from a2atap.util.values import Object

if TYPE_CHECKING:
    from a2atap.scenario.agents.hosting import AgentServer


class Network:
    def __init__(self, scenario: Scenario, clock: Clock, mask: OutputMasker) -> None:
        """Takes a port for each agent that is to be started, since the tap must know them all from the first."""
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
        self._host: AgentServer | None = None
        self._routes: dict[tuple[str, CallerIdentity | None], tuple[RequestTarget, Headers]] = {}
        self._proxy_handle: ProxyHandle
        self._near: A2AClient
        """For the tap and the agents here, which no proxy should come between."""
        self.far: A2AClient

    @property
    def peers(self) -> tuple[Peer, ...]:
        return tuple(Peer(*each) for each in self.urls.items())

    @asynccontextmanager
    async def booted(
        self, proxy_handle: ProxyHandle, near: A2AClient, far: A2AClient, start_seconds: float
    ) -> AsyncIterator[None]:
        self._proxy_handle, self._near, self.far = proxy_handle, near, far
        async with AsyncExitStack() as stack:
            for each in (near, far):
                await stack.enter_async_context(aclosing(each))
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="a2atap-")))
            if self._host:
                self._host.start()
                stack.callback(self._host.stop)
            stack.callback(self._end_programs)
            for number, agent in enumerate(self.agents.values()):
                if isinstance(agent.runtime, Program):
                    await self._start(agent, agent.runtime, scratch / str(number), start_seconds)
            yield

    def host_scripted_agents(self) -> None:
        """Only those that anyone might call, so that a scenario whose callers are mere names needs no SDK."""
        calls = [step.does for step in self._scenario.flow if isinstance(step.does, CallStep)]
        is_open = any(isinstance(agent.runtime, Program) for agent in self.agents.values())
        scripted = [agent for agent in self.agents.values() if isinstance(agent.runtime, Scripted)]
        if not any(is_open or agent.is_observer or any(agent.id in call.peers for call in calls) for agent in scripted):
            return
        try:
            from a2atap.scenario.agents.hosting import AgentServer
        except ImportError:
            raise BadInput(f"scripted agents run on a2a-sdk 1.x, which is not installed.\n{CURE}") from None
        self._host = AgentServer(self._clock)
        for agent in scripted:
            self._host.add(agent, self._sockets[agent.id], partial(self._delegate, agent.id))

    async def advance(self, seconds: float) -> None:
        await (self._host.on_its_loop(self._clock.advance(seconds)) if self._host else self._clock.advance(seconds))

    async def call(
        self, peer: str, identity: CallerIdentity | None, method: str, params: Object, seconds: float | None = None
    ) -> CallResult:
        """Without a seat, it goes around the tap. Raises CheckFailed or Unavailable if there is no card."""
        target, headers = await self.route(peer, identity)
        self.mask.learn(request := compose(target, method, params, headers))
        return await self._caller_for(peer, identity).call(request, target.tenant, seconds=seconds)

    async def route(self, peer: str, identity: CallerIdentity | None) -> tuple[RequestTarget, Headers]:
        if (peer, identity) not in self._routes:
            agent = self.agents[peer]
            address = AgentAddress.parse(
                await self._proxy_handle.url_for(peer, identity) if identity else self.urls[peer], agent.headers
            )
            if isinstance(agent.runtime, Cassette) and (way := recorded_way(agent.runtime, address.origin)):
                return way, agent.headers
            search = await find_card(address, self._caller_for(peer, identity).call)
            if search.card is None:
                why = search.outcomes[-1].trouble
                is_down = search.outcomes[0].status in (0, 502)
                raise (Unavailable if is_down else CheckFailed)(
                    f"{peer} {'cannot be reached' if is_down else 'has no card'} at {self.urls[peer]} ({why})."
                )
            self.mask.learn_card(search.card, address)
            target = choose_target(search.card, address.origin, HostList())
            self._routes[peer, identity] = target, overridden(activating(search.card), agent.headers)
        return self._routes[peer, identity]

    def _caller_for(self, peer: str, identity: CallerIdentity | None) -> A2AClient:
        return self.far if identity is None and isinstance(self.agents[peer].runtime, External) else self._near

    def _url_of(self, agent: Agent) -> str:
        runtime = agent.runtime
        if isinstance(runtime, External | Cassette):
            return runtime.url if isinstance(runtime, External) else runtime.setup.peers[0].url
        path = f"/{runtime.path}" if isinstance(runtime, Program) and runtime.path else ""
        return f"http://{LOOPBACK}:{self._sockets[agent.id].getsockname()[1]}{path}"

    async def _delegate(self, caller: str, peer: str, message: Object) -> CallResult:
        """Is called on the agents' loop, and calls from the tap's."""
        work = self.call(peer, CallerIdentity(caller, is_step=False), op.SEND, {"message": message})
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._proxy_handle.loop))

    async def _start(self, agent: Agent, program: Program, scratch: Path, seconds: float) -> None:
        identity = CallerIdentity(agent.id, is_step=False)
        urls = {name: await self._proxy_handle.url_for(name, identity) for name in self.agents if name != agent.id}
        port = str(self._sockets[agent.id].getsockname()[1])
        variables = {**environment.for_listeners(urls, has_tls_peers=False), "PORT": port}
        extra = []
        if program.scripts is not None:
            calls = (step.does for step in self._scenario.flow if isinstance(step.does, CallStep))
            actions = [call.action for call in calls if call.action and agent.id in call.peers]
            scripts = {action: f"[{agent.id}] handled action: {action}" for action in actions} | program.scripts
            extra = handed_over(scratch, agent.card or served_card(agent.id, None, self.urls[agent.id]), scripts, port)
        self._sockets[agent.id].close()
        self.programs.append(running := AgentProcess(agent.id, program, variables, extra))
        await running.until_ready(AgentAddress.parse(self.urls[agent.id], agent.headers), self._near, seconds)

    def _end_programs(self) -> None:
        for program in self.programs:
            program.ask_to_stop()
        for program in self.programs:
            program.end()
