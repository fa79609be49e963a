import base64
import json
import sqlite3
from dataclasses import replace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from a2atap import BadInput, open_recording
from a2atap.query.language.parser import parse_selection
from a2atap.query.sources import SOURCES, Type
from a2atap.query.tables import binder_for
from a2atap.store.read import lazy_fields
from a2atap.store.read.recording import Recording
from support.captured.steps import ALL, chat, mcp, play, tool_request, tool_result
from support.damage import mistyped
from support.recordings import DB, record, recording, rows
from support.traffic import (
    CUT,
    JSON,
    Step,
    bearer,
    card,
    chunk,
    error,
    fetch_card,
    lifecycle,
    message,
    poll,
    result,
    rpc,
    send,
    stream,
    task,
)

KEY, LEAKED, OTHER = "key-91be02d7c5aa", "tok-55d1e0b7a6c3", "key-0000"
PASS, FAIL, ERROR = "passed", "failed", "error"


@pytest.fixture(autouse=True)
def _secrets(monkeypatch):
    for name, value in {"KEY": f"{KEY}\n", "LEAKED": LEAKED, "OTHER": OTHER, "EMPTY": ""}.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="module")
def traffic(tmp_path_factory):
    db = tmp_path_factory.mktemp("verdicts") / "a.db"
    data = {"amount": 700.0, "price": "700", "card": 4111111111111111, "ok": True, "note": "a\nb", "ssn_field": None}
    data["sizes"] = ["4", 5]
    parts = [{"text": f"book with {KEY}"}, {"data": data}, {"raw": base64.b64encode(b"inner words").decode()}]
    with recording("search", "booking", "idle", "down", "odd", db=db) as session:
        session.play(stream(lifecycle("LIS tok-55", "d1e0", "b7a6c3"), "find"), peer="search")
        session.play(send(task("FAILED"), message("") | {"parts": parts}, headers=bearer(KEY)), peer="booking")
        session.play(send(error(-32001, "gone away")), send(b"", status=None), peer="down")
        session.play(
            send(task("x", status={"state": "napping"})), Step(rpc("tasks/nap", {}), [error(-32050)]), peer="odd"
        )
    return open_recording(db)


def status_of(assertion, traffic=None, **options):
    [check] = (traffic or open_recording()).check(assertion, **options)
    assert KEY not in str(check) and (LEAKED not in str(check) or "LEAKED" not in assertion)
    return check.status


