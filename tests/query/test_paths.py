"""JSONPaths in conditions: any(...) and all(...), filters, streams, and what a search sees."""

import pytest

from a2atap import open_recording
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS
from a2atap.rewrite.parser import RuleParser
from support.recordings import record, recording
from support.traffic import CUT, lifecycle, message, poll, send, stream, task

SECRET = "key-91be02d7c5aa"
ORDERS = [
    {"amount": 5, "rate": 5.5, "currency": "EUR", "ok": True, "tags": ["a", "b"], "price": "700", "note": ""},
    {"amount": 9000, "limit": 100, "currency": "USD", "ok": False, "items": [{"sku": 1}], "box": {"length": 3}},
]


@pytest.fixture(scope="module")
def traffic(tmp_path_factory):
    db = tmp_path_factory.mktemp("paths") / "a.db"
    order = message("") | {"parts": [{"text": "order"}, *({"data": each} for each in ORDERS)]}
    order["metadata"] = {"token": None, "card": 4111111111111111.0, "size": "1000", "flag": "true"}
    secret = message("") | {"parts": [{"data": {"api_key": SECRET, "pin": 4321, "who": "ann"}}]}
    headers = {"A2A-Version": "1.0", "X-Trace-Tag": "t"}
    with recording("shop", "stream", "poll", "vault", db=db, redact=("$..pin",)) as session:
        session.play(send(task("CANCELED", says="no", second=5), order, headers=headers), peer="shop")
        session.play(stream(lifecycle("a", "b", id="t2")), peer="stream")
        session.play(poll(task("FAILED", id="t3")), peer="poll")
        session.play(send(task("WORKING", id="t4"), secret), peer="vault")
    return open_recording(db)


def cases(text):
    lines = [line for line in text.replace("DATA", "$.message.parts[*].data").splitlines() if line[:1].isalpha()]
    return pytest.mark.parametrize("wanted, written", [line.split(maxsplit=1) for line in lines])


def outcome(traffic, peer, condition):
    """Whether the condition is true, false, unknown or an error for that peer's one call."""
    [check] = traffic.check(f'no call where peer == "{peer}" and ({condition})')
    if check.status == "failed":
        return "true" if check.actual == "1 call" else "unknown"
    return "false" if check.passed else "error"


@cases("""
true  any(DATA.amount) < 100
false all(DATA.amount) < 100
true  all(DATA.amount) < 10000
true  not all(DATA.amount) < 100
false not any(DATA.amount) < 100
true  all (DATA.currency) in ["EUR", "USD"]
false all(DATA.currency) not in ["EUR"]
true  any(DATA.currency) not in ["EUR"]
false all(DATA.currency) != "USD"
true  all(DATA.currency) contains "U"
false all(DATA.currency) matches "^E"
false all(DATA.currency) not contains "EUR"
true  all(DATA.currency) not contains "GBP"
true  any(DATA.currency) not contains "EUR"
false any(DATA.currency) not matches "U"
true  all(DATA.tags) through ["a", "b"]
true  all(DATA.amount) exists
false all(DATA.limit) exists
true  any(DATA.limit) not exists
false all($.message.parts[*].text) exists
false all(DATA.absent) < 100
error all(DATA.price) < 100
error all(DATA.amount < 100)
error all(text) == "order"
error all(DATA.ok)

# Filters compare as the rest of the language does.
true  $.message.parts[?(@.data.rate > 5)] exists
false $.message.parts[?(@.data.rate == 5)] exists
true  $.message.parts[?(@.data.amount == 5.0)] exists
true  $.message.parts[?(@.data.amount > @.data.limit)] exists
true  $.message.parts[?(@.data.amount > 1 && @.data.ok == false)].data.amount == 9000
true  $.message.parts[?(@.data.amount > 1 & @.data.ok == false)].data.amount == 9000
true  $.message.parts[?(@.data.amount & @.data.limit)] exists
true  $.message.parts[?(@.data.absent || @.data.limit)] exists
true  $.message.parts[?(@.data.absent | @.data.limit)] exists
true  $.message.parts[?(!@.data)].text == "order"
true  $.message.parts[?(@.data.currency =~ "^US")] exists
true  $.message.parts[?(@.data.amount =~ "^90")] exists
true  $.message.parts[?(@.data.currency == EUR)] exists
true  $.message.parts[?(@.data.box.length == 3)] exists
true  $.message.parts[?(@.data.tags.`len` == 2)] exists
true  $..[?(@ > 8000)] exists
true  $..[?(@.role == "user")] exists
true  $..[?(@.role =~ "^user$")] exists
true  DATA[?(@ == "")] exists
false $.message.parts[?(@.data.amount == 6)] exists
false $..[?(@ == "GBP")] exists
error $.message.parts[?(@.data.price > 500)] exists
error $.message.parts[?(@.data.price == 700)] exists
error $.message.parts[?(@.data.amount == "5")] exists
error not $.message.parts[?(!@.data[?(@ == 700)])].data.price exists
true  $.message.parts[?(@.data.price > 500 || @.data.ok == true)] exists
false $.message.parts[?(@.data.price > 500)].text exists

# Searches and comparisons.
true  request matches "\\b4111\\d{12}\\b"
true  request contains "41111111"
true  DATA.amount matches "^9000$"
true  DATA.ok matches "true"
true  request contains "token"
true  $.message.metadata contains "token"
true  request contains '"currency": "USD"'
true  request matches '"amount":\\d{4}'
true  headers contains "X-TRACE-Tag"
true  headers matches "^X-Trace"
true  $.message.role matches "^user$"
false DATA.note exists
false $.message.metadata.size < "200"
true  response.$.task.status.timestamp > "2026-01-05T11:00:00+02:00"
error DATA.tags == "a"
error $.message.metadata.flag == true
error $.message.contextId == null
true  $.message.metadata.token == null
""")
def test_a_condition_on_one_call(traffic, wanted, written):
    assert outcome(traffic, "shop", written) == wanted


