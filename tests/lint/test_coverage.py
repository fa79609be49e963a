"""The list of requirements and the rules agree, in both directions, and `coverage` and `explain` show them."""

import io
import json
import re
import runpy
from collections import Counter

import pytest
from rich.console import Console

from a2atap.lint.catalogue import RULES
from a2atap.lint.coverage import Level, load_coverage
from a2atap.model.findings import Severity
from a2atap.ui.terminal.coverage import print_requirements
from support.cli import a2atap
from support.sockets.sdks import ROOT

COVERAGE = load_coverage()
SCRIPT = runpy.run_path(str(ROOT / "scripts/compare_spec.py"))
ADVICE = "Name each under a requirement in lint/requirements.yaml, or give it a ground at the end of that file."


def lacks_its_section(rule):
    cited = rule.sections[0]
    return bool(cited) and cited not in [each.section for each in COVERAGE.checked_by(rule.id)]


def lacks_a_must(rule):
    return rule.severity is Severity.ERROR and Level.MUST not in [each.level for each in COVERAGE.checked_by(rule.id)]


def test_every_rule_that_the_list_names_exists():
    named = {rule for each in COVERAGE.requirements for rule in each.rules} | COVERAGE.grounds.keys()
    assert named - RULES.keys() == set()


def test_every_requirement_has_rules_or_a_reason_in_whole_sentences():
    for each in COVERAGE.requirements:
        assert each.rules or each.reason, each
        assert all(re.fullmatch(r"\S+( \S+){2,}\.", text) for text in (each.text, each.reason) if text is not None), (
            each
        )


def test_a_rule_that_cites_a_section_checks_a_requirement_of_it_or_has_a_ground():
    assert [id for id, rule in RULES.items() if lacks_its_section(rule) and id not in COVERAGE.grounds] == [], ADVICE


def test_an_error_checks_a_must_or_has_a_normative_source():
    sourced = [id for id, ground in COVERAGE.grounds.items() if ground.source]
    assert [id for id, rule in RULES.items() if lacks_a_must(rule) and id not in sourced] == [], ADVICE


def test_no_ground_outlives_the_need_for_it():
    assert [id for id in COVERAGE.grounds if not (lacks_its_section(RULES[id]) or lacks_a_must(RULES[id]))] == []


def listed(*words):
    return json.loads(a2atap("coverage", "--json", *words).stdout)


def test_the_json_has_the_pin_and_totals_that_add_up():
    report = listed()
    spec, requirements = report["spec"], report["requirements"]
    assert re.fullmatch("[0-9a-f]{40}", spec["commit"]) and f"/blob/{spec['commit']}/" in spec["permalink"]
    counted = Counter((each["level"], each["status"]) for each in requirements)
    assert counted == {(level, key): n for level, counts in report["totals"].items() for key, n in counts.items()}
    assert {"section": "5.5", "level": "MUST", "rules": ["shape/casing"], "reason": None}.items() <= next(
        each for each in requirements if "shape/casing" in each["rules"]
    ).items()


def test_the_filters_narrow_the_list_together():
    found = listed("3.1.1", "--level", "MUST", "--unchecked")["requirements"]
    assert {(each["section"], each["level"], each["status"]) for each in found} == {("3.1.1", "MUST", "partly")}
    assert {each["section"] for each in listed("§8.6", "--level", "should")["requirements"]} == {
        "8.6",
        "8.6.1",
        "8.6.2",
    }
    done = a2atap("coverage", "3.99")
    assert done.returncode == 2 and "section 3.99" in done.stderr


def test_the_text_leads_with_the_pin_and_the_totals():
    spec, text = COVERAGE.spec, a2atap("coverage").stdout
    summary = a2atap("coverage", "--summary").stdout
    assert text.startswith(summary) and "§" not in summary and "§3.1.2 Send Streaming Message" in text
    assert all(word in summary for word in (spec.version, spec.reviewed, spec.permalink, "MUST", "SHOULD"))


@pytest.mark.parametrize("width", [80, 120])
def test_the_list_fits_the_terminal_and_splits_no_rule(width):
    out = Console(file=io.StringIO(), width=width)
    print_requirements(out, COVERAGE, COVERAGE.requirements)
    text = out.file.getvalue()
    assert max(map(len, text.splitlines())) <= width
    assert set(text.replace(",", " ").split()) >= {rule for each in COVERAGE.requirements for rule in each.rules}


def test_explain_shows_a_rules_requirements_or_its_ground():
    assert "§3.1.6 MUST" in a2atap("explain", "stream/first-event").stdout
    [described] = json.loads(a2atap("explain", "rpc/id-mismatch", "--json").stdout)
    assert described["requirements"] == [] and "JSON-RPC 2.0" in described["ground"]


def test_keywords_are_counted_by_section_and_by_message():
    text = "## 3. One\nIt MUST NOT, and SHALL.\n```\n# 4 a comment\n```\n#### Example\nIt SHOULD.\n## Appendix A. Two\n"
    text += "TASK_STATE_INPUT_REQUIRED must be RECOMMENDED.\n"
    assert Counter(SCRIPT["in_text"](text)) == {("§3", "MUST"): 2, ("§3", "SHOULD"): 1, ("§A", "SHOULD"): 1}
    proto = "// It must.\nmessage A {\n  string b = 1 [REQUIRED];\n}\nmessage C {\n  // Required. It SHOULD.\n}\n"
    assert list(SCRIPT["in_proto"](proto)) == [("A", "MUST"), ("C", "SHOULD")]


def test_the_script_names_the_section_that_gained_a_requirement(tmp_path, capsys):
    text = proto = ""
    for (place, level), count in SCRIPT["in_list"](COVERAGE).items():
        if place.startswith("§"):
            text += f"## {place[1:]} Title\n{f'{level} ' * count}\n"
        else:
            proto += f"message {place} {{\n// {f'{level} ' * count}\n}}\n"
    for path, content in ((COVERAGE.spec.path, text), ("specification/a2a.proto", proto)):
        (tmp_path / path).parent.mkdir()
        (tmp_path / path).write_text(content)
    assert SCRIPT["main"](tmp_path) == 0
    (tmp_path / COVERAGE.spec.path).write_text(f"{text}### 3.1.5. Cancel Task\nIt MUST.\n")
    assert SCRIPT["main"](tmp_path) == 1
    assert capsys.readouterr().out.splitlines()[1:] == ["§3.1.5: the specification has 1 MUST, and the list 0"]
    assert SCRIPT["main"](tmp_path / "elsewhere") == 2
