"""Finds the pieces of text in a model's streamed events, so that redaction sees a secret that is split over them."""

from a2atap.model.traffic import Request
from a2atap.protocol.models.provider import TextDelta
from a2atap.protocol.models.registry import PROVIDERS
from a2atap.util.values import Json


def text_deltas(request: Request, document: Json) -> list[TextDelta]:
    """The pieces of running texts in one event. Pieces with the same name continue each other.

    Every provider is asked, whatever `request` calls, since a gateway may answer in another provider's format.
    """
    return [delta for provider in PROVIDERS for delta in provider.deltas(document)]