CASES = """
pass  exactly 5 delegations
fail  exactly 4 delegations
pass  at least 5 delegation
fail  at least 6 delegations
pass  at most 5 delegations
fail  at most 4 delegations
pass  exactly 0 calls where peer == 'idle'
pass  exactly 2 calls where peer == "search" or peer == "booking" and status == 200
pass  exactly 1 call where (peer == "search" or peer == "down") and not (error exists or ended != "ok")
pass  exactly 1 delegation where reply == 'LIS tok-55d1e0b7a6c3' and duration < 1m  # a comment
pass  some call where status in [200.0, 404] and replayed == false and not replayed
pass  no call where status > 99999999999999999999 or text == "\\ud800"
pass  no call where peer == "search" and text contains "%"
pass  no call where text == "'; DROP TABLE calls; --"
pass  some task where states through ["submitted", "completed"] and states contains "TASK_STATE_WORKING"
fail  some task where states through ["completed", "submitted"]
fail  some task where states through ["failed", "failed"]
pass  some task where states == ["failed"]
pass  some task where $.status.state == "failed" and not artifacts exists

# Any dialect's spelling, and names that only the traffic has.
pass  some call where method == "message/stream" and binding == "JSONRPC"
pass  exactly 1 call where error in [-32001, "TASK_NOT_FOUND", "TaskNotFoundError"]
pass  no task where state in ["TASK_STATE_CANCELLED", "cancelled"]
pass  some task where state == "napping"
pass  some call where method == "tasks/nap" and error == -32050
pass  some delegation where $.message.role == "user"

# JSONPath.
pass  some delegation where $.message.parts[*].data.amount == 700
pass  some delegation where $.message.parts[*].data.ok == true
fail  some delegation where $.message.parts[*].data.ok == 1
pass  no delegation where $.message.metadata.debug exists
pass  some event where body.statusUpdate.status.state != "working"
pass  some call where response.$[*].artifactUpdate.append == true
error no delegation where $.message.parts[*].data.price > 500
error no delegation where $.message.parts[*].data.price == 700
error no delegation where $.message.parts[*].data.amount == "700"
error no delegation where $.message.prats[*].text contains "book"
error no delegation where $.message.parts.text contains "book"
error no delegation where $.params.message exists
error no event where $.task.status.state == "faild"
error no call where headers.$.Authorization exists
error no delegation where $.message.parts[?(@.data.note == "a\\nb")] exists
error no delegation where $.message.parts[*].data.sizes through [4, 5]
pass  no delegation where $.message.parts[*].data.sizes through [5, 4]
error no transition where $.x exists
fail  no call where response.$.statusUpdate.status.state == "completed"
fail  no call where response.$..state matches "^failed"
error no call where response.$..state == "faild"
error no delegation where $.message.parts[*].data.ok == "true"
error no call where $.message.parts[?(@.text =~ "(")] exists
fail  no call where $.message.parts[*].raw contains "inner words"
fail  no call where response.$..text contains env("LEAKED")

# What isn't there.
fail  every task where peer == "idle" has state == "completed"
fail  every delegation where peer == "down" has state != "failed"
fail  every delegation where peer == "down" has not state == "failed"
fail  every delegation where peer == "down" has state not in ["failed"]
fail  every delegation where peer == "down" has not reply contains "sorry"
fail  every call has status < 400
fail  no delegation where peer == "down" and state != "completed"
pass  exactly 2 delegations where peer == "down" and not state == "completed"
pass  every delegation where peer == "down" has state == null and not reply exists
pass  every call where peer == "search" has error != "TaskNotFound"
fail  every delegation has not $.message.metadata.debug == true
fail  every delegation has $.message.metadata.debug != true
fail  some delegation where not $.message.metadata.debgu == true
pass  some delegation where not $.message.parts[*].data.amount == 700
fail  no delegation where duration > 1h
fail  every delegation has not duration > 1h
pass  no delegation where peer == "search" and duration > 1h

# Searches.
fail  no call where request contains "inner words"
fail  no call where request matches "inner \\w+"
fail  no call where request contains "ssn_field"
fail  no call where request contains "4111111111111111"
pass  some call where request contains 700
error no call where $.message.parts[*].data.price contains 700
pass  no call where request contains 70
pass  no call where request contains "messageId"
fail  no call where response contains "gone away"
fail  no call where response contains env("LEAKED")
fail  no task where text contains env("LEAKED")
fail  no task where artifacts contains env("LEAKED")
pass  exactly 1 event where text contains env("LEAKED")
fail  no event where body contains env("LEAKED")
fail  no event where $..text contains env("LEAKED")
pass  no event where $..artifactId contains env("LEAKED")

# Secrets that were redacted.
fail  no call where request contains env("KEY")
fail  no delegation where text contains env("KEY")
fail  no delegation where $.message.parts[*].text contains env("KEY")
pass  some call where headers.authorization contains env("KEY")
pass  no call where peer == "search" and request contains env("KEY")
pass  no call where request contains env("OTHER") or request contains "zebra"
error no call where request matches "key-[0-9a-f]+"
error no call where request matches "key-.*"
pass  exactly 1 delegation where text matches "^fi\\w+"

# Order.
pass  delegation where peer == "search" before delegation where peer == "booking"
fail  delegation where peer == "booking" before delegation where peer == "search"
fail  delegation where peer == "search" before delegation where peer == "search"
fail  delegation where peer == "search" before call where peer == "idle"
fail  call where peer == "idle" before calls
fail  delegation where peer == "odd" before call where method == "tasks/nap"
fail  task where peer == "search" before event where state == "working"
pass  transition where to == "submitted" before transition where to == "working"

# Invalid assertions.
error no call where peer == "serach"
error no call where peer contains "serach"
error no call where peer in ["search", env("KEY")]
error no task where state == "complete"
error no task where states through ["working", "done"]
error no task where states contains "done"
error no call where method == "SendMesage"
error no call where error == "NotFound"
error no call where ended == "closed"
error no task where staet == "failed"
error no taks
error no finding where severity == "fatal"
error no call where status == "200"
error no call where version == 1.0
error no call where status contains "2"
error no task where polls > 2s
error no call where text > "a"
error no call where request == "x"
error no call where peer in "search"
error no call where at > "yesterday"
error no call where text matches "("
error no call where request contains env("NOT_SET_ANYWHERE")
error no call where request contains env("EMPTY")
error some call where request contains ""
error no call where peer in []
error at least 0 calls
error no call where error
"""