@pytest.mark.parametrize("peer, state", [("shop", "cancelled"), ("stream", "completed"), ("poll", "failed")])
@pytest.mark.parametrize(
    "condition",
    [
        "response.$.*.status.state == {}",
        "response.$[*].status.state == {}",
        "response.$[-1]..state == {}",
        "response.$..state == {}",
        "response.$..[?(@.state == {})] exists",
        "response.$..[?(@.status.state == {})] exists",
        "response.$[?(@.status.state == {})] exists",
        "response.$[?(@..state == {})] exists",
    ],
)
def test_a_path_means_the_same_in_a_stream_a_reply_and_a_poll(traffic, peer, state, condition):
    asked = [outcome(traffic, peer, condition.format(f'"{each}"')) for each in (state, "rejected", "faild")]
    assert asked == ["true", "false", "error"]


@cases("""
true  response.$[*].task.status.state exists
true  response.$[0].task.id exists
true  all(response.$.*.contextId) exists
true  response.$[?(@.task.id)] exists
true  response.$['task','message'].id exists
false response.$[?(@.message)] exists
""")
@pytest.mark.parametrize("peer", ["shop", "stream"])
def test_a_reply_is_a_stream_of_one_result(traffic, peer, wanted, written):
    assert outcome(traffic, peer, written) == wanted


@pytest.mark.parametrize(
    "condition, says",
    [
        ('$.message.parts[?(@.txet == "hi")] exists', "Did you mean text?"),
        ('$.message.parts[?(@.text || @.txet == "hi")] exists', "Did you mean text?"),
        ('$.message.parts[?(@.kind == "text")] exists', "no field kind in A2A 1.0"),
        ('$..mimeType == "text/html"', "Did you mean mediaType?"),
        ('$..txet contains "a"', "Did you mean text?"),
        ('$..parts.text contains "a"', "parts[*].text"),
        ("response.$.*.stauts.state exists", "Did you mean status?"),
        ("response.$[0].stauts exists", "Did you mean status?"),
        ("response.$..context_id exists", "Did you mean contextId?"),
        ('response.$..state matches "faild"', "Did you mean failed?"),
        ('response.$.task.history[?(@.role == "assistant")] exists', "there is no role"),
        ('$.message.role == "usr"', "Did you mean user?"),
        ("$.message[0] exists", "message is not a list"),
        ("$.message.parts[?(@.data.ok == True)] exists", "Write true"),
        ("$.message.parts[?(@.data.ok != None)] exists", "Write null"),
        ("$.message.parts[?(@.data.amount > limit)] exists", "@.limit for a field"),
        ("$.message.parts[?(@.data.amount != limit)] exists", "@.limit for a field"),
        ("$.message.parts[?(@.data.amount * rate > 5)] exists", "@.rate"),
        ("$.message.parts[?(5 < @.data.amount)] exists", "the path goes on the left"),
        ("$.message.parts[?(@.data.ok == true and @.text)] exists", "&& and ||"),
        ("$.message.parts[?(@.data.tags.length > 1)] exists", "tags.`len`"),
        ("$.message.parts[*].data.tags.length > 1", "tags.`len`"),
        ("$.message.parts.length > 1", "parts.`len`"),
        ("$.message.parts[*].data.items.sku == 1", "items[*].sku"),
        ('$.message.parts[*].data.tags.0 == "a"', "tags[0]"),
        ("$.message.parts[*].data[?(@.amount > 100)] exists", "a filter tests the members of data"),
        ('$.message[?(@.role == "user")] exists', "a filter tests the members of message"),
    ],
)
def test_a_path_that_could_only_miss_is_an_error_that_says_what_to_write(traffic, condition, says):
    [check] = traffic.check(f"no call where {condition}")
    assert check.status == "error" and says in check.message


