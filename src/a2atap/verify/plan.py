"""Decides what `verify` will send and what it won't, before anything is sent."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

from a2atap.client.discovery import AgentAddress
from a2atap.client.output_masker import OutputMasker, short_value_warnings
from a2atap.model.cassettes import Cassette
from a2atap.model.checks import Check, Evidence, Status
from a2atap.model.fingerprints import BLANK_MARK, MARK
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import header
from a2atap.protocol import operations as op
from a2atap.query.eval.assertions import AssertionSource, check_ahead
from a2atap.query.language.syntax import QueryError
from a2atap.replay.tasks.recorded_tasks import CassetteIndex, RecordedCall
from a2atap.util.errors import BadInput
from a2atap.util.hosts import HostList
from a2atap.util.text import one_line, pluralize
from a2atap.verify.conversations import Conversation, find_conversations
from a2atap.verify.peers import named_addresses, recorded_peers


@dataclass(frozen=True)
class Options:
    peers: Sequence[str]
    headers: Sequence[str]
    allowed: HostList
    trials: int
    pass_rate: Fraction
    assertions: Sequence[AssertionSource]
    allow_unverified: bool
    redact: Sequence[str]
    secret_env: Sequence[str]


class Plan:
    def __init__(self, cassette: Cassette, options: Options) -> None:
        """Raises BadInput if there is nothing to verify, or if an option is wrong."""
        self.cassette, self.options = cassette, options
        self._index = CassetteIndex(cassette)
        self._conversations = find_conversations(self._index)
        if not self._conversations:
            raise BadInput(f"{cassette.name} has no A2A message, so there is nothing to verify.")
        self.peers = recorded_peers(cassette, self._index)
        self.addresses: dict[str, AgentAddress] = named_addresses(
            self.peers, options.peers, options.headers, options.allowed
        )
        self.to_send = [each for each in self._conversations if each.peer in self.addresses and not each.obstacle]
        for each in options.assertions:
            try:
                check_ahead(each.text, self.addresses)
            except QueryError as error:
                raise BadInput(f"{each.file}:{each.line}: {error.problem}\n{error.pointed_at(each.text)}") from None

    @cached_property
    def setup(self) -> RunConfig:
        """The run's configuration, with the cassette's rules of redaction as well as the user's."""
        recorded = self.cassette.setup
        variables = [name for name in recorded.secret_env if os.environ.get(name, "").strip()]
        return RunConfig(
            "verify",
            redact=tuple(dict.fromkeys([*recorded.redact, *self.options.redact])),
            secret_env=tuple(dict.fromkeys([*variables, *self.options.secret_env])),
        )

    def announcement(self) -> Iterator[str]:
        """Yields the lines that say how much will be sent, and where."""
        mask, trials = OutputMasker(self.setup), self.options.trials
        for address in self.addresses.values():
            mask.learn_address(address)
            yield from short_value_warnings(address.headers)
        if self.to_send:
            yield "Real agents will act on these messages:"
        for name, address in self.addresses.items():
            if not (own := [each for each in self.to_send if each.peer == name]):
                continue
            calls = [turn.call for each in own for turn in each.turns]
            messages = sum(call.a2a_request.method in op.SENDS for call in calls)
            cancels = f" and {pluralize((len(calls) - messages) * trials, 'cancel')}" if len(calls) > messages else ""
            yield (
                f"  {pluralize(messages * trials, 'message')}{cancels} to {name} at {mask(address.url)} "
                f"({pluralize(len(own), 'conversation')}, {pluralize(trials, 'trial')})"
            )
            if len(self.addresses) > 1 and (onward := sum(each.is_onward for each in own)):
                yield f"    Another peer began {pluralize(onward, 'conversation')}, and may do so again itself."
            if missing := _missing_credentials(calls, address):
                yield f"    The recorded calls had {', '.join(missing)}, which was not kept. Use --header."
        recorded = self.cassette.setup
        if BLANK_MARK in recorded.redact and not self.options.redact:
            yield "The cassette does not keep the literal --redact rule that it had. Give that rule again."
        if unset := [name for name in recorded.secret_env if name not in self.setup.secret_env]:
            yield f"The cassette hides the value of {', '.join(unset)}, which is not set here, and so can't be hidden."

    def left_out(self) -> Iterator[Check]:
        """Yields a check for everything in the cassette that will not be verified."""
        if not self.cassette.is_whole:
            yield self.unverified("the whole cassette", "its run lost calls or was cut off")
        for name in self.peers:
            own = [each for each in self._conversations if each.peer == name]
            if name not in self.addresses:
                count = pluralize(len(own), "conversation")
                yield Check(name, Status.SKIPPED, f"not verified, since no --peer names it ({count})")
                continue
            if not own:
                yield Check(name, Status.SKIPPED, "the cassette has no message to it")
            for each in own:
                if obstacle := each.obstacle:
                    yield self.unverified(each.name, obstacle, each)
            if others := self._other_calls(name, own):
                counts = ", ".join(f"{count:,} {one_line(method)}" for method, count in others.items())
                yield Check(f"{name}: other calls", Status.SKIPPED, f"only messages and cancels are sent, not {counts}")
        if not self.to_send:
            yield Check(
                "any conversation", Status.ERROR, "nothing is verified: no named peer has one that can be sent."
            )

    def unverified(self, name: str, reason: str, conversation: Conversation | None = None) -> Check:
        check = Check(name, Status.SKIPPED, f"not verified: {reason}")
        if self.options.allow_unverified:
            return check
        message = f"{check.message}.\nRecord it again, or accept that with --allow-unverified."
        evidence = (self.evidence(conversation.turns[0].call.number),) if conversation else ()
        return replace(check, status=Status.ERROR, message=message, evidence=evidence)

    def evidence(self, call: int) -> Evidence:
        return Evidence(f"c{call}", f"recorded: a2atap show c{call} --cassette {self.cassette.name}")

    def _other_calls(self, peer: str, conversations: list[Conversation]) -> Counter[str]:
        """Counts the calls whose replies are not compared, by method. Polls and pushes are part of a turn."""
        turns = {turn.call for each in conversations for turn in each.turns}
        tasks = {call.task for call in turns if call.task}
        return Counter(
            method
            for call in self._index.calls
            if call.exchange.peer == peer and call not in turns and (method := call.a2a_request.method) != op.GET_CARD
            if not (call.task in tasks and method in (op.GET_TASK, op.SUBSCRIBE, op.PUSH))
        )


def _missing_credentials(calls: list[RecordedCall], address: AgentAddress) -> list[str]:
    hidden = {name.lower() for call in calls for name, value in call.exchange.request.headers if MARK.search(value)}
    return [one_line(name) for name in sorted(hidden) if not header(address.headers, name)]
