"""Finds the recorded call for a live model, MCP or HTTP request."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from a2atap.model.fingerprints import BLANK_MARK
from a2atap.model.traffic import Headers, by_name
from a2atap.replay.captured.calls import CassetteCall
from a2atap.replay.captured.content import RequestContent
from a2atap.replay.captured.id_pairs import IdPairs
from a2atap.replay.captured.index import IndexMatch, TemplateIndex
from a2atap.replay.captured.misses import MissExplainer
from a2atap.replay.matching.masks import MaskTimeout
from a2atap.replay.matching.misses import Miss
from a2atap.replay.matching.normalize import RequestNormalizer
from a2atap.util.text import pluralize


@dataclass(frozen=True)
class CapturedContext:
    """The options and services that all captured kinds of a replay share."""

    cassette_name: str
    ids: IdPairs
    normalizer: RequestNormalizer
    speed: float
    strict: bool
    partly_compared: dict[str, None] = field(default_factory=dict)
    """The calls that were matched although a value in them is redacted, in order."""

    @property
    def warnings(self) -> list[str]:
        if not self.partly_compared:
            return []
        first, *others = self.partly_compared
        calls = f"{first} and {pluralize(len(others), 'other call')}" if others else first
        return [f"the match of {calls} hangs on a redacted value, which may differ from the recorded one."]


class RequestMatcher:
    """Matches the requests of one kind. Equal requests get their recorded calls in the order that they were added."""

    def __init__(self, context: CapturedContext) -> None:
        self._context = context
        self._contents: dict[CassetteCall, RequestContent] = {}
        self._exact = TemplateIndex[CassetteCall](context.ids)
        has_rules = context.normalizer.has_ignore_rules or context.normalizer.masks
        self._relaxed = TemplateIndex[CassetteCall](context.ids) if has_rules else None
        """The same calls, without what --mask and --ignore leave out."""
        self._explainer = MissExplainer(self._contents, context.ids, context.normalizer)

    def add(self, call: CassetteCall, content: RequestContent) -> None:
        self._contents[call] = content
        self._exact.add(call, content.text)
        if self._relaxed:
            self._relaxed.add(call, self._relaxed_text(content))

    def match(
        self,
        peer: str,
        label: str,
        variants: Sequence[RequestContent],
        headers: Headers = (),
        *,
        may_repeat: bool = False,
    ) -> CassetteCall | Miss:
        """Returns the call for the first of a request's `variants` that has one, counts its use and pairs its ids.

        `label` names the request in a miss. With `may_repeat`, even --strict lets a call be used again.
        """
        try:
            return self._match(peer, label, variants, headers, may_repeat=may_repeat or not self._context.strict)
        except MaskTimeout as error:
            return Miss(peer, label, "could not be matched.", (str(error),))

    def _match(
        self, peer: str, label: str, variants: Sequence[RequestContent], headers: Headers, *, may_repeat: bool
    ) -> CassetteCall | Miss:
        context, repeated = self._context, None
        for content in variants:
            for index in filter(None, (self._exact, self._relaxed)):
                is_exact = index is self._exact
                if found := index.find(content.text if is_exact else self._relaxed_text(content)):
                    if may_repeat or not found.call.uses or found.call.is_housekeeping:
                        return self._use(found, None if is_exact else content, headers)
                    repeated = found.call
        if repeated:
            return Miss(peer, label, f"repeats {repeated} more often than was recorded, and --strict is on.")
        details = self._explainer.explain(variants[-1])
        return Miss(peer, label, f"matches nothing in {context.cassette_name}.", details)

    def _use(self, found: IndexMatch[CassetteCall], inexact: RequestContent | None, headers: Headers) -> CassetteCall:
        call, ids = found.call, self._context.ids
        call.uses += 1
        ids.add(found.pairs, made_by=found.key)
        if BLANK_MARK in (self._relaxed_text(inexact) if inexact else self._contents[call].text):
            self._context.partly_compared[str(call)] = None
        if inexact:
            ids.pair_if_free(self._contents[call].text, inexact.text)
        live = by_name(headers)
        for name, value in by_name(call.request.headers).items():
            ids.pair_if_free(value, live.get(name, ""))
        return call

    def _relaxed_text(self, content: RequestContent) -> str:
        return content.relaxed(self._context.normalizer).text
