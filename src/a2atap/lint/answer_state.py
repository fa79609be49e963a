"""What lint remembers of an answer while it arrives: the start, size and checksum of each text, and never all of it."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple
from zlib import crc32

from a2atap.analysis.fragments import are_one_text

MAX_ARTIFACTS = 32
"""How many of a task's artifacts are followed."""
_HEAD_LENGTH = 200
_SAMPLED_TEXTS = 32


def without_spaces(text: str) -> str:
    return "".join(text.split())


@dataclass(slots=True)
class TextDigest:
    """A text that grows piece by piece. Its size and checksum ignore whitespace, which peers trim as they like."""

    head: str = ""
    size: int = 0
    checksum: int = 0
    pieces: int = 0

    @classmethod
    def of(cls, text: str) -> "TextDigest":
        digest = cls()
        digest.add(text)
        return digest

    def add(self, text: str) -> None:
        if len(self.head) < _HEAD_LENGTH:
            self.head += text[: _HEAD_LENGTH - len(self.head)]
        if visible := without_spaces(text):
            self.size += len(visible)
            self.checksum = crc32(visible.encode("utf-8", "surrogatepass"), self.checksum)
            self.pieces += 1

    def equals(self, other: "TextDigest") -> bool:
        return self.size == other.size > 0 and self.checksum == other.checksum

    def opens(self, text: str) -> bool:
        """Whether `text` begins with all of this text."""
        return len(text) >= self.size and self.equals(TextDigest.of(without_spaces(text)[: self.size]))

    def is_within(self, text: str) -> bool:
        """Whether `text` holds this text, as far as its head and its size can tell."""
        visible = without_spaces(text)
        return len(visible) >= self.size and without_spaces(self.head) in visible


@dataclass(slots=True)
class Fragments:
    """Texts that were sent one after another as separate things, and that may be the pieces of a single text."""

    joined: TextDigest = field(default_factory=TextDigest)
    first: list[str] = field(default_factory=list)
    """The first few texts, to quote."""
    count: int = 0
    _latest: deque[str] = field(default_factory=lambda: deque(maxlen=_SAMPLED_TEXTS))

    def add(self, text: str) -> None:
        # Only the two ends of a text show how it joins its neighbours.
        self._latest.append(text if len(text) <= _HEAD_LENGTH else text[:_HEAD_LENGTH] + text[-1])
        self.count += 1
        self.joined.add(text)
        if len(self.first) < 4:
            self.first.append(text[:40])

    @property
    def are_one_text(self) -> bool:
        return are_one_text([*self._latest])


@dataclass(slots=True)
class ArtifactDigest:
    """One artifact, as a client that obeys `append` would have it."""

    text: TextDigest = field(default_factory=TextDigest)
    has_content: bool = False
    written_at: float = 0
    erased: TextDigest | None = None
    """The text that chunks without `append` replaced, unless a later chunk brought it back."""
    cumulative: TextDigest | None = None
    """The latest chunk, for as long as each appended chunk has begun with the one before it."""
    is_doubled: bool = False


@dataclass(slots=True)
class Output:
    """What one stream, or the pushes to one webhook, have delivered in one turn."""

    artifacts: dict[str, ArtifactDigest] = field(default_factory=dict)
    statuses: Fragments = field(default_factory=Fragments)
    """The texts of the status messages while the task was running."""
    openings: Fragments = field(default_factory=Fragments)
    """The first texts of the latest artifacts that have the same name, and only one chunk each."""
    name: str | None = None


class Question(NamedTuple):
    """The last question in a conversation."""

    text: TextDigest
    task_id: str
    prompted_by: TextDigest
    """The message after which it was first asked."""
    artifacts: int
    times: int


class Caller(NamedTuple):
    """What a peer may use to decide which tasks a call can see."""

    credentials: frozenset[str]
    tenant: str | None
    agent: str | None


@dataclass(slots=True)
class AnswerLintState:
    """A task's answer and its turns, across all calls."""

    delivered: dict[str, ArtifactDigest] = field(default_factory=dict)
    """The artifacts of the current turn, by id."""
    pushed: dict[str, Output] = field(default_factory=dict)
    """Keyed by the webhook's URL."""
    has_content: bool = False
    """True if any artifact has had something in it."""
    progress: str | None = None
    """The start of the last status message, other than a request for input or authorization."""
    is_judged: bool = False
    """True once the completed task has been checked for an answer."""
    prompt: TextDigest = field(default_factory=TextDigest)
    """The client's latest message."""
    prompt_id: str | None = None
    is_turn_open: bool = True
    """True from a client's message until the task asks for input."""
    question_id: str | None = None
