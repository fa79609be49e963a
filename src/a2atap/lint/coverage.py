"""Reads `requirements.yaml`: the specification's requirements, and the rules that check each one."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from importlib.resources import files

from ruamel.yaml import YAML

from a2atap.util.errors import BadInput
from a2atap.util.values import Object


class Level(StrEnum):
    MUST = "MUST"
    SHOULD = "SHOULD"


class Status(StrEnum):
    CHECKED = "checked"
    PARTLY = "partly"
    UNCHECKED = "unchecked"


@dataclass(frozen=True)
class Spec:
    """The release of the specification that the rules follow."""

    version: str
    commit: str
    reviewed: str
    repository: str
    path: str

    @property
    def permalink(self) -> str:
        return f"{self.repository}/blob/{self.commit}/{self.path}"


@dataclass(frozen=True)
class Requirement:
    section: str
    level: Level
    text: str
    rules: tuple[str, ...]
    reason: str | None
    """Why no rule checks the requirement, or which part of it the rules leave out."""
    keywords: int
    """How many of the section's keywords of this level the requirement stands for."""
    proto: tuple[str, ...]
    """The messages in a2a.proto whose comments state the requirement, once for each keyword."""

    @property
    def status(self) -> Status:
        if not self.rules:
            return Status.UNCHECKED
        return Status.PARTLY if self.reason else Status.CHECKED


@dataclass(frozen=True)
class Section:
    title: str
    mentions: dict[str, int]
    """How many keywords of each level state no requirement, as where the section defines them."""


@dataclass(frozen=True)
class Ground:
    """What a rule rests on, where no MUST or SHOULD of the section that it cites says so."""

    text: str
    source: str | None
    """The normative source, which a rule needs in order to be an error."""


@dataclass(frozen=True)
class Coverage:
    spec: Spec
    sections: dict[str, Section]
    requirements: list[Requirement]
    grounds: dict[str, Ground]

    def checked_by(self, rule: str) -> list[Requirement]:
        return [each for each in self.requirements if rule in each.rules]

    def under(self, section: str) -> list[Requirement]:
        """Returns the requirements of a section and its subsections. Raises BadInput if there are none."""
        prefix = section.removeprefix("§").rstrip(".") + "."
        if found := [each for each in self.requirements if f"{each.section}.".startswith(prefix)]:
            return found
        raise BadInput(f"there is no requirement in a section {section}. Give a number such as 3.1, or none for all.")


@cache
def load_coverage() -> Coverage:
    data = YAML(typ="safe").load(files("a2atap.lint").joinpath("requirements.yaml").read_text(encoding="utf-8"))
    sections = data["sections"].items()
    return Coverage(
        Spec(**data["spec"]),
        {number: Section(each["title"], each.get("mentions", {})) for number, each in sections},
        [_requirement(number, entry) for number, each in sections for entry in each.get("requirements", ())],
        {rule: Ground(each["text"], each.get("source")) for each in data["grounds"] for rule in each["rules"]},
    )


def _requirement(section: str, entry: Object) -> Requirement:
    [level] = entry.keys() - {"rules", "reason", "keywords", "proto"}
    rules, proto = tuple(entry.get("rules", ())), tuple(entry.get("proto", ()))
    keywords = entry.get("keywords", 0 if proto else 1)
    return Requirement(section, Level(level), entry[level], rules, entry.get("reason"), keywords, proto)