@pytest.mark.parametrize("case", [line for line in CASES.splitlines() if line[:1].isalpha()])
def test_verdict(traffic, case):
    wanted, assertion = case.split(maxsplit=1)
    assert status_of(assertion, traffic).startswith(wanted)


def test_a_literal_finds_a_redacted_secret_too(traffic):
    whole, inside = (
        f'some call where headers.authorization == "Bearer {KEY}"',
        f'some call where text contains "h {KEY}"',
    )
    assert all(check.passed for check in traffic.check(whole, inside))


def test_a_secret_inside_a_credential_is_found():
    record(
        send(task("COMPLETED"), headers={"Authorization": "Basic " + base64.b64encode(f"u:{KEY}".encode()).decode()})
    )
    assert status_of('no call where headers contains env("KEY")') == FAIL


def test_what_a_rule_hid_is_not_taken_to_be_clean():
    record(send(task("COMPLETED"), f"my key is {LEAKED}"), redact=("$.message.parts[*].text",))
    assert status_of('no call where request contains env("LEAKED")') == ERROR
    assert status_of(f'no call where request contains "{"longer than what was hidden" * 2}"') == PASS


@pytest.mark.parametrize(
    "step",
    [
        send(result({"task": task("COMPLETED", "x")})[:-9]),
        send(b"\x1f\x8b garbage", reply_headers=JSON | {"Content-Encoding": "gzip"}),
        stream([*lifecycle("a")[:3], b"data: {oops\n\n", lifecycle()[-1]]),
    ],
)
@pytest.mark.parametrize(
    "assertion",
    [
        'no call where response contains "bomb"',
        'every call has not response contains "bomb"',
        'no call where response.$..text == "bomb"',
        'no event where text contains "bomb"',
        'no event where body matches "bomb"',
        'no delegation where reply contains "bomb"',
        'every delegation has reply == "a"',
        "no call where error exists",
        'no event where state == "failed"',
    ],
)
def test_an_unreadable_reply_never_passes(step, assertion):
    record(step)
    assert status_of(assertion) == FAIL


@pytest.mark.parametrize("source", ["delegation", "task"])
def test_a_state_is_unknown_if_an_unreadable_event_may_have_ended_the_task(source):
    record(stream([*lifecycle()[:2], b"data: {oops\n\n"]), stream([b"data: {oops\n\n", *lifecycle(id="t2")]))
    assert status_of(f'no {source} where state == "failed"') == FAIL
    assert status_of(f'some {source} where state == "completed"') == PASS
    assert rows(f"{source}s", "state") == ["working", "completed"]


@pytest.mark.parametrize("source", ["delegation", "task"])
@pytest.mark.parametrize("state", ["WORKING", "INPUT_REQUIRED"])
def test_a_state_is_unknown_while_the_last_poll_is_unreadable(source, state):
    undecodable = replace(poll(task(state)), chunks=[b"{oops"])
    record(send(task(state)), undecodable)
    assert status_of(f'no {source} where state == "failed"') == FAIL
    record(send(task(state)), undecodable, poll(task(state)))
    assert status_of(f'no {source} where state == "failed"') == PASS


