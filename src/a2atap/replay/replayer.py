"""The entry point of replay: answers live calls from a cassette, and tracks which recorded calls were used."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable
from contextlib import aclosing
from dataclasses import replace

from a2atap.model.cassettes import Cassette
from a2atap.model.response_stream import Response, ResponseStream
from a2atap.model.runs import RunConfig
from a2atap.model.traffic import CallKind, EndReason, Exchange, Request
from a2atap.protocol import operations as op
from a2atap.protocol.decode.framers import ResponseDecoder
from a2atap.protocol.decode.requests import A2ARequest, decode_request, path_and_query
from a2atap.protocol.grpc import protos
from a2atap.protocol.routing.peer_resolver import PeerResolver
from a2atap.redaction.redactor import Redactor
from a2atap.redaction.rules import RedactionRules, secrets_in_environment
from a2atap.replay.captured import responses
from a2atap.replay.captured.calls import captured_calls
from a2atap.replay.captured.cassette_ids import read_ids
from a2atap.replay.captured.id_pairs import IdPairs
from a2atap.replay.captured.invented_ids import RecordedIds
from a2atap.replay.captured.matcher import CapturedContext
from a2atap.replay.captured.messages import MessageIds
from a2atap.replay.captured.replayer import CapturedReplayer, label_of
from a2atap.replay.conditional import with_cached_bodies
from a2atap.replay.dummy_keys import dummy_variables, rules_for_dummy_variables, without_dummy_fields
from a2atap.replay.matching.addresses import Addresses
from a2atap.replay.matching.legacy_redaction import LegacyRedaction
from a2atap.replay.matching.loopback import LoopbackAliases
from a2atap.replay.matching.misses import Miss
from a2atap.replay.matching.normalize import RequestNormalizer
from a2atap.replay.matching.warnings import MatchWarnings
from a2atap.replay.peer_replayer import PeerReplayer, ReplayContext
from a2atap.replay.pushes import PushReplayer
from a2atap.replay.tasks.recorded_tasks import CassetteIndex, RecordedCall
from a2atap.util import jsontext
from a2atap.util.errors import BadInput
from a2atap.util.urls import Origin


def replay_setup(
    cassette: Cassette, redact: Iterable[str] = (), secret_env: Iterable[str] = (), masks: Iterable[str] = ()
) -> RunConfig:
    """Returns a replay's settings: the cassette's peers, captured kinds, redaction rules and masks, plus those given.

    A secret variable that the cassette names is skipped if it is unset or holds a dummy, since CI often has no secrets.
    """
    recorded, dummies = cassette.setup, dummy_variables(cassette)
    names = [*(name for name in recorded.secret_env if os.environ.get(name, "").strip()), *secret_env]
    return RunConfig(
        "replay",
        recorded.peers,
        (*recorded.redact, *redact),
        tuple(name for name in dict.fromkeys(names) if name not in dummies),
        recorded.mode,
        capture=recorded.capture,
        masks=tuple(dict.fromkeys([*recorded.masks, *masks])),
    )


class Replayer:
    """Replays one cassette. It redacts each live request, and passes it to the `PeerReplayer` of its peer."""

    def __init__(
        self,
        cassette: Cassette,
        setup: RunConfig,
        *,
        speed: float = 0,
        ignore: Iterable[str] = (),
        strict: bool = False,
        live: Collection[CallKind] = (),
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """Captured calls of the `live` kinds go to real servers, so they are neither served nor expected."""
        self._cassette = index = CassetteIndex(with_cached_bodies(cassette))
        self.is_strict, self.is_whole = strict, cassette.is_whole
        self.is_proxy = setup.mode == "proxy"
        self._calls = [call for call in index.calls if not call.exchange.request.is_push]
        grpc_versions = {method.version for call in self._calls if (method := call.a2a_request.grpc)}
        self.has_grpc_calls = bool(grpc_versions)
        if not all(map(protos.are_installed, grpc_versions)):
            raise BadInput(f"{cassette.name} has gRPC calls, whose messages can't be written.\n{protos.cure()}")
        self.pushes = PushReplayer(speed, were_captured=len(self._calls) < len(index.calls))
        self.cards = [(call.exchange.peer, card) for call, card in index.cards()]
        urls = (each.request.url for each in cassette.all_exchanges if not each.request.is_push)
        self.origins = list(dict.fromkeys(filter(None, map(Origin.of, urls))))
        self.loopback_aliases = LoopbackAliases(cassette.all_exchanges, self.cards)
        self._redactor = self._new_redactor(setup)
        self.other_secrets = Redactor(rules_for_dummy_variables(cassette), None)
        """Learns secrets from traffic that is not A2A. The recorder may or may not have seen the same traffic."""
        self._legacy: LegacyRedaction | None = None
        if cassette.setup.redaction_version == 1:
            self._legacy = LegacyRedaction(self._new_redactor(setup), has_redactions=cassette.has_redactions)
        normalizer = RequestNormalizer(ignore, setup.masks)
        self.replayed_kinds = frozenset(cassette.setup.capture) - frozenset(live)
        captured = captured_calls(cassette, index, lambda each: self._redactor.request(each.request, each.kind))
        self._ids = IdPairs(read_ids(index.calls, captured, live) if captured else RecordedIds())
        self._captured_context = context = CapturedContext(cassette.name, self._ids, normalizer, speed, strict)
        self._captured = CapturedReplayer(captured, self.replayed_kinds, context)
        self._match_warnings = MatchWarnings(normalizer)
        replay = ReplayContext(
            index,
            Addresses(index),
            normalizer,
            speed,
            strict,
            self.pushes,
            clock,
            self._match_warnings,
            self._ids if captured else None,
        )
        recorded = self._redact_again()
        self._message_ids = MessageIds(recorded, context) if captured else None
        self._peer_replayers = {
            peer.name: PeerReplayer(peer.name, recorded[peer.name], replay) for peer in cassette.setup.peers
        }
        self._has_only_cards = all(call.a2a_request.method == op.GET_CARD for call in index.calls) and not (
            captured and self.replayed_kinds
        )
        self.served = 0
        """How many calls were answered. Card fetches count only if the cassette has nothing else."""

    @property
    def warnings(self) -> list[str]:
        """Warnings about matches that may have been wrong. They don't affect the exit code."""
        return self._match_warnings.warnings + self._captured_context.warnings

    def _new_redactor(self, setup: RunConfig) -> Redactor:
        """Returns a redactor that already knows the cassette's secrets, so that call order can't matter."""
        redactor = Redactor(RedactionRules.parse(setup.redact), None, secrets_in_environment(setup.secret_env))
        for _, card in self.cards:
            redactor.learn_card(card)
        for call in self._calls:
            redactor.request(call.exchange.request)
        return redactor

    def _redact_again(self) -> defaultdict[str, dict[RecordedCall, A2ARequest]]:
        """Returns each peer's calls with their requests redacted by the current rules, which may hide more."""
        by_peer: defaultdict[str, dict[RecordedCall, A2ARequest]] = defaultdict(dict)
        for call in self._calls:
            request, tenants = self._redactor.request(call.exchange.request), [call.a2a_request.tenant or ""]
            by_peer[call.exchange.peer][call] = _decoded(request, call.exchange.request, call.a2a_request, tenants)
        return by_peer

    def introduce_peers(self, resolver: PeerResolver) -> None:
        """Teaches `resolver` the recorded URLs, so that a proxy gives each live call to the same peer as before."""
        for call in self._calls:
            resolver.learn_call(call.exchange.peer, call.exchange.request, call.a2a_request)
            if origin := Origin.of(call.exchange.request.url):
                resolver.endpoints_at(origin).judge(call.exchange.request, call.a2a_request)
        for peer, card in self.cards:
            resolver.learn_card(peer, card)

    def answer(self, peer: str, request: Request, sent: A2ARequest | None, tenants: Container[str]) -> Response | Miss:
        """Returns the response to a live request, or a `Miss` that says why there is none.

        `sent` is the decoded request, or None if the request is not A2A.
        """
        redacted = self._redactor.request(request)
        self._redactor.secret_registry.take_learnt()
        if sent and peer not in self._peer_replayers:
            fix = f"{self._cassette.name} has: {', '.join(self._peer_replayers) or 'none'}."
            return Miss(peer, sent.method, "goes to a peer that was not recorded.", (fix,))
        if sent is None:
            return Miss(peer, f"{request.verb} {path_and_query(redacted.url)[0]}", "is no A2A call that was recorded.")
        if request.truncated:
            return Miss(peer, sent.method, "is too large to be matched, or is in an encoding that can't be read.")
        if self._message_ids and sent.method in op.SENDS:
            redacted = self._message_ids.in_recorded_terms(peer, redacted, _decoded(redacted, request, sent, tenants))
        variants = [_decoded(redacted, request, sent, tenants)]
        if not self.other_secrets.secret_registry.is_idle:
            variants.insert(0, _decoded(self.other_secrets.request(redacted), request, sent, tenants))
            self.other_secrets.secret_registry.take_learnt()
        if self._legacy and (legacy := self._legacy.request(request, redacted)) is not redacted:
            variants.append(_decoded(legacy, request, sent, tenants))
        answer = self._peer_replayers[peer].answer(redacted, variants, as_sent=sent)
        if not isinstance(answer, Miss) and (sent.method != op.GET_CARD or self._has_only_cards):
            self.served += 1
        return answer

    def recorded_kind(self, request: Request) -> CallKind | None:
        """Returns the kind of the captured calls that have this request's method and address, if there are any."""
        return self._captured.recorded_kind(request)

    def answer_captured(self, kind: CallKind, peer: str, request: Request) -> Response | Miss:
        """Returns the response to a live model, MCP or HTTP request, with frames ready for the wire, or a `Miss`."""
        variants = [self._redactor.request(request, kind)]
        self._redactor.secret_registry.take_learnt()
        if not self.other_secrets.secret_registry.is_idle:
            if (hidden := self.other_secrets.request(variants[0], kind)) != variants[0]:
                variants.append(hidden)
            self.other_secrets.secret_registry.take_learnt()
        if (hidden := without_dummy_fields(variants[-1])) != variants[-1]:
            variants.append(hidden)
        answer = self._captured.answer(kind, peer, variants, request)
        self.served += not isinstance(answer, Miss)
        return answer

    async def track_task_ids(self, peer: str, sent: A2ARequest, stream: ResponseStream) -> ResponseStream:
        """Passes on a real peer's response to a forwarded miss, and stops replaying each task that it names.

        The real task may have the same id as a recorded one, and later calls about it must reach the peer.
        """
        decoder = ResponseDecoder(sent)
        async with aclosing(stream):
            async for part in stream:
                # A body can name its task even if the connection then breaks.
                for _, event in decoder.feed(EndReason.OK if isinstance(part, EndReason) else part):
                    if event and event.task_id and peer in self._peer_replayers:
                        self._peer_replayers[peer].release(event.task_id)
                yield part

    def in_recorded_terms(self, exchange: Exchange) -> Exchange:
        """Returns the exchange with the cassette's ids in place of the live ones, so that it can be added."""
        exchange = responses.renamed_exchange(exchange, self._ids.to_recorded)
        if exchange.kind is not CallKind.A2A or exchange.peer not in self._peer_replayers:
            return exchange
        contexts = self._peer_replayers[exchange.peer].recorded_contexts

        def renamed(data: bytes) -> bytes:
            return jsontext.map_strings_in_bytes(data, lambda each: contexts.get(each, each))

        reply = exchange.reply
        reply = reply and replace(reply, frames=[replace(frame, data=renamed(frame.data)) for frame in reply.frames])
        return replace(exchange, request=replace(exchange.request, body=renamed(exchange.request.body)), reply=reply)

    def unused(self) -> list[RecordedCall]:
        """Returns the first call of each recorded delegation that the live client never made."""
        openings = filter(None, (task.opening for task in self._cassette.tasks))
        return [call for call in openings if not self._peer_replayers[call.exchange.peer].used[call]]

    def never_made(self) -> list[tuple[RecordedCall, RecordedCall | None]]:
        """Returns the unused delegations that the client, and not a peer, made in the recording.

        Each is paired with a call to another peer that may have caused it after all, or with None.
        """
        own = [call for call in self.unused() if not (call.task and call.task.is_onward)]
        return [(call, self._cassette.possible_cause_of(call)) for call in own]

    def captured_never_made(self) -> list[str]:
        """Names each captured call that the client made in the recording and not in this replay, for --strict."""
        return [f"{label_of(call.request)} to {call.exchange.peer} ({call})" for call in self._captured.never_made()]


def _decoded(redacted: Request, request: Request, decoded: A2ARequest, tenants: Container[str]) -> A2ARequest:
    """Decodes `redacted`. If redaction changed nothing, returns `decoded`, the decoded form of `request`."""
    is_unchanged = (redacted.body, redacted.url) == (request.body, request.url)
    return decoded if is_unchanged else decode_request(redacted, tenants)
