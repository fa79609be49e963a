"""Aggregates and `len`."""

import json

import pytest

from a2atap import Status, open_recording
from a2atap.query.eval.assertions import check_ahead
from a2atap.query.language.syntax import QueryError
from support.cli import a2atap
from support.recordings import recording
from support.traffic import bearer, error, lifecycle, message, send, stream, task

KEY = "key-91be02d7c5aa"


def order(text, *data):
    return message("") | {"parts": [{"text": text}, *({"data": each} for each in data)]}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    db = tmp_path_factory.mktemp("aggregates") / "a.db"
    first = order(
        "ink", {"amount": 0.1, "tags": ["a", "bcd"], "big": 2**63}, {"amount": 0.2, "price": "7", "note": "", "big": 1}
    )
    with recording("shop", "vault", "down", "garbled", db=db) as session:
        session.play(send(task("COMPLETED", "sold"), first), peer="shop")
        session.play(stream(lifecycle("né", "e🙂"), order("paper", {"amount": 3, "tags": []})), peer="shop")
        session.play(
            send(task("COMPLETED", "ok"), order(f"use {KEY}", {"amount": KEY}), headers=bearer(KEY)), peer="vault"
        )
        session.play(send(error(-32001), order("lost", {"amount": None})), peer="down")
        session.play(send(b'{"result": {"task'), peer="garbled")
    return db


CASES = """
passed  sum(turns) == 5 over delegations
failed  sum(turns) < 5 over delegations
passed  sum($.message.parts[*].data.amount) == 3.3 over delegations where peer == "shop"
passed  sum($.message.parts[*].data.amount) == 0.3 over delegations where text == "ink"
passed  min($.message.parts[*].data.amount) == 0.1 over calls where peer == "shop"
passed  max($.message.parts[*].data.amount) in [3, 4] over calls where peer == "shop"
passed  mean($.message.parts[*].data.amount) == 1.1 over calls where peer == "shop"
passed  sum($.message.parts[*].data.big) == 9223372036854775809 over calls where text == "ink"
passed  max(duration) < 1m over calls
failed  mean(duration) > 1h over calls
passed  min(at) > "2020-01-01T00:00:00Z" over events
passed  sum(len(text)) == 8 over delegations where peer == "shop"
passed  max(len(states)) == 4 over tasks where peer == "shop"
passed  sum(len($.message.parts[*])) == 5 over calls where peer == "shop"
passed  sum(count) > 0 over findings

# No rows, nulls, and values or rows that are not known.
failed  sum(turns) < 9 over delegations where text == "never said"
failed  max(len(reply)) < 99 over delegations where peer == "down"
failed  sum($.message.parts[*].data.amount) < 9 over calls where peer in ["shop", "down"]
failed  sum($.message.parts[*].data.big) > 0 over calls where peer == "shop"
passed  sum($.message.parts[*].data.big) > 0 over calls where $.message.parts[*].data.big exists
failed  sum(turns) < 9 over delegations where reply contains "sold"
failed  max(len(reply)) < 99 over delegations where peer == "garbled"
failed  sum(polls) == 0 over tasks
error   sum($.message.parts[*].data.amount) < 9 over calls
error   max(len(text)) < 99 over delegations where peer == "vault"
error   sum($.message.parts[*].data.price) < 9 over calls where text == "ink"
error   sum($.message.parts[*].data.tags) < 9 over calls where text == "ink"
error   sum($.message.parts[?(@.data.amount > 0)].data.big) > 0 over calls where peer == "vault"

# Lengths.
passed  every delegation where peer == "shop" has len(reply) == 4
failed  every delegation where peer == "down" has len(reply) < 9
failed  every delegation where peer == "down" has not len(reply) > 9
failed  every delegation where peer == "down" has len(reply) != 9
failed  no delegation where peer == "down" and len(reply) == 0
failed  some delegation where peer == "down" and len(reply) == 0
passed  no delegation where peer == "down" and len(reply) > 0
failed  no delegation where peer == "garbled" and len(reply) > 99
passed  exactly 2 calls where len(peer) == 5 or len(peer) > 6
passed  exactly 1 task where peer == "shop" and len(states) in [4] and len(artifacts) == 1
passed  every call where text == "ink" has len($.message.parts) == 3 and len($.message.parts[1].data) == 3
passed  every call where text == "ink" has len($.message.parts[?(@.data)]) == 2 and len($.message.parts[1:]) == 2
passed  every call where text == "paper" has len($.message.parts[*].data.tags[*]) == 0
failed  every call where text == "paper" has len($.message.parts[*].data.tgas[*]) == 0
passed  every call where text == "ink" has any(len($.message.parts[*].data.tags[*])) == 3
failed  every call where text == "ink" has all(len($.message.parts[*].data.tags[*])) == 3
error   no call where len($.message.parts[*].data.big) > 99
passed  every call where peer == "vault" has len(text) > 3
error   every call where peer == "vault" has len(text) > 4
error   every call where peer == "vault" has len(text) < 99
error   no call where peer == "vault" and len(text) == 20
"""


