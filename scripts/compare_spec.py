"""Compares a checkout of the A2A specification with src/a2atap/lint/requirements.yaml.

    python scripts/compare_spec.py CHECKOUT

It counts the keywords of each level in each section, and in the comments of each message of a2a.proto. It prints the
places whose count differs from the list's, which are those to reread, and then exits 1. It can't see a requirement that
was reworded, so read the specification's diff as well.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from a2atap.lint.coverage import Coverage, load_coverage

type Counts = Counter[tuple[str, str]]

LEVELS = {"MUST": "MUST", "SHALL": "MUST", "REQUIRED": "MUST", "SHOULD": "SHOULD", "RECOMMENDED": "SHOULD"}
KEYWORD = re.compile(rf"\b({'|'.join(LEVELS)})\b")
# The proto's comments also state requirements in lower case. There, "required" is only an adjective.
PROTO_KEYWORD = re.compile(r"\b(must|shall|should|recommended)\b", re.IGNORECASE)
HEADING = re.compile(r"#+ (?:Appendix )?([0-9A-Z](?:[0-9]*(?:\.[0-9]+)*))\.? ")


def in_text(text: str) -> Iterator[tuple[str, str]]:
    section, is_code = "0", False
    for line in text.splitlines():
        is_code ^= line.lstrip().startswith("```")
        if not is_code and (heading := HEADING.match(line)):
            section = heading[1]
        yield from ((f"§{section}", LEVELS[word]) for word in KEYWORD.findall(line))


def in_proto(text: str) -> Iterator[tuple[str, str]]:
    for block in re.split(r"(?m)^}$", text):
        if name := re.search(r"(?m)^(?:message|enum|service) (\w+)", block):
            comments = " ".join(re.findall("//(.*)", block))
            yield from ((name[1], LEVELS[word.upper()]) for word in PROTO_KEYWORD.findall(comments))


def in_list(coverage: Coverage) -> Counts:
    counts: Counts = Counter()
    for number, section in coverage.sections.items():
        counts.update({(f"§{number}", level): count for level, count in section.mentions.items()})
    for each in coverage.requirements:
        counts[f"§{each.section}", each.level] += each.keywords
        counts.update((message, each.level) for message in each.proto)
    return counts


def main(checkout: Path) -> int:
    coverage = load_coverage()
    try:
        found = Counter(in_text((checkout / coverage.spec.path).read_text(encoding="utf-8")))
        found.update(in_proto((checkout / "specification/a2a.proto").read_text(encoding="utf-8")))
    except OSError as error:
        print(f"{checkout} is not a checkout of the specification: {error}", file=sys.stderr)
        return 2
    listed = in_list(coverage)
    differing = [key for key in found | listed if found[key] != listed[key]]
    for place, level in differing:
        print(f"{place}: the specification has {found[place, level]} {level}, and the list {listed[place, level]}")
    if not differing:
        print(f"The list accounts for all {found.total()} keywords.")
    return 1 if differing else 0


if __name__ == "__main__":
    if len(sys.argv) != 2:
        print(__doc__, file=sys.stderr)
        sys.exit(2)
    sys.exit(main(Path(sys.argv[1])))
