"""JSONPaths in rules: ignores, redactions and edits."""

import pytest

from a2atap.protocol.jsonpath.checks import checked_path
from a2atap.protocol.jsonpath.path import JsonPath
from a2atap.util.errors import BadInput
from support.cli import a2atap
from support.recordings import on_disk, record
from support.replaying import cassette_of
from support.traffic import message, send, task


def test_a_filter_takes_any_dialects_states_and_roles():
    body = {"history": [{"role": "ROLE_USER"}, {"role": "ROLE_AGENT"}], "status": {"state": "TASK_STATE_CANCELED"}}
    assert JsonPath('$.history[?(@.role != "user")]').select(body) == [{"role": "ROLE_AGENT"}]
    assert JsonPath('$[?(@.state == "cancelled")]').select(body) == [body["status"]]
    assert JsonPath('$.history[?(@.role == "user")]').delete(body)["history"] == [{"role": "ROLE_AGENT"}]


@pytest.mark.parametrize("test", ["@.amount > 5", "@.tags.length > 1", '@.text =~ "^(a|aa)+$"'])
def test_what_a_filter_cannot_decide_is_redacted_and_not_ignored(test):
    data = {"amount": "700", "tags": [1, 2], "text": "a" * 60 + "!", "who": "Annabel"}
    record(send(task("COMPLETED"), message("") | {"parts": [{"data": data}]}), redact=(f"$..[?({test})].who",))
    assert b"Annabel" not in on_disk()
    assert JsonPath(f"$[?({test})]").delete([data]) == [data]


def test_a_substitution_has_a_time_limit():
    assert JsonPath("$.a.`sub(/a+/, b)`").select({"a": "caa"}) == ["cb"]
    with pytest.raises(BadInput, match="TimeoutError"):
        JsonPath("$.a.`sub(/^(a|aa)+$/, b)`").select({"a": "a" * 60 + "!"})


@pytest.mark.parametrize(
    "source, says",
    [
        ("$.message.metdata.ssn", "Did you mean metadata?"),
        ("$.mesage.metadata.ssn", "Did you mean message?"),
        ("$.message.parts.text", "parts[*].text"),
        ("$..parts[?(@.txet)]", "Did you mean text?"),
        ('$.message[?(@.role == "user")].parts', "a filter tests the members of message"),
        ('$.history[?(@.role == "usr")]', "Did you mean user?"),
        ('$.tasks[?(@.status.state == "faild")]', "Did you mean failed?"),
        ("$..[?(@.secret == True)]", "Write true"),
        ("$..[?(@.amount > limit)]", "@.limit for a field"),
        ('$..[?(@.text =~ "(")]', "not a valid regex"),
    ],
)
def test_a_rule_that_could_only_miss_is_refused(source, says):
    with pytest.raises(BadInput) as raised:
        checked_path(source)
    assert says in str(raised.value)


@pytest.mark.parametrize(
    "source",
    [
        "$.params.message.parts[*].file.bytes",
        "$.message.content[*].text",
        "$.message.context_id",
        "$.messages[*].content",
        "$.turns[0].metadata.at",
        "$.message.metadata.length",
        "$..date",
        "$..[?(@.currency == EUR)]",
        '$..[?(@.role == "admin")]',
        '$.tasks[?(@.status.state == "napping")]',
    ],
)
def test_a_rule_may_name_other_dialects_fields_and_the_users_own(source):
    assert checked_path(source).source == source


def test_ignore_refuses_a_mistaken_path_that_a_cassette_may_still_hold():
    cassette = str(
        cassette_of(send(task("COMPLETED")), redact=("$.message.metdata[?(@.secret == True)]",), path="c.jsonl")
    )
    assert a2atap("diff", cassette, cassette).returncode == 0
    refused = a2atap("diff", cassette, cassette, "--ignore", "message.metdata.at")
    assert refused.returncode == 2 and "Did you mean metadata?" in refused.stderr
