import shutil
from pathlib import Path

import pytest

from a2atap.scenario.stepping.sources import BUNDLED
from support.cli import a2atap
from support.recordings import rows
from support.scenarios import Run
from support.sockets.sdks import ROOT

EXAMPLES = ROOT / "examples" / "scenarios"


def test_consent_under_a_policy():
    run = Run(BUNDLED["consent"])
    assert run.code == 0 and run.message("observer auditor") == "it was sent 4 outcomes"
    assert rows("delegations", "caller", "peer", "turns") == [
        ("shop", "customer", 2),
        ("customer", "guardian", 1),
        ("guardian", "shop", 1),
    ]


@pytest.mark.parametrize("name", ["question", "outage", "leak"])
def test_the_other_bundled_scenarios_pass(name):
    assert Run(BUNDLED[name]).code == 0


@pytest.mark.skipif(not shutil.which("node"), reason="it has an agent in JavaScript")
def test_a_chain_of_languages_and_versions_with_a_fault_on_the_inner_hop():
    assert Run(EXAMPLES / "chain.yaml").code == 0
    broken = [call for call in rows("calls", "caller", "peer", "status") if call[2] != 200]
    assert broken == [("front", "clerk", 503)]


def test_an_expiry_by_virtual_time_as_a_table_and_as_reports():
    done = a2atap("run", BUNDLED["expiry"], "-o", "report.xml")
    assert done.returncode == 0 and "advance 59m" in done.stdout and "The task expired." in done.stdout
    assert (ROOT / "docs/reference/scenarios.md").read_text().count(BUNDLED["expiry"].read_text()) == 1
    assert Path("report.xml").read_text().count("<testcase") == 11
