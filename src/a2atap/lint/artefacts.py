"""Finds the wire artefacts of extensions in a run, and checks them against the schemas in their manifests.

An artefact shows in A2A metadata, under its extension's URI or its own name, or as the body of a plain HTTP call to the
endpoint that a card's params give. The manifest format defines only the second.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from a2atap.lint.context import LintContext
from a2atap.lint.fetched_card import FetchedCard
from a2atap.lint.manifest_files import ManifestFiles
from a2atap.lint.manifests import ManifestSchema, UnusableManifest, Violation
from a2atap.lint.registry import CLIENT, PEER, Problems
from a2atap.lint.rules.card.artefacts import BROKEN, UNCHECKED, UNSEEN
from a2atap.model.findings import Finding
from a2atap.model.traffic import EndReason, Exchange, FrameKind
from a2atap.protocol.cards.fields import extension_payload
from a2atap.protocol.decode.requests import path_and_query
from a2atap.protocol.schema.validation import shown
from a2atap.util import jsontext
from a2atap.util.text import one_line
from a2atap.util.urls import Origin
from a2atap.util.values import Json, Object, get_in, list_at, object_at, string_at

_NESTED = ("task", "message", "statusUpdate", "artifactUpdate", "status", "artifact")
_LISTED = ("tasks", "history", "artifacts", "parts")
_PLACEHOLDER = re.compile(r"\{[^{}/]*\}")


@dataclass(eq=False)
class Artefact:
    uri: str
    name: str
    schema: ManifestSchema
    method: str
    endpoint_field: str | None
    peer: str
    """The first peer whose traffic had to do with the extension."""
    is_seen: bool = False
    has_endpoint: bool = False

    def __str__(self) -> str:
        return f"{shown(self.name)} of {shown(self.uri, 120)}"

    def is_named(self, key: str) -> bool:
        return _folded(key) == _folded(self.name)


class _Endpoint(NamedTuple):
    method: str
    origin: Origin
    segments: tuple[str, ...]

    def takes(self, exchange: Exchange) -> bool:
        called = _endpoint_at(exchange.request.verb, exchange.request.url)
        if called is None or called[:2] != self[:2] or len(called.segments) != len(self.segments):
            return False
        return all(map(_fits, self.segments, called.segments))


class ArtefactChecker:
    """The checks of one run. The `Linter` shows it the cards and the A2A calls, and then the plain HTTP calls."""

    def __init__(self, files: ManifestFiles) -> None:
        self._files = files
        self._manifests: dict[str, Object | str] = {}
        self._artefacts: dict[str, list[Artefact]] = {}
        self._endpoints: dict[_Endpoint, list[Artefact]] = {}
        self._first_peer = ""

    def manifests_of(self, card: FetchedCard, peer: str) -> dict[str, Object | str]:
        """Returns the manifests of a card's extensions, and notes the endpoints that the card gives."""
        for uri, entry in card.extensions.items():
            _, payload = extension_payload(entry)
            for artefact in self._declared_by(uri, peer):
                url = string_at(payload, *(artefact.endpoint_field or "").split(".")) or ""
                base = Origin.of(card.url or "") if url.startswith("/") else ""
                if endpoint := _endpoint_at(artefact.method, f"{base}{url}"):
                    artefact.has_endpoint = True
                    if artefact not in (sharing := self._endpoints.setdefault(endpoint, [])):
                        sharing.append(artefact)
        return {uri: self._manifests[uri.rstrip("/")] for uri in card.extensions}

    def in_a2a(self, ctx: LintContext, body: Json, *, is_reply: bool) -> Problems:
        """Checks the metadata anywhere in a request's params, or in an event."""
        peer = ctx.exchange.peer
        self._first_peer = self._first_peer or peer
        active = f"{ctx.header('a2a-extensions')},{ctx.header('x-a2a-extensions')}".replace(",", " ").split()
        active += ctx.card.extensions if ctx.card else self._files.named
        for path, metadata, uris in _metadata_in(body, "result" if is_reply else "params", active, is_reply=is_reply):
            for key, value in metadata.items():
                where = f"{path}.metadata[{shown(key, 160)}]"
                for candidates, member, place in self._under_key(key, value, where, uris, peer):
                    yield from _judge(candidates, member, f"In {ctx.method}", place)

    def in_http(self, calls: Iterable[tuple[str, Exchange]]) -> Iterator[Finding]:
        """Checks plain HTTP calls, each with its id. The artefact is a GET's reply, and any other method's request."""
        for name, exchange in calls if self._endpoints else ():
            candidates = [
                each for endpoint, some in self._endpoints.items() if endpoint.takes(exchange) for each in some
            ]
            if not candidates:
                continue
            is_reply = exchange.request.verb.upper() == "GET"
            problems = _in_body([*dict.fromkeys(candidates)], exchange, f"In the HTTP call {name}", is_reply=is_reply)
            for problem in problems:
                yield problem.finding(exchange.peer, "1.0", PEER if is_reply else CLIENT, at=exchange.at)

    def unseen(self) -> Iterator[Finding]:
        for uri in self._files.named:
            self._declared_by(uri, self._first_peer)
        declared = [artefact for some in self._artefacts.values() for artefact in some]
        if not declared:
            message = "No wire artefact was checked, since no manifest that applies to this run declares one"
            yield UNSEEN(message, cure="Check the manifests' URIs, if they should.").finding(self._first_peer, "1.0")
        for each in declared:
            if not each.is_seen:
                message = f"The wire artefact {each} was never seen, so it was not checked"
                if each.endpoint_field and not each.has_endpoint:
                    message += f". No card in the run has a URL at {shown(each.endpoint_field)} in its params"
                yield UNSEEN(message, f"{each.uri} {each.name}").finding(each.peer, "1.0")

    def _declared_by(self, uri: str, peer: str) -> list[Artefact]:
        if (uri := uri.rstrip("/")) not in self._manifests:
            manifest = self._manifests[uri] = self._files.find(uri)
            self._artefacts[uri] = [
                Artefact(
                    uri,
                    string_at(entry, "name") or f"number {number}",
                    ManifestSchema(object_at(manifest), get_in(entry, "schema")),
                    string_at(entry, "method") or "POST",
                    string_at(entry, "endpoint_field"),
                    peer,
                )
                for number, entry in enumerate(list_at(manifest, "wire_artefacts"), start=1)
            ]
        return self._artefacts[uri]

    def _under_key(
        self, key: str, value: Json, where: str, uris: Sequence[str], peer: str
    ) -> Iterator[tuple[list[Artefact], Json, str]]:
        """Yields each object under a key of metadata, after the artefacts that it may be, and before its path."""
        # Extensions often leave the scheme out of their keys.
        spelled = {uri.rpartition("://")[2].rstrip("/"): uri for uri in uris}

        def declared_by(stem: str) -> list[Artefact]:
            uri = spelled.get(stem.rstrip("/"), stem if ":" in stem else None)
            return self._declared_by(uri, peer) if uri else []

        if declared := declared_by(key):
            fields = {name for each in declared for name in object_at(each.schema.source, "properties")}
            members = [name for name in object_at(value) if name not in fields]
            named = {name: some for name in members if (some := [each for each in declared if each.is_named(name)])}
            yield from ((some, value[name], f"{where}.{one_line(name)}") for name, some in named.items())
            if not named:
                yield declared, value, where
            return
        if cut := max(map(key.rfind, "/#:")) + 1:
            declared = declared_by(key[: cut - 1])
        else:
            declared = [each for uri in dict.fromkeys(uris) for each in self._declared_by(uri, peer)]
        if found := [each for each in declared if each.is_named(key[cut:])]:
            yield found, value, where


