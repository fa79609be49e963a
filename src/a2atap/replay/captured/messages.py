"""Pairs the invented ids in the text, data and metadata of A2A messages, which the replay of A2A compares exactly."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from a2atap.model.traffic import Request
from a2atap.protocol import operations as op
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.replay.captured.index import TemplateIndex
from a2atap.replay.captured.invented_ids import ID
from a2atap.replay.captured.matcher import CapturedContext
from a2atap.replay.captured.responses import renamed
from a2atap.replay.matching.masks import MaskTimeout
from a2atap.replay.matching.normalize import canonical, without_delivery
from a2atap.replay.tasks.recorded_tasks import RecordedCall
from a2atap.util.values import string_at


@dataclass
class _Message:
    uses: int = 0


class MessageIds:
    def __init__(self, calls: Mapping[str, Mapping[RecordedCall, A2ARequest]], context: CapturedContext) -> None:
        """`calls` has each peer's recorded calls with their redacted requests."""
        self._ids, self._normalizer = context.ids, context.normalizer
        self._index = TemplateIndex[_Message](context.ids)
        for peer, requests in calls.items():
            for request in (each for each in requests.values() if each.method in op.SENDS):
                content, conversation = self._texts(peer, request)
                if self._ids.recorded_template(content).ids:
                    self._index.add(_Message(), content + conversation)

    def in_recorded_terms(self, peer: str, request: Request, decoded: A2ARequest) -> Request:
        """Returns a redacted message with recorded ids, apart from its own, which the replay of A2A pairs itself."""
        with suppress(MaskTimeout):  # the replay of A2A reports it
            if found := self._index.find("".join(self._texts(peer, decoded))):
                found.call.uses += 1
                self._ids.add(found.pairs, made_by=found.key)
        own = [string_at(decoded.params, "message", key) or "" for key in ("messageId", "contextId", "taskId")]
        keep = set(ID.findall(" ".join(own)))
        return replace(request, body=renamed(request.body, lambda text: self._ids.to_recorded(text, keep)))

    def _texts(self, peer: str, request: A2ARequest) -> tuple[str, str]:
        content, context = self._normalizer.of(request)
        content = self._normalizer.masked(without_delivery(content))
        return canonical([peer, content]), canonical(ID.findall(context or ""))
