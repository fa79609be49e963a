"""The state that the checks of one interface share, and the exceptions with which a check can end."""

import uuid
from dataclasses import dataclass, field

from a2atap.client.a2a_client import CallResult
from a2atap.client.recorded_client import RecordedClient
from a2atap.lint.fetched_card import FetchedCard
from a2atap.lint.probe_ids import NO_SUCH_TASK
from a2atap.lint.registry import Problem
from a2atap.lint.rules.wire.refusals import is_gateway_error
from a2atap.model.states import Phase, phase
from a2atap.model.traffic import EndReason, Headers
from a2atap.probe.receiver import Receiver
from a2atap.protocol import operations as op
from a2atap.protocol.encode.requests import RequestTarget, user_message
from a2atap.util.values import Object

FIXED_TEXT = "This is a conformance probe from a2atap. Please reply with one word, and take no action."
TOO_QUICK = "no task ran for long enough; give a message that takes a while with --slow-text"

_MAX_TIMEOUTS = 2
_AUTH_ERRORS = ("UNAUTHENTICATED", "PERMISSION_DENIED")


class Skipped(Exception):
    """The check does not apply to this agent, or its precondition could not be set up."""


class Failed(Exception):
    """A call that had to succeed failed. No lint rule reports that, since an error is a legal response."""


class Suspicious(Exception):
    """The spec allows what the agent did, but it is probably a bug. This is reported as a warning."""


@dataclass(frozen=True)
class Settings:
    text: str = FIXED_TEXT
    slow_text: str = FIXED_TEXT
    push_url: str | None = None
    hears_push_url: bool = False
    """Whether `push_url` is forwarded to the probe's own receiver."""


@dataclass
class ProbeContext:
    """Makes calls to one interface of an agent, and tracks what must be cleaned up afterwards."""

    client: RecordedClient
    card: FetchedCard
    target: RequestTarget
    settings: Settings
    receiver: Receiver | None = None
    first: CallResult | None = None
    """The result of the first message, whose task later checks reuse."""
    problems: list[Problem] = field(default_factory=list)
    """Rule violations that the traffic alone can't show, such as a push that never arrived."""
    abort_reason: str | None = None
    """Why the remaining checks must be skipped, if they must."""
    unfinished: dict[str, None] = field(default_factory=dict)
    """The ids of the tasks to cancel afterwards, as an ordered set."""
    configs: list[tuple[str, str]] = field(default_factory=list)
    """The push configs to delete afterwards, as (task id, config id)."""
    inline_webhooks: list[tuple[str, str]] = field(default_factory=list)
    """The webhooks that were sent inside a message, as (task id, URL)."""
    wraps_configs: bool = False
    """True if the agent wants a push config wrapped in the whole gRPC request, as Python SDKs do on 0.3 REST."""
    lacks_an_answer: bool = False
    """True if a call of the running check got no answer."""
    timeouts: int = 0

    async def call(self, method: str, params: Object, headers: Headers | None = None) -> CallResult:
        outcome = await self.client.call(self.target, method, params, headers)
        if (task_id := outcome.task_id) and outcome.state:
            if phase(outcome.state) is Phase.TERMINAL:
                self.unfinished.pop(task_id, None)
            elif method in op.SENDS:
                self.unfinished[task_id] = None
        return self.require_response(outcome)

    def require_response(self, outcome: CallResult) -> CallResult:
        """Raises Failed if the call got no response, and stops the probe if the interface seems to be down."""
        has_timed_out = outcome.ended is EndReason.CLIENT_CLOSED and not outcome.events
        self.lacks_an_answer |= outcome.is_unanswered
        self.timeouts += has_timed_out
        if outcome.ended is EndReason.UNREACHABLE or self.timeouts >= _MAX_TIMEOUTS:
            self.abort_reason = "the interface does not answer"
        if has_timed_out or outcome.ended is EndReason.UNREACHABLE:
            raise Failed(f"{outcome.a2a_request.method} at {outcome.request.url} got {outcome.reason}.")
        return outcome

    async def call_expecting_success(self, method: str, params: Object) -> CallResult:
        """Makes a call that must succeed."""
        return require_success(await self.call(method, params))

    async def call_expecting_error(self, method: str, params: Object, headers: Headers | None = None) -> CallResult:
        """Makes a call that the agent should refuse. The lint rules decide whether its response is right."""
        return require_agent_response(await self.call(method, params, headers))

    def message(self, text: str | None = None, configuration: Object | None = None, **ids: str | None) -> Object:
        params: Object = {"message": user_message([{"text": text or self.settings.text}], **ids)}
        if configuration:
            params["configuration"] = configuration
        return params

    @property
    def task_id(self) -> str:
        if not (self.first and self.first.task_id):
            raise Skipped("the first message made no task")
        return self.first.task_id

    @property
    def finished_task_id(self) -> str:
        task_id = self.task_id
        if self.first and phase(self.first.state) is not Phase.TERMINAL:
            raise Skipped("the first message's task did not end")
        return task_id

    async def task_id_for_push_configs(self) -> str:
        """Returns a running task if one can be started, or else the first message's task.

        Push configs are best tested on a running task, since a peer may drop or refuse them once it has ended.
        """
        try:
            return await self.running_task_id()
        except Skipped:
            return self.task_id

    async def running_task_id(self) -> str:
        outcome = await self.call_expecting_success(
            op.SEND, self.message(self.settings.slow_text, {"returnImmediately": True})
        )
        if outcome.task_id is None or phase(outcome.state) is Phase.TERMINAL:
            raise Skipped(TOO_QUICK)
        return outcome.task_id

    def needs(self, capability: str) -> None:
        if not self.card.declares(capability):
            raise Skipped(f"the card does not declare {capability}")

    def needs_1_0(self) -> None:
        if self.target.dialect.version != "1.0":
            raise Skipped("0.3 does not have it")


def no_such_task() -> str:
    return f"{NO_SUCH_TASK}-{uuid.uuid4().hex[:8]}"


def wants_credentials(outcome: CallResult) -> bool:
    return outcome.status in (401, 403) or outcome.error in _AUTH_ERRORS


def require_agent_response(outcome: CallResult) -> CallResult:
    """Returns the result of a call that should be refused, provided that the agent itself answered it.

    Raises Skipped if a gateway answered instead. A redirect raises Failed, unless it is for an unknown REST route.
    """
    if is_gateway_error(outcome.status, outcome.error):
        raise Skipped(f"it got {outcome.trouble}, so this check could not be tested")
    if 300 <= outcome.status < 400:
        if outcome.a2a_request.dialect.binding == "rest" and outcome.a2a_request.method not in op.METHODS:
            raise Skipped(f"it got {outcome.trouble}")  # a web framework may redirect an unknown route
        raise Failed(f"{outcome.a2a_request.method} got {outcome.trouble}.")
    return outcome


def require_success(outcome: CallResult) -> CallResult:
    if outcome.trouble:
        hint = " Give credentials with --header." if wants_credentials(outcome) else ""
        raise Failed(f"{outcome.a2a_request.method} got {outcome.trouble.rstrip('.')}.{hint}")
    return outcome