@pytest.mark.parametrize("case", [line for line in CASES.splitlines() if line and line[0] != "#"])
def test_the_verdict(db, case):
    status, assertion = case.split(maxsplit=1)
    [check] = open_recording(db).check(assertion)
    assert check.status == status, check.explanation


@pytest.mark.parametrize(
    ("marked", "problem"),
    [
        ("sum(^text) < 5 over calls", "Did you mean sum(len(text))?"),
        ("sum(^at) < 5 over calls", "at is a time field"),
        ("sum(^trns) < 5 over delegations", "Did you mean turns?"),
        ("sum(turns) < ^2s over delegations", "sum(turns) takes a number, not 2s"),
        ("sum(turns) != ^null over delegations", "takes a number, not null"),
        ('sum($.message.metadata.n) in [1, ^"2"] over calls', "takes a number"),
        ("sum(turns) ^contains 5 over delegations", "is a number, so it takes =="),
        ("sum(turns) < 5^", "ends with `over`"),
        ("sum(turns) < 5 ^in delegations", "ends with `over`"),
        ("^avg(turns) < 5 over delegations", "Did you mean mean?"),
        ("^count(id) < 5 over delegations", "`at most N`"),
        ("every delegation has ^sum(turns) < 5", "an assertion of its own"),
        ("every delegation has ^length(reply) < 5", "Did you mean len?"),
        ("every delegation has len(^all(reply)) < 5", "all(len(x))"),
        ("^len(reply) > 0 over delegations", "starts with a quantifier or an aggregate"),
        ("every delegation has len(^turns) > 0", "turns is a number field"),
        ("every delegation has len(reply) ^exists", "is a number, so it takes =="),
        ('every delegation has len(reply) > ^"0"', "len(reply) takes a number"),
        ("every call has len(^response.$[*]) > 0", "write len(response)"),
    ],
)
def test_a_mistake_is_explained_at_its_place_even_before_there_is_traffic(db, marked, problem):
    assertion = marked.replace("^", "")
    [check] = open_recording(db).check(assertion)
    assert (check.status, check.column) == (Status.ERROR, marked.index("^") + 1) and problem in check.message
    with pytest.raises(QueryError):
        check_ahead(assertion, ())


def test_a_failure_has_the_result_and_its_rows_in_every_report(db, tmp_path):
    reports = [tmp_path / f"report.{suffix}" for suffix in ("json", "xml", "sarif", "md")]
    assertion = 'sum(len(text)) < 8 over delegations where peer == "shop"'
    run = a2atap("assert", "--db", db, assertion, *(word for path in reports for word in ("-o", path)))
    [check] = json.loads(reports[0].read_text())["checks"]
    assert (run.returncode, check["expected"], check["actual"]) == (1, "sum(len(text)) < 8", "8 over 2 delegations")
    assert [(each["id"], each["findings"]) for each in check["evidence"]] == [
        ("d2", ["len(text) is 5"]),
        ("d1", ["len(text) is 3"]),
    ]
    for text in (run.stdout, *(path.read_text().replace("\\", "") for path in reports)):
        assert "8 over 2 delegations" in text and "len(text) is 5" in text


def test_a_length_that_holds_for_only_some_nodes_gets_a_warning(db):
    [check] = open_recording(db).check('every call where text == "ink" has len($.message.parts[*].data) < 4')
    assert check.passed and "all(len($.message.parts[*].data))" in check.warnings[0]
