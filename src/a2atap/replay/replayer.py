"""Answers live calls from a cassette, and keeps the score."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from contextlib import aclosing
from dataclasses import replace

from a2atap.model.cassettes import Cassette
from a2atap.model.response_stream import Response, ResponseHead, ResponseStream
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import Exchange, Frame, Request
from a2atap.protocol import operations as op
from a2atap.protocol.decode.framers import framer_for
from a2atap.protocol.decode.replies import decode_event
from a2atap.protocol.decode.requests import A2ARequest, decode_request, path_and_query
from a2atap.protocol.grpc import protos
from a2atap.protocol.routing.peer_resolver import PeerResolver
from a2atap.redaction.redactor import Redactor
from a2atap.redaction.rules import RedactionRules, secrets_in_environment
from a2atap.replay.conditional import with_cached_bodies
from a2atap.replay.matching.addresses import Addresses
from a2atap.replay.matching.legacy_redaction import LegacyRedaction
from a2atap.replay.matching.misses import Miss
from a2atap.replay.matching.normalize import RequestNormalizer
from a2atap.replay.matching.warnings import MatchWarnings
from a2atap.replay.peer_replayer import PeerReplayer, ReplayContext
from a2atap.replay.pushes import PushReplayer
from a2atap.replay.tasks.recorded_tasks import CassetteIndex, RecordedCall
from a2atap.util import jsontext
from a2atap.util.errors import BadInput
from a2atap.util.urls import Origin


def replay_setup(cassette: Cassette, redact: Iterable[str] = (), secret_env: Iterable[str] = ()) -> RunConfig:
    """The cassette's own rules apply. A variable that it names need not be set here: CI often has no secrets."""
    recorded = cassette.setup
    names = [*(name for name in recorded.secret_env if os.environ.get(name, "").strip()), *secret_env]
    return RunConfig("replay", recorded.peers, (*recorded.redact, *redact), tuple(dict.fromkeys(names)), recorded.mode)


