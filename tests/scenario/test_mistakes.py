from pathlib import Path

import pytest

from a2atap.scenario.spec.reader import read_scenario
from a2atap.util.errors import BadInput
from support.scenarios import Run, written

STEP = "{to: shop, message: hi}"


@pytest.mark.parametrize(
    ("agent", "step", "line", "words"),
    [
        ("{id: shop, replys: []}", STEP, 2, "replies"),
        ("{id: shop, card: gone.json}", STEP, 2, "gone.json"),
        ("{id: shop, cassette: gone.jsonl}", STEP, 2, "gone.jsonl"),
        ("{id: shop, runtime: external}", STEP, 2, "needs a url"),
        ("{id: shop, url: 'http://a.example', replies: []}", STEP, 2, "does not go with"),
        ("{id: shop, replies: [{state: done}]}", STEP, 2, "completed"),
        ("{id: shop, replies: [{duration: soon}]}", STEP, 2, "with its unit"),
        ("{id: shop, headers: {X-Key: '${NOT_SET_ANYWHERE}'}}", STEP, 2, "NOT_SET_ANYWHERE is not set"),
        ("{id: shop}", "{to: shopp, message: hi}", 4, "Did you mean shop"),
        ("{id: shop}", "{from: shopp, to: shop, message: hi}", 4, "Did you mean shop"),
        ("{id: shop}", "{to: shop}", 4, "no message"),
        ("{id: shop}", "{continue: first, message: hi}", 4, "earlier step"),
        ("{id: shop}", "{advance: 1h, to: shop}", 4, "can't have to"),
        ("{id: shop}", "{to: shop, message: hi, fault: {kind: melt}}", 4, "drop"),
        ("{id: shop}", "{to: shop, message: hi, expect: {response_contain: x}}", 4, "response_contains"),
        ("{id: shop}", "{to: shop, message: hi, expect: {response_contains: ''}}", 4, "check nothing"),
        ("{id: shop}", "{to: shop, message: hi, expect: {response_status: ok}}", 4, "5xx"),
        ("{id: shop}", "{to: shop, message: hi, expect: stat == 200}", 4, "stat"),
    ],
)
def test_a_mistake_is_named_with_its_line(agent, step, line, words):
    with pytest.raises(BadInput, match=rf"(?s)s\.yaml.{{1,7}}{line}\b.*{words}"):
        read_scenario(written("s.yaml", f"agents:\n  - {agent}\nflow:\n  - {step}\n"))


@pytest.mark.parametrize(
    ("assertion", "words"),
    [
        ("no call where eror exists", "Did you mean error"),
        ("every call has status == fine", "fine"),
        ("every task has stat == 1", "Did you mean state"),
        ('some call where peer == "shopp"', "Did you mean shop"),
        ('no event where text contains env("NOT_SET_ANYWHERE")', "NOT_SET_ANYWHERE is unset"),
        ("call before tasc", "Did you mean task"),
    ],
)
def test_an_assertion_that_no_traffic_could_make_right_is_refused_ahead(assertion, words):
    with pytest.raises(BadInput, match=rf"(?s)s\.yaml.{{1,7}}3\b.*{words}"):
        read_scenario(written("s.yaml", f"agents: [{{id: shop}}]\nflow: [{STEP}]\nassert: ['{assertion}']\n"))


@pytest.mark.parametrize("condition", ['method == "shop/refund"', 'method matches "refund"', "request.till == 1"])
def test_an_assertion_may_name_what_only_the_traffic_will_have(condition):
    text = f"some call where {condition}"
    scenario = read_scenario(written("s.yaml", f"agents: [{{id: shop}}]\nflow: [{STEP}]\nassert: ['{text}']\n"))
    assert [each.text for each in scenario.assertions] == [text]


def test_nothing_is_started_or_written_for_a_wrong_file():
    run = Run(f"agents: [{{id: shop, command: touch started}}]\nflow: [{STEP}]\nassert: [evry call]\n")
    assert run.code == 2 and "evry" in run.log
    assert [path.name for path in Path().iterdir()] == ["scenario.yaml"]