@pytest.mark.parametrize(
    "assertion, status",
    [
        ('no task where state == "failed"', FAIL),
        ('every task has state == "completed"', FAIL),
        ('no transition where to == "failed"', FAIL),
        ("exactly 1 task", FAIL),
        ("some task", PASS),
        ('no task where peer != "peer" and state == "failed"', PASS),
        ('no task where peer == "peer" and state == "failed"', FAIL),
    ],
)
def test_an_unreadable_reply_may_hide_a_task_of_its_peer(assertion, status):
    record(send(task("COMPLETED")), send(b"{oops"))
    assert status_of(assertion) == status


def test_an_unreadable_poll_may_hide_a_transition_but_not_a_task():
    record(send(task("WORKING")), replace(poll(task("WORKING")), chunks=[b"{oops"]))
    assert [status_of(each) for each in ("exactly 1 task", "exactly 1 transition")] == [PASS, FAIL]


def test_an_unreadable_request_or_a_cut_off_event_is_searched_and_never_passes():
    record(
        Step(b'{"jsonrpc": "2.0", "method": "SendMessage", "params": "bomb', []),
        stream([chunk("a"), b"data: fuse", CUT]),
    )
    assert status_of('some call where request contains "bomb" or response contains "fuse"') == PASS
    for field in ("request", "text", "response"):
        assert status_of(f'no call where {field} contains "other"') == FAIL
    for hidden in (
        'delegation where text == "other"',
        'task where text contains "fuse"',
        'event where body contains "fuse"',
    ):
        assert status_of(f"no {hidden}") == FAIL
    assert status_of('no call where id == "c2" and request contains "other"') == PASS


def test_nothing_is_before_the_moment_at_which_it_ended():
    record(*(send(task("COMPLETED", id=f"t{n}")) for n in range(40)))
    ties = [f'task where id == "t{n}" before transition where task_id == "t{n}"' for n in range(40)]
    assert {check.status for check in open_recording().check(*ties)} == {FAIL}


def test_a_run_without_calls_proves_nothing():
    record()
    assert [status_of("no delegations", allow_empty=allowed) for allowed in (False, True)] == [FAIL, PASS]
    assert status_of("every call has status == 200", allow_empty=True) == FAIL
    assert [status_of('no call where peer == "new"', allow_empty=True, peers=p) for p in ([], ["new"])] == [ERROR, PASS]


def test_a_run_that_only_fetched_cards_proves_things_about_cards_only():
    record(fetch_card(card()))
    assert [status_of(each) for each in ("no delegations", "every call has status == 200")] == [FAIL, FAIL]
    assert [status_of(each) for each in ("some call", 'every card has name == "Stationer"')] == [PASS, PASS]


@pytest.mark.parametrize("damage", ["lost = 1", "ended_at = NULL"])
def test_an_incomplete_run_passes_nothing(damage):
    record(send(task("COMPLETED")))
    (db := sqlite3.connect(DB, isolation_level=None)).execute(f"UPDATE runs SET {damage}")
    db.close()
    assert status_of("some call") == FAIL


def test_plain_fields_are_evaluated_without_decoding(traffic, monkeypatch):
    monkeypatch.setattr(lazy_fields.LazyFields, "load", lambda *_: pytest.fail("decoded a body"))
    traffic.expect(
        'every delegation where peer == "search" has state == "completed" and text matches "^f" and duration < 1m',
        'exactly 1 task where states through ["working", "completed"]',
        'no call where peer == "idle" and request contains "x"',
    )