@pytest.mark.parametrize("key", ["date", "stats", "tokens", "names", "ssn", "messageID", "organizationId"])
def test_a_key_of_ones_own_may_resemble_the_protocols(traffic, key):
    [check] = traffic.check(f"no call where $..{key} exists")
    assert (check.status, check.warnings) == ("passed", ())


@cases(f"""
true  $.message.parts[?(@.data.api_key == "{SECRET}")] exists
false $.message.parts[?(@.data.api_key == "key-0000aa11bb22")] exists
error $.message.parts[?(@.data.api_key =~ "^key-\\\\\\\\w+")] exists
error $.message.parts[?(@.data.pin > 1000)] exists
error $.message.parts[?(@.data.pin == @.data.who)] exists
error $..[?(@ == 4321)] exists
error DATA.pin > "1000"
true  request contains 4321
""")
def test_a_filter_knows_what_was_redacted(traffic, wanted, written):
    assert outcome(traffic, "vault", written) == wanted


def test_a_key_called_state_may_be_the_users_own():
    parts = [{"data": {"state": "cancelled"}}, {"data": {"address": {"state": "CA"}}}]
    record(send(task("COMPLETED", artifacts=[{"artifactId": "a", "parts": parts}])))
    traffic = open_recording()
    for condition in ('response.$..state == "{}"', 'response.$..[?(@.state == "{}")] exists'):
        asked = [outcome(traffic, "peer", condition.format(each)) for each in ("cancelled", "CA", "NY", "faild")]
        assert asked == ["true", "true", "false", "error"]


@pytest.mark.parametrize("operand, fires", [("any", [True, True, False]), ("all", [True, False, False])])
def test_any_and_all_work_in_a_rewrite_condition(operand, fires):
    rule = RuleParser(["shop"]).parse(f'drop when {operand}($..amounts[*]) < 100 and $..[?(@.role == "user")] exists')
    sent = [message("") | {"parts": [{"data": {"amounts": each}}]} for each in ([5, 6], [5, 9000], [])]
    assert [rule.when.truth(Row(CALLS, {"request": {"message": each}}, None)) for each in sent] == fires


def test_all_needs_a_node_whichever_way_it_is_put(traffic):
    amounts = "all($.message.parts[*].data.amount)"
    for condition in (f"{amounts} < 10000", f"not {amounts} < 10000", f"{amounts} != 1", f"{amounts} not exists"):
        assertions = (
            f'every call where peer == "poll" has {condition}',
            f'some call where peer == "poll" and {condition}',
        )
        assert [check.status for check in traffic.check(*assertions)] == ["failed", "failed"]
    assert not traffic.check("no call where not all($..amonut) < 100")[0].passed


def test_a_failure_of_all_shows_the_nodes_at_fault(traffic):
    [check] = traffic.check('every call where peer == "shop" has all($..amount) < 100')
    assert check.evidence[0].findings == ("does not meet all($..amount) < 100: it selects 9000",)


def test_all_goes_through_a_list_field(traffic):
    traffic.expect('exactly 3 tasks where all(states) != "failed"', 'exactly 1 task where any(states) == "cancelled"')


def test_all_is_unknown_for_an_unreadable_event_unless_another_settles_it():
    record(stream([*lifecycle("a"), b"data: {oops\n\n"]))
    traffic = open_recording()
    assert outcome(traffic, "peer", 'all(response.$..text) == "a"') == "unknown"
    assert outcome(traffic, "peer", 'all(response.$..text) == "b"') == "false"
    assert outcome(traffic, "peer", 'any(response.$..text) == "a"') == "true"


def test_all_finds_a_text_that_came_in_pieces(traffic):
    assert outcome(traffic, "stream", 'all(response.$..text) not contains "ab"') == "false"


def test_a_call_that_never_got_an_event_is_not_taken_for_a_quick_one():
    record(stream([CUT]))
    traffic = open_recording()
    assert [outcome(traffic, "peer", f"first_event > {limit}") for limit in ("0ms", "1h")] == ["unknown", "false"]


@pytest.mark.parametrize("condition", ['text matches "{}"', '$.message.parts[?(@.text =~ "{}")] exists'])
def test_a_regex_that_takes_too_long_is_an_error(condition):
    record(send(task("COMPLETED"), "a" * 60 + "!"))
    [check] = open_recording().check("no call where " + condition.format("^(a|aa)+$"))
    assert check.status == "error" and "took too long" in check.explanation