class Replayer:
    def __init__(
        self,
        cassette: Cassette,
        setup: RunConfig,
        *,
        speed: float = 0,
        ignore: Iterable[str] = (),
        strict: bool = False,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._script = script = CassetteIndex(with_cached_bodies(cassette))
        self.is_strict, self.is_whole = strict, cassette.is_whole
        self.is_proxy = setup.mode == "proxy"
        self._calls = [take for take in script.takes if not take.exchange.request.is_push]
        if not protos.are_installed() and any(take.a2a_request.grpc for take in self._calls):
            raise BadInput(f"{cassette.name} has gRPC calls, whose messages can't be written.\n{protos.CURE}")
        self.pushes = PushReplayer(speed, were_captured=len(self._calls) < len(script.takes))
        self.cards = [(take.exchange.peer, card) for take, card in script.cards()]
        self._redactor = self._new_redactor(setup)
        self.other_secrets = Redactor(RedactionRules(), None)
        """Learns from traffic that is not A2A. The recording may or may not have seen the same traffic."""
        self._legacy: LegacyRedaction | None = None
        if cassette.setup.redaction_version == 1:
            self._legacy = LegacyRedaction(self._new_redactor(setup), has_redactions=cassette.has_redactions)
        essence = RequestNormalizer(ignore)
        self._doubts = MatchWarnings(essence)
        direction = ReplayContext(script, Addresses(script), essence, speed, strict, self.pushes, clock, self._doubts)
        recorded = self._redacted_anew()
        self._understudies = {
            peer.name: PeerReplayer(peer.name, recorded[peer.name], direction) for peer in cassette.setup.peers
        }
        self._has_only_cards = all(take.a2a_request.method == op.GET_CARD for take in script.takes)
        self.served = 0
        """Card fetches aside, unless the cassette has nothing else."""

    @property
    def warnings(self) -> list[str]:
        """The matches that may have been wrong. They change no exit code."""
        return self._doubts.warnings

    def _new_redactor(self, setup: RunConfig) -> Redactor:
        """It knows the secrets that the cassette shows, so that it hides them in every request, early or late."""
        redactor = Redactor(RedactionRules.parse(setup.redact), None, secrets_in_environment(setup.secret_env))
        for _, card in self.cards:
            redactor.learn_card(card)
        for take in self._calls:
            redactor.request(take.exchange.request)
        return redactor

    def _redacted_anew(self) -> defaultdict[str, dict[RecordedCall, A2ARequest]]:
        """Each peer's calls, redacted as live ones will be: the rules may hide more than when they were recorded."""
        by_peer: defaultdict[str, dict[RecordedCall, A2ARequest]] = defaultdict(dict)
        for take in self._calls:
            request, tenants = self._redactor.request(take.exchange.request), [take.a2a_request.tenant or ""]
            by_peer[take.exchange.peer][take] = _decoded(request, take.exchange.request, take.a2a_request, tenants)
        return by_peer

    def introduce_peers(self, resolver: PeerResolver) -> None:
        """So that a proxy gives each live call to the peer that had it in the recording."""
        for take in self._calls:
            resolver.learn_call(take.exchange.peer, take.exchange.request, take.a2a_request)
            if origin := Origin.of(take.exchange.request.url):
                resolver.endpoints_at(origin).judge(take.exchange.request, take.a2a_request)
        for peer, card in self.cards:
            resolver.learn_card(peer, card)

    def answer(self, peer: str, request: Request, sent: A2ARequest | None, tenants: Container[str]) -> Response | Miss:
        """`sent` is None for a request that is not A2A."""
        redacted = self._redactor.request(request)
        self._redactor.secret_registry.take_learnt()
        if sent and peer not in self._understudies:
            cure = f"{self._script.name} has: {', '.join(self._understudies) or 'none'}."
            return Miss(peer, sent.method, "goes to a peer that was not recorded.", (cure,))
        if sent is None:
            return Miss(peer, f"{request.verb} {path_and_query(redacted.url)[0]}", "is no A2A call that was recorded.")
        if request.truncated:
            return Miss(peer, sent.method, "is too large to be matched, or is in an encoding that can't be read.")
        readings = [_decoded(redacted, request, sent, tenants)]
        if not self.other_secrets.secret_registry.is_idle:
            readings.insert(0, _decoded(self.other_secrets.request(redacted), request, sent, tenants))
            self.other_secrets.secret_registry.take_learnt()
        if self._legacy and (legacy := self._legacy.request(request, redacted)) is not redacted:
            readings.append(_decoded(legacy, request, sent, tenants))
        answer = self._understudies[peer].answer(redacted, readings, as_sent=sent)
        self.served += not isinstance(answer, Miss) and (sent.method != op.GET_CARD or self._has_only_cards)
        return answer

    async def track_task_ids(self, peer: str, sent: A2ARequest, response_stream: ResponseStream) -> ResponseStream:
        """Passes on a real peer's reply to a miss. Its task may have the id of a recorded one, or be one."""
        framer, status = framer_for(sent, ()), 0
        async with aclosing(response_stream):
            async for part in response_stream:
                if isinstance(part, ResponseHead):
                    framer, status = framer_for(sent, part.headers), part.status
                else:
                    frames = framer.reframe(part) if isinstance(part, Frame) else framer.close()
                    for event in filter(None, (decode_event(sent, status, frame) for frame in frames)):
                        if event.task_id and peer in self._understudies:
                            self._understudies[peer].disown(event.task_id)
                yield part

    def in_recorded_terms(self, exchange: Exchange) -> Exchange:
        """A call that is added to the cassette must name its conversation as the cassette does."""
        understudy = self._understudies.get(exchange.peer)
        contexts = understudy.recorded_contexts if understudy else {}

        def renamed(data: bytes) -> bytes:
            return jsontext.map_strings_in_bytes(data, lambda each: contexts.get(each, each))

        reply = exchange.reply
        reply = reply and replace(reply, frames=[replace(frame, data=renamed(frame.data)) for frame in reply.frames])
        return replace(exchange, request=replace(exchange.request, body=renamed(exchange.request.body)), reply=reply)

    def unused(self) -> list[RecordedCall]:
        """The delegations that the live client never made."""
        openings = filter(None, (story.opening for story in self._script.stories))
        return [take for take in openings if not self._understudies[take.exchange.peer].used[take]]

    def never_made(self) -> list[tuple[RecordedCall, RecordedCall | None]]:
        """The unused delegations that were the client's own, each with one that may have caused it after all."""
        own = [take for take in self.unused() if not (take.story and take.story.is_onward)]
        return [(take, self._script.at_work_during(take)) for take in own]


def _decoded(redacted: Request, request: Request, a2a_request: A2ARequest, tenants: Container[str]) -> A2ARequest:
    """`a2a_request` is that of `request`, and stands if redaction changed nothing."""
    is_unchanged = (redacted.body, redacted.url) == (request.body, request.url)
    return a2a_request if is_unchanged else decode_request(redacted, tenants)