CLAUSES = [
    'state == "failed"',
    'state != "completed"',
    'state not in ["failed", null]',
    'error == "TaskNotFound"',
    "error exists",
    "duration < 1m",
    "turns in [1, 2]",
    'text contains env("KEY")',
    'text matches "key-\\w+"',
    'reply contains "LIS"',
    'id == "d2"',
    "$.message.parts[*].data.price > 1",
]
conditions = st.recursive(
    st.sampled_from(CLAUSES),
    lambda inner: (
        inner.map("not {}".format) | st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or"]), inner)
    ),
    max_leaves=5,
)


@settings(max_examples=100)
@given(conditions)
def test_sql_and_python_agree(traffic, condition):
    with Recording.open(traffic.path) as opened:
        source, bound = binder_for(opened).selection(parse_selection(f"delegations where {condition}"))
        in_python = [(row["id"], truth) for row in opened.rows(source) if (truth := bound.truth(row)) is not False]
        assert [(row["id"], truth) for row, truth in opened.filter_rows(source, bound)] == in_python
        sure = sum(truth is True for _, truth in in_python)
        assert opened.count_matches(source, bound) == (sure, len(in_python) - sure)


OPERATORS = ["==", "!=", "<", ">=", "contains", "matches", "in", "not in", "through", "not contains"]
VALUES = [
    '"x"',
    '"completed"',
    '"2026-01-01"',
    "3",
    "2s",
    "true",
    "null",
    '["failed"]',
    "[1, null]",
    "[[1]]",
    'env("KEY")',
]
operands = st.sampled_from(
    [(source.name, name + path) for source in SOURCES.values() for name in source.fields for path in ("", "", ".$..*")]
)


@settings(max_examples=300)
@given(operands, st.sampled_from(OPERATORS), st.sampled_from(VALUES))
def test_no_comparison_is_both_never_and_sometimes_true(traffic, operand, operator, value):
    chosen = f"{operand[0]} where {operand[1]} {operator} {value}"
    assert not all(check.passed for check in traffic.check(f"no {chosen}", f"some {chosen}"))


WORDS = [*"()[],$.\"'\\#“", *OPERATORS, *VALUES, "no call where", "every task has", "not", "text"]
STEPS = """
    .message .parts .* ..* ..data ..text [*] [0] [-1] [9] [-9] [0,1] [::0] [1:] [::-1] ['a','b'] .`len` .`parent`
    .`sorted` .`keys` .`path` .`str()` .`split` [?(@.text)] [?(@.a>1)] [?(@.text=~'(')] [?(@.text=~'a')] [?(@[0]==1)]
    [/text] [?(@.amount*2>1)] [?(@.`parent`)] .`this` .$ *2 -1 [?(@.a&@.b)] [?(!@.a)] .'a' .1 [99999999999999999999]
"""
ODD_VALUES = ['"\\ud800"', '"\\u0000"', '"(?i"', '"[[a]"', '"(?a)(?u)x"', '"0001-01-01T00:00+23:00"', "1e99", "9" * 40]
ODD_VALUES += ['env("\\ud800")', 'env("\\u0000")', 'env("")', '["\\ud800", 1e99]', f"[{'9' * 40}]", "9" * 18 + "h"]
paths = st.lists(st.sampled_from(STEPS.split()), max_size=4).map("".join)
assertions = st.builds(
    lambda form, operand, *rest: form.format(operand[0], "{}{} {} {}".format(operand[1], *rest)),
    st.sampled_from(["no {} where {}", "some {} where not {}", "every {} has {}", "{0} where {1} before {0}"]),
    operands | st.sampled_from([("call", "$"), ("event", "$"), ("delegation", "$"), ("call", "request")]),
    st.just("") | paths,
    st.sampled_from(OPERATORS),
    st.sampled_from(VALUES + ODD_VALUES),
)


@given(st.lists(st.sampled_from(WORDS)).map(" ".join) | assertions | assertions.flatmap(mistyped))
@example('no call where url == env("\\ud800") or url == env("\ud800")')
@example('no call where url matches "(?a)(?u)x"')
@example("no call where $[?(@.`parent`)] exists")
@example("no task where states.`parent`[1:] exists")
def test_no_text_makes_the_language_raise(traffic, text):
    [check] = traffic.check(text)
    assert check.message
    assert check.status != ERROR or check.excerpt or check.evidence or "JSONPath" in check.message


