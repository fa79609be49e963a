"""What GitHub's code scanning requires of a SARIF file."""

import json
from pathlib import Path

import pytest
from sarif_pydantic import Sarif

from a2atap.export.reports import Report, write_reports
from a2atap.model.checks import Check, Status

URL = "https://paper.example/.well-known/agent-card.json?assistant_id=1"


def sarif(subject, *checks):
    write_reports(Report("probe", subject, checks), [Path("r.sarif")])
    Sarif.model_validate_json(text := Path("r.sarif").read_text())
    return json.loads(text)


@pytest.mark.parametrize(
    ("subject", "file", "uri", "message"),
    [
        (URL, None, "agent-card.json", {"text": URL}),
        ("a2atap.db", URL, "agent-card.json", {"text": URL}),
        ("cards/a b:c.json", None, "cards/a%20b%3Ac.json", None),
        (URL, "checks.txt", "checks.txt", None),
    ],
)
def test_a_location_is_a_file_and_never_a_url(subject, file, uri, message):
    [result] = sarif(subject, Check("a check", Status.FAILED, "no", file=file))["runs"][0]["results"]
    [location] = result["locations"]
    assert (location["physicalLocation"]["artifactLocation"]["uri"], location.get("message")) == (uri, message)


def test_rules_and_results_have_the_required_properties():
    checks = (
        Check("shop: version/mismatch", Status.FAILED, "no", rule="version/mismatch", severity="error"),
        Check("[" * 3000, Status.FAILED, "no"),
    )
    log = sarif(URL, *checks)
    [run], [elsewhere] = log["runs"], sarif("http://preview-7.example", *checks)["runs"]
    assert "sarif-2.1.0" in log["$schema"]
    for rule, result in zip(run["tool"]["driver"]["rules"], run["results"], strict=True):
        assert all(0 < len(rule[key]["text"]) <= 1000 for key in ("shortDescription", "fullDescription", "help"))
        assert len(result["locations"][0]["physicalLocation"]["region"]) == 4
    first, second = (result["partialFingerprints"] for result in run["results"])
    assert first != second and [first, second] == [result["partialFingerprints"] for result in elsewhere["results"]]
