"""Checks a pasted card, extension manifest or ACS manifest. It reads no file, starts no program and fetches nothing."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from a2atap.client.card_review import MAX_FETCHES, masked_review
from a2atap.client.output_masker import OutputMasker
from a2atap.export.reports import Report, as_html
from a2atap.lint import manifests
from a2atap.lint.fetched_card import FetchedCard
from a2atap.lint.manifest_files import manifest_checks
from a2atap.lint.rules.card import extensions, identity
from a2atap.model.checks import Check, Status
from a2atap.model.findings import FindingGroup, Severity
from a2atap.model.fingerprints import BLANK_MARK
from a2atap.model.secret_values import KEY_OR_ITS_START
from a2atap.policy.manifest import manifest_in
from a2atap.util.errors import BadInput
from a2atap.util.urls import Origin
from a2atap.util.userfiles.field_lines import FieldLines
from a2atap.util.userfiles.jsonfile import JsonFile, read_card
from a2atap.util.userfiles.yamlfile import YamlFile
from a2atap.util.values import FieldPath, Json, Object, object_at
from a2atap.viewmodel.cards import CardView, describe_card
from a2atap.viewmodel.checks import LineFinding, describe_at_line, tally_findings
from a2atap.viewmodel.labels import Label

type Kind = Literal["card", "extension", "acs"]

_NAMES: dict[Kind, str] = {"card": "agent card", "extension": "extension manifest", "acs": "ACS manifest"}
_TELLING_KEYS: dict[Kind, str] = {
    "card": "supportedInterfaces|capabilities|skills|defaultInputModes|defaultOutputModes|protocolVersion",
    "extension": "manifest_version|agent_card_payload_schema|wire_artefacts|extension|invariants",
    "acs": "agent_control_specification_version|intervention_points|policies|policy_target",
}
# The rules which say that something was not checked. Their own cures name flags that the page doesn't have.
_UNCHECKED_CURES = {
    extensions.NO_MANIFEST.id: "Fetch it on the Check page, or run `a2atap card FILE --manifest-dir DIR`.",
    identity.UNCHECKED.id: "No key is ever fetched for a pasted card. Run `a2atap card FILE --jwks KEYS`.",
}
_OUTSIDE_KEYS = ("extends", "bundle", "bundle_url", "data", "data_paths")
_WORST_FIRST = (Status.FAILED, Status.WARNED, Status.SKIPPED, Status.PASSED)
_MOST_SHOWN = 500


@dataclass(frozen=True)
class CheckedDocument:
    kind: Kind
    findings: list[LineFinding]
    left_out: int
    tally: list[Label]
    report: str
    """The HTML file to save."""
    card: CardView | None
    fetchable: dict[str, str]
    """The URL of each manifest that the user may ask for, by its extension's URI."""


@dataclass
class _Outcome:
    checks: list[Check]
    card: CardView | None = None
    fetchable: dict[str, str] = field(default_factory=dict)


def check_document(
    text: str, kind: Kind | None, fetched: Mapping[str, Object | str], mask: OutputMasker
) -> CheckedDocument:
    """`fetched` has the extensions' manifests that the user has asked for, or why each could not be had."""
    kind = kind or kind_of(text)
    name = Path(_NAMES[kind])
    try:
        if kind == "card":
            outcome = _check_card(name, text, fetched, mask)
        else:
            outcome = _Outcome([*(_check_acs if kind == "acs" else _check_extension)(name, text)])
    except BadInput as error:
        outcome = _Outcome([_refusal(name, error)])
    checks = [
        replace(each, message=KEY_OR_ITS_START.sub(BLANK_MARK, mask(each.message)), file=str(name))
        for each in outcome.checks
    ]
    checks.sort(key=lambda each: (_WORST_FIRST.index(each.status), each.line or 1))
    return CheckedDocument(
        kind,
        [describe_at_line(each) for each in checks[:_MOST_SHOWN]],
        len(checks[_MOST_SHOWN:]),
        tally_findings(checks),
        as_html(Report("web", str(name), checks or [Check(str(name), Status.PASSED, "There are no findings.")])),
        outcome.card,
        outcome.fetchable,
    )


def kind_of(text: str) -> Kind:
    """Tells a document's kind by its keys. It goes by the text, which can't be parsed while it is half typed."""
    found = {kind: set(re.findall(rf"""\b({keys})["']?\s*:""", text)) for kind, keys in _TELLING_KEYS.items()}
    return max(found, key=lambda kind: len(found[kind]))


def _check_card(name: Path, text: str, fetched: Mapping[str, Object | str], mask: OutputMasker) -> _Outcome:
    card = FetchedCard(read_card(name, text))
    known = {uri: fetched.get(uri, "its manifest has not been fetched") for uri in card.extensions}
    mask.learn_card(card, None)
    review = masked_review(replace(card, manifests=known), str(name), mask, text)
    findings = (replace(each, cure=_UNCHECKED_CURES.get(each.rule, each.cure)) for each in review.findings)
    checks = [review.as_check(FindingGroup(each), Severity.ERROR) for each in findings]
    # A URL that the page could not show exactly as it is, or that has a secret, is not offered.
    uris = [uri for uri in known if re.fullmatch(r"[!-~]{1,500}", uri) and Origin.of(uri) and mask(uri) == uri]
    return _Outcome(
        [replace(each, status=Status.SKIPPED) if each.rule in _UNCHECKED_CURES else each for each in checks],
        describe_card(review.card, review.verdicts) if review.card else None,
        {uri: manifests.url_of(uri) for uri in uris[:MAX_FETCHES]},
    )


def _check_extension(name: Path, text: str) -> Iterator[Check]:
    return manifest_checks(JsonFile(name, "manifest", text))


class _WithoutFiles(YamlFile):
    """Takes every file that it names on trust. What is read from it must therefore never be evaluated."""

    def find(self, name: str) -> Path:
        return Path(name)


def _check_acs(name: Path, text: str) -> Iterator[Check]:
    file = _WithoutFiles(name, text)
    lines = FieldLines.of_yaml(file.root)
    for path in _outside_fields(file.root):
        message = f"`{path[-1]}` names a file or a URL, which is never read for a pasted manifest."
        advice = "Save the manifest, and run `a2atap acs validate FILE`."
        yield Check(str(name), Status.SKIPPED, f"{message}\n{advice}", line=lines.line_of(path))
    try:
        manifest = manifest_in(file)
        for warning, path in manifest.warnings.items():
            yield Check(str(name), Status.WARNED, warning, line=lines.line_of(path))
        with file.at(file.root, "intervention_points"):
            manifest.require_a_seen_point()
    except BadInput as error:
        yield _refusal(name, error)


def _outside_fields(root: Json) -> list[FieldPath]:
    holders: dict[FieldPath, Json] = {(): root}
    holders |= {("policies", str(name)): policy for name, policy in object_at(root, "policies").items()}
    return [(*path, key) for path, holder in holders.items() for key in _OUTSIDE_KEYS if object_at(holder).get(key)]


def _refusal(name: Path, error: BadInput) -> Check:
    """Turns a reader's error, which may begin with NAME:LINE:COLUMN, into a finding at that line."""
    place = re.match(rf"{name}(?::(\d+):\d+)?: ", str(error))
    line = int(place[1] or 1) if place else 1
    return Check(str(name), Status.FAILED, str(error)[place.end() if place else 0 :], line=line)
