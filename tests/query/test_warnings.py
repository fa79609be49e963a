"""Checks that pass, but may not ask what their author meant."""

import json
import warnings
from pathlib import Path

import pytest

from a2atap import CheckWarning, open_recording
from support.cli import a2atap
from support.recordings import DB, record, recording
from support.scenarios import Run
from support.traffic import lifecycle, message, poll, send, stream, task

AMOUNT = "$.message.parts[*].data.amount"
CAP = f"every call has {AMOUNT} < 100"


def order(*amounts):
    return send(task("COMPLETED"), message("") | {"parts": [{"data": {"amount": each}} for each in amounts]})


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    with recording("shop", db=(db := tmp_path_factory.mktemp("warnings") / "a.db")) as session:
        session.play(order(5, 6), order(5, 9000), peer="shop")
    return open_recording(db)


@pytest.mark.parametrize(
    "assertion, warns",
    [
        (CAP, True),
        (f"every call has {AMOUNT} != 9000", True),
        (f"every call has status == 500 or {AMOUNT} <= 6", True),
        (f"every call has status == 200 or {AMOUNT} < 100", False),
        (f'every call where id == "c1" has {AMOUNT} < 100', False),
        (f"every call has {AMOUNT} < 10000", False),
        (f"every call has any({AMOUNT}) < 100", False),
        (f"every call has {AMOUNT} == 5", False),
        (f"every call has not {AMOUNT} > 10000", False),
        (f"some call where {AMOUNT} > 100", False),
    ],
)
def test_a_limit_that_only_some_nodes_keep_gives_a_warning(orders, assertion, warns):
    [check] = orders.check(assertion)
    assert check.status == "passed" and len(check.warnings) == warns
    assert all("1 of 2 nodes in c2" in each and f"all({AMOUNT})" in each for each in check.warnings)


@pytest.mark.parametrize(
    "condition, says",
    [
        ("$..amonut > 100", "Did you mean amount?"),
        ("$.message.parts[?(@.data.Amount > 100 || @.text)] exists", "Did you mean amount?"),
        ("headers.content_type exists", "Did you mean content-type?"),
        ('response.$.status.state == "completed"', "write $.*.status"),
    ],
)
def test_a_path_that_just_misses_what_the_traffic_has_gives_a_warning(orders, condition, says):
    [check] = orders.check(f"no call where {condition}")
    assert check.status == "passed" and says in check.warnings[0]


@pytest.mark.parametrize(
    "condition, warns",
    [
        ('response.$.status.state == "completed"', 1),
        ('response.$.status.state == "completed" and method == "GetTask"', 0),
        ('response.$.status.state == "failed"', 0),
        ('response.$[-1].status.state == "completed"', 1),
        ('response.$[0].status.state == "completed"', 0),
    ],
)
def test_a_path_that_sees_the_polls_and_overlooks_a_stream_gives_a_warning(condition, warns):
    record(stream(lifecycle("a")), poll(task("WORKING", id="t2")))
    [check] = open_recording(DB).check(f"no call where {condition}")
    assert check.status == "passed" and [".*.status." in each for each in check.warnings] == [True] * warns


def test_the_command_shows_a_warning_and_still_exits_0(orders):
    shown = a2atap("assert", "--db", str(orders.path), CAP)
    assert shown.returncode == 0 and f"warning: {AMOUNT} < 100 holds for only 1 of 2 nodes" in shown.stdout
    [check] = json.loads(a2atap("assert", "--db", str(orders.path), "--json", CAP).stdout)["checks"]
    assert check["status"] == "passed" and "all(" in check["warnings"][0]


def test_expect_warns_at_the_callers_line(orders):
    with pytest.warns(CheckWarning, match=r"all\(") as caught:
        orders.expect(CAP)
    assert [each.filename for each in caught] == [__file__]
    with warnings.catch_warnings(action="error"):
        orders.expect(f"every call has any({AMOUNT}) < 100")


