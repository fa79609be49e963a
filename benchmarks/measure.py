"""Rounds are interleaved, so that a machine which speeds up or slows down treats both sides alike."""

from dataclasses import dataclass
from statistics import median

ROUNDS = 5


@dataclass
class Comparison:
    work: str
    beside: str
    target: float | None
    pairs: list
    """Ours and theirs for each round, in thousands of `unit`."""
    unit: str = "ms"

    def __str__(self):
        ours, theirs = (median(side) * 1000 for side in zip(*self.pairs, strict=True))
        ratios = [mine / other for mine, other in self.pairs]
        spread = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        verdict = ", missed" if self.target and median(ratios) > self.target else ""
        figures = " | ".join(f"{figure:.{0 if figure > 50 else 2}f} {self.unit}" for figure in (ours, theirs))
        return f"| {self.work} | {self.beside} | {figures} | {spread} | {self.target or ''}{verdict} |"


@dataclass
class Growth:
    """In megabytes."""

    work: str
    beside: str
    target: float
    after: float
    before: float

    def __str__(self):
        more = self.after - self.before
        figures = f"{self.after:.0f} MB | {self.before:.0f} MB | {more:.0f} MB more"
        return f"| {self.work} | {self.beside} | {figures} | {self.target} MB{', missed' * (more > self.target)} |"


@dataclass
class Reading:
    """One figure, against a fixed target."""

    work: str
    target: float
    value: float
    unit: str

    def __str__(self):
        verdict = ", missed" * (self.value > self.target)
        return f"| {self.work} | | {self.value:.1f} {self.unit} | | | {self.target} {self.unit}{verdict} |"


def interleaved(ours, theirs):
    """Each is called once to warm up, then once a round."""
    return [(ours(), theirs()) for _ in range(ROUNDS + 1)][1:]