def _metadata_in(
    holder: Json, path: str, uris: Sequence[str], *, is_reply: bool
) -> Iterator[tuple[str, Object, Sequence[str]]]:
    """Yields each `metadata` of A2A's own objects, after its holder's path, and before the extensions in use there."""
    if not isinstance(holder, dict) or (is_reply and holder.get("role") == "ROLE_USER"):
        return  # a peer that repeats the client's message is not its sender
    uris = [*uris, *(uri for uri in list_at(holder, "extensions") if isinstance(uri, str))]
    if metadata := object_at(holder, "metadata"):
        yield path, metadata, uris
    for key in _NESTED:
        yield from _metadata_in(holder.get(key), f"{path}.{key}", uris, is_reply=is_reply)
    for key in _LISTED:
        for index, item in enumerate(list_at(holder, key)):
            yield from _metadata_in(item, f"{path}.{key}[{index}]", uris, is_reply=is_reply)


def _in_body(candidates: list[Artefact], exchange: Exchange, call: str, *, is_reply: bool) -> Problems:
    body, is_whole = exchange.request.body, not exchange.request.truncated
    if is_reply:
        reply = exchange.original or (None if exchange.rewritten else exchange.reply)
        if reply is None or reply.status != 200:
            return
        body = b"".join(frame.data for frame in reply.frames)
        is_whole = exchange.ended is EndReason.OK and all(frame.form is FrameKind.BODY for frame in reply.frames)
    root, topic = "reply" if is_reply else "request", f"{candidates[0].uri} {candidates[0].name}"
    try:
        value = jsontext.parse(body)
    except ValueError as error:
        candidates[0].is_seen = True
        if is_whole and not isinstance(error, jsontext.NestingError):
            yield BROKEN(f"{call}, the {root} is not JSON, so it is no {candidates[0]}", topic)
        else:
            yield UNCHECKED(f"{call}, {candidates[0]} was not checked: its body can't be read in full", topic)
        return
    yield from _judge(candidates, value, call, root)


