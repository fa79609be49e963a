"""Reads and edits the texts that a model streams in pieces, since one id may be split over several events."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from a2atap.http import sse
from a2atap.http.framing import payload_of
from a2atap.model.traffic import Frame, FrameKind, Request
from a2atap.protocol.models.deltas import text_deltas
from a2atap.replay.captured.invented_ids import ID
from a2atap.util import jsontext
from a2atap.util.values import Json


class StreamedTexts:
    def __init__(self, request: Request, frames: Sequence[Frame]) -> None:
        self._frames = frames
        self._documents = dict(_documents(frames))
        self._places: defaultdict[Hashable, list[tuple[int, Json, Json]]] = defaultdict(list)
        """For each text, where its pieces are: the frame's index, and a container and key in its document."""
        for index, document in self._documents.items():
            for name, container, key in text_deltas(request, document):
                self._places[name].append((index, container, key))

    def texts(self) -> list[str]:
        return ["".join(container[key] for _, container, key in places) for places in self._places.values()]

    def renamed(self, rename: Callable[[str], str]) -> list[Frame]:
        """Returns the frames with `rename` applied to each id in the texts. Every event keeps its place."""
        changed = set()
        for places in self._places.values():
            pieces = _renamed_pieces([container[key] for _, container, key in places], rename)
            for (index, container, key), piece in zip(places, pieces, strict=True):
                if container[key] != piece:
                    container[key] = piece
                    changed.add(index)
        return [
            _with_document(frame, self._documents[index]) if index in changed else frame
            for index, frame in enumerate(self._frames)
        ]


def _documents(frames: Sequence[Frame]) -> Iterator[tuple[int, Json]]:
    for index, frame in enumerate(frames):
        if frame.form in (FrameKind.SSE, FrameKind.MESSAGE):
            try:
                yield index, jsontext.parse(payload_of(frame) or b"")
            except ValueError:
                continue


def _renamed_pieces(pieces: Sequence[str], rename: Callable[[str], str]) -> list[str]:
    """Puts the whole of a new id into the piece in which the old one began."""
    text = "".join(pieces)
    characters = list(text)
    for found in ID.finditer(text):
        if (new := rename(found[0])) != found[0]:
            characters[found.start() : found.end()] = [new, *[""] * (len(found[0]) - 1)]
    return ["".join(characters[start:end]) for start, end in pairwise(accumulate(map(len, pieces), initial=0))]


def _with_document(frame: Frame, document: Json) -> Frame:
    data = jsontext.splice((payload_of(frame) or b"").decode(errors="replace"), document).encode()
    return replace(frame, data=sse.with_data(frame.data, data) if frame.form is FrameKind.SSE else data)