def test_a_scenario_warns_of_its_steps_and_its_assertions():
    run = Run("""
        agents: [{id: shop, replies: [{text: "I can\\u2019t."}]}]
        flow:
          - {to: shop, data: {amounts: [5, 9000]}, expect: "$..amounts[*] < 100"}
          - {to: shop, data: {amounts: [5, 9000]}, expect: "all($..amounts[*]) < 100"}
          - {to: shop, data: {amounts: [5]}, expect: not reply contains "can't"}
        assert: ["every delegation has $..amounts[*] < 100"]
        """)
    assert run.statuses == ["passed", "failed", "passed", "passed"]
    assert [len(check["warnings"]) for check in run.checks] == [1, 0, 1, 1]


PLAIN = "New York caf\u00e9 can't re-book"
OTHER_SPELLINGS = {
    "NO-BREAK SPACE": PLAIN.replace(" ", "\u00a0"),
    "NARROW NO-BREAK SPACE": PLAIN.replace(" ", "\u202f"),
    "IDEOGRAPHIC SPACE": PLAIN.replace(" ", "\u3000"),
    "ZERO WIDTH SPACE": f"{PLAIN}\u200b",
    "ZERO WIDTH NO-BREAK SPACE": f"\ufeff{PLAIN}",
    "SOFT HYPHEN": PLAIN.replace("York", "Yo\u00adrk"),
    "RIGHT SINGLE QUOTATION MARK": PLAIN.replace("'", "\u2019"),
    "NON-BREAKING HYPHEN": PLAIN.replace("-", "\u2011"),
    "accents": PLAIN.replace("\u00e9", "e\u0301"),
}
SEARCHES = [
    'text contains "{}"',
    'text == "{}"',
    'text in ["{}"]',
    'text matches "{}"',
    'request contains "{}"',
    '$.message.parts[?(@.text == "{}")] exists',
]


@pytest.mark.parametrize("name", OTHER_SPELLINGS)
def test_look_alike_characters_never_pass_silently(name):
    odd = OTHER_SPELLINGS[name]
    with recording("plain", "odd") as session:
        session.play(send(task("COMPLETED"), PLAIN), peer="plain")
        session.play(send(task("COMPLETED"), odd), peer="odd")
    traffic = open_recording()

    searches = SEARCHES if name in ("NO-BREAK SPACE", "accents") else SEARCHES[:1]

    def checks(peer, text):
        return traffic.check(*(f'no call where peer == "{peer}" and {each.format(text)}' for each in searches))

    is_visible = "SPACE" not in name and name != "SOFT HYPHEN"
    for check in checks("plain", odd):
        assert check.status == ("passed" if is_visible else "error") and name in check.explanation
    for check in checks("odd", PLAIN):
        assert check.status == "failed" if PLAIN in odd else check.passed and name in check.warnings[0]
    assert {check.status for check in checks("odd", odd)} == {"failed"}


def test_a_character_that_is_meant_is_looked_for_as_it_is():
    record(send(task("COMPLETED"), PLAIN))
    meant = [r"New\u00a0York", "\u00a0", "\u2019", "Old\u00a0York"]
    checks = open_recording().check(*(f'no call where text contains "{each}"' for each in meant))
    assert [(check.status, check.warnings) for check in checks] == [("passed", ())] * 4


def test_a_secret_that_was_pasted_with_an_invisible_character_is_an_error(monkeypatch):
    monkeypatch.setenv("KEY", "\ufeffkey-91be02d7")
    record(send(task("COMPLETED"), "key-91be02d7"))
    [check] = open_recording().check('no call where text contains env("KEY")')
    assert check.status == "error" and "U+FEFF" in check.message and "91be" not in check.explanation


def test_a_warning_is_in_each_report():
    record(order(5, 9000))
    reports = ["r.xml", "r.sarif", "r.md"]
    assert a2atap("assert", CAP, *(f"-o{name}" for name in reports)).returncode == 0
    assert [name for name in reports if "1 of 2 nodes" not in Path(name).read_text()] == []