def _judge(candidates: list[Artefact], value: Json, call: str, path: str) -> Problems:
    """Passes a value that is one of the candidates. Otherwise it reports on the one that the value is nearest to."""
    if isinstance(value, list) and all(get_in(each.schema.source, "type") == "object" for each in candidates):
        for index, item in enumerate(value):
            yield from _judge(candidates, item, call, f"{path}[{index}]")
        return
    outcomes: dict[Artefact, list[Violation]] = {}
    unusable: dict[Artefact, str] = {}
    for each in candidates:
        try:
            outcomes[each] = each.schema.violations(value, path)
        except UnusableManifest as error:
            unusable[each] = f"its manifest {error}"
    if fitting := [each for each, violations in outcomes.items() if not violations]:
        for each in fitting:
            each.is_seen = True
        return
    redacted = {
        each: f"{violations[0].place} is redacted"
        for each, violations in outcomes.items()
        if not any(violation.is_certain for violation in violations)
    }
    if doubtful := unusable | redacted:
        for each, why in doubtful.items():
            each.is_seen = True
            yield UNCHECKED(f"{call}, {each} was not checked: {why}", f"{each.uri} {each.name}")
        return
    nearest = min(outcomes, key=lambda each: (-_fields_shared(each, value), len(outcomes[each])))
    nearest.is_seen = True
    for violation in outcomes[nearest]:
        if violation.is_certain:
            field = ".".join(step for step in violation.path if isinstance(step, str))
            topic = one_line(f"{nearest.uri} {nearest.name} {field}", 300)
            yield BROKEN(f"{call}, {nearest} breaks its schema at {violation}", topic, cause=violation.cause)


def _fields_shared(artefact: Artefact, value: Json) -> int:
    return len(object_at(artefact.schema.source, "properties").keys() & object_at(value).keys())


def _folded(name: str) -> str:
    return re.sub(r"[-_ ]", "", name).casefold()


def _endpoint_at(method: str, url: str) -> _Endpoint | None:
    if (origin := Origin.of(url)) is None:
        return None
    return _Endpoint(method.upper(), origin, tuple(path_and_query(url)[0].strip("/").split("/")))


def _fits(template: str, segment: str) -> bool:
    """Whether a path's segment is the one in an endpoint's URL, in which a placeholder such as {id} is any text."""
    first, *others = _PLACEHOLDER.split(template)
    return bool(segment) and segment.startswith(first) and segment.endswith(others[-1]) if others else segment == first