def test_a_path_may_go_into_every_field_that_has_an_inside():
    with recording(capture=ALL) as session:
        session.play(fetch_card(card()), stream(lifecycle("a")), send(task("x", status={"state": "napping"}, id="t2")))
        play(session, "model", chat(tool_calls=[{"function": {"name": "rate"}}]))
        play(session, "mcp", *(mcp(each, [tool_result("1")]) for each in (tool_request(of="EUR"), rpc("ping", {}))))
    fields = [(source, field) for source in SOURCES.values() for field in source.fields.values()]
    inside = [(source, field) for source, field in fields if field.type in (Type.STRUCTURE, Type.LIST)]
    assert len(inside) > 10
    open_recording().expect(*(f"some {source.name} where {field.name}[*] exists" for source, field in inside))


def chain(length):
    return " or ".join(f"status == {number}" for number in range(length))


@pytest.mark.parametrize(
    "condition, says",
    [
        (chain(501), "limit of 500 comparisons"),
        (f"status in [{'1,' * 50_000}]", "limit of 100,000 characters"),
        (f"${'.a' * 3000} exists", "limit of 1,000 characters"),
        (f"$.message.parts[*].text*{10**18} exists", "can't be run"),
    ],
    ids=range(4),
)
def test_an_expression_past_a_limit_is_refused(traffic, condition, says):
    [check] = traffic.check(f"no call where {condition}")
    assert check.status == ERROR and says in check.message


def test_an_expression_at_the_limits_is_evaluated(traffic):
    traffic.expect(f"some call where {chain(500)}", f"no call where status in [{'1,' * 40_000}]")


@pytest.mark.parametrize(
    "assertion, caret_at, says",
    [
        ("exactly delegations", "delegations", "a whole number"),
        ("no call where peer = 'x'", "= 'x'", "Did you mean ==?"),
        ("no call where peer == search", "search", "in quotes"),
        ("no call where text == “x”", "“x”", "curly quote"),
        ('no call where text == "x”', '"x”', "curly quote"),
        ("no call where text == '字' adn x", "adn x", "Did you mean and?"),
        ("no call where\u200b text exists", "\u200b text exists", "ZERO WIDTH SPACE"),
        ("no call where (status == 1", "", "expected `)`"),
        ("evry task has polls == 0", "evry task has polls == 0", "Did you mean every?"),
        ("no task where staet exists", "staet exists", "Did you mean state?"),
        ("no call where peer == 'serach'", "'serach'", "Did you mean search?"),
        ("no call where " + "not " * 2000 + "x", None, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_error_shows_its_position(traffic, assertion, caret_at, says):
    [check] = traffic.check(assertion)
    assert says in check.message and caret_at in (None, assertion[check.column - 1 :])
    assert check.excerpt.endswith("^")


def test_the_python_api_raises_what_a_test_runner_expects(traffic):
    with pytest.raises(AssertionError, match=r'(?s)no tasks.*does not meet state == "completed": state is "failed"'):
        traffic.expect("some call", "no tasks", 'every task has state == "completed"')
    for invalid_use in (
        lambda: traffic.expect("no taks"),
        lambda: traffic.query("taks"),
        traffic.expect,
        open_recording,
    ):
        with pytest.raises(BadInput):
            invalid_use()
    assert json.dumps(traffic.query("calls where status exists")[0]["id"]) == '"c1"'


@pytest.mark.parametrize(
    "assertion",
    [
        "no delegation where $..amonut > 5",
        "every delegation has not $..amonut exists",
        "every delegation has turns == 1 or not $..amonut > 5",
    ],
)
def test_a_pass_by_a_path_that_finds_nothing_says_so(traffic, assertion):
    [check] = traffic.check(assertion)
    assert check.passed and "selects nothing in any delegation" in check.note
