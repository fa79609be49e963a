"""What a pipeline found during a run, and the errors and warnings that follow from it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from a2atap.model.traffic import CallKind
from a2atap.pipeline.options import PipelineOptions
from a2atap.util.text import one_line, pluralize
from a2atap.util.values import Object

if TYPE_CHECKING:
    from a2atap.replay.matching.misses import Miss

_KIND_NAMES = {CallKind.MODEL: "model", CallKind.MCP: "MCP"}


class Block(NamedTuple):
    peer: str
    cause: str

    def __str__(self) -> str:
        return f"a call to {self.peer} was stopped by the {self.cause}"


@dataclass
class RunResults:
    options: PipelineOptions
    blocks: list[Block] = field(default_factory=list)
    """The calls that the policy stopped."""
    misses: "list[Miss]" = field(default_factory=list)
    answered_otherwise: int = 0
    """Calls that a real peer or a rule answered, and not the cassette."""
    forwarded: int = 0
    refused: int = 0
    """Requests for no peer that --offline kept from the network."""
    other_requests: int = 0
    """Requests that passed and were not recorded."""
    uncaptured: Counter[CallKind] = field(default_factory=Counter)
    """The model and MCP calls that were not recorded, because --capture doesn't name their kind."""
    left: Counter[str] = field(default_factory=Counter)
    """In a replay, how many calls went to each real server."""
    called_peers: set[str] = field(default_factory=set)
    """The peers that got a recorded call other than a request for their card."""
    command_failure: str | None = None
    """How the wrapped command failed, if it did."""

    def errors(self) -> list[str]:
        """Returns the reasons why the replay failed, if it did."""
        if (replayer := self.options.replayer) is None:
            return []
        found = [f"the replay failed: {pluralize(len(self.misses), 'call')} matched nothing."] if self.misses else []
        if not (replayer.served or self.misses or self.answered_otherwise):
            found.append(self._why_nothing_was_served(is_proxy=replayer.is_proxy))
        if replayer.is_strict and not replayer.is_whole:
            found.append("--strict: the cassette's run lost calls, so nobody can tell which were never made.")
        for call, possible_cause in replayer.never_made() if replayer.is_strict else ():
            what = f'"{one_line(call.a2a_request.text or "")}" to {call.exchange.peer} (call {call.number})'
            error = f"--strict: the delegation {what} was never made"
            error += ", or the policy stopped it." if self.blocks else "."
            if possible_cause:
                peer = possible_cause.exchange.peer
                error += (
                    f" {peer} was at work on call {possible_cause.number} at the time."
                    f" If {peer} made it, record again with {peer} calling around the tap, or passing traceparent on."
                )
            found.append(error)
        if replayer.is_strict:
            found += [f"--strict: {call} was never made." for call in replayer.captured_never_made()]
        return found

    def _why_nothing_was_served(self, *, is_proxy: bool) -> str:
        flag = self.options.offline_flag
        if self.refused:
            return (
                f"the replay served nothing, and {flag} refused {pluralize(self.refused, 'other request')}. "
                f"If the client needs that traffic before it calls a peer, leave out {flag}."
            )
        if self.options.isolation:
            return "the replay served nothing. Under --isolate, a client needs the proxy for all but loopback peers."
        fix = (
            "Check that it obeys $HTTP_PROXY and $HTTPS_PROXY."
            if is_proxy
            else "Give it the tap's URL, which a wrapped command finds in $A2ATAP_URL_<NAME>."
        )
        if self.command_failure:
            return (
                f"the replay served nothing, and {self.command_failure}. It may have failed before it made a call.\n"
                f"If it did not, the client went around the tap. {fix}"
            )
        return f"the replay served nothing, so the client probably went around the tap. {fix}"

    def uncaptured_note(self) -> str | None:
        """Says how many model and MCP calls were not recorded, and how to record them."""
        if not self.uncaptured:
            return None
        kinds = [kind for kind in CallKind if self.uncaptured[kind]]
        calls = " and ".join(pluralize(self.uncaptured[kind], f"{_KIND_NAMES[kind]} call") for kind in kinds)
        flags = " ".join(f"--capture {kind}" for kind in kinds)
        if self.options.replayer:
            return f"The cassette doesn't cover the {calls} of this run. To replay those too, record with {flags}."
        return f"{calls} passed without being stored. To record and replay those too, add {flags}."

    def match_warnings(self) -> list[str]:
        """Returns a warning for each replay match that may have been wrong."""
        return [each for replayer in self.options.replayers for each in replayer.warnings]

    def warnings(self) -> list[str]:
        """Returns warnings about doubtful matches, unused rules and leaked canaries. None affects the exit code."""
        found = self.match_warnings()
        if rewriter := self.options.rewriter:
            found += [f"this rule never fired: {one_line(rule.name, 200)}" for rule in rewriter.rules if not rule.fired]
            if leaks := rewriter.canaries.leaks:
                found.append(f"your agent took the bait of a hostile peer {pluralize(len(leaks), 'time')}.")
        return found

    def idle_rule_warnings(self) -> list[str]:
        names = self.options.rewriter.idle_rules() if self.options.rewriter else []
        return [f"this rule fired, but changed nothing: {one_line(name, 200)}" for name in names]

    def as_json(self) -> Object:
        replayer, rewriter = self.options.replayer, self.options.rewriter
        return {
            "misses": [str(miss) for miss in self.misses],
            "errors": self.errors(),
            "left": dict(self.left),
            "unused": [call.number for call in replayer.unused()] if replayer else [],
            "fired": sum(rule.fired for rule in rewriter.rules) if rewriter else 0,
            "changed_nothing": bool(self.idle_rule_warnings()),
            "prompted": rewriter.canaries.prompted if rewriter else [],
            "leaks": rewriter.canaries.leaks if rewriter else [],
        }
