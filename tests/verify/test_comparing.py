import pytest
from hypothesis import given
from hypothesis import strategies as st

from a2atap.lint.fetched_card import FetchedCard
from a2atap.verify.cards import card_changes
from a2atap.verify.outcomes import Outcome, outcome_changes
from a2atap.verify.questions import order_changes
from a2atap.verify.shapes import data_changes
from support.traffic import card

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=8,
)


def verdict(changes):
    changes = list(changes)
    return [each.place for each in changes if each.is_failure] or ("warns" if changes else "same")


@pytest.mark.parametrize(
    ("recorded", "live", "expected"),
    [
        ({"n": 2, "s": "a"}, {"s": "b", "n": 2.5}, "same"),
        ({"n": 1}, {"n": True}, ["$.n"]),
        ({"n": 1}, {"n": "1"}, ["$.n"]),
        ({"n": 1}, {"n": None}, ["$.n"]),
        ({"n": None}, {"n": 1}, ["$.n"]),
        ({"n": None}, {}, ["$.n"]),
        ({"a": {"b c": 1}}, {"a": {"d": 1}}, ['$.a["b c"]']),
        ({"n": 1}, {"n": 1, "more": 2}, "warns"),
        ([{"p": 1}], [{"p": 2}, {"p": 3}, {"p": "4"}, {}], ["$[2].p", "$[3].p"]),
        ([{"id": 1}, {"id": 2, "p": 1}], [{"id": 3}], "same"),
        ([{"id": 1}, {"id": 2, "p": 1}], [{"id": 3, "p": "1"}], ["$[0].p"]),
        ([{"a": 1}, {"b": 1}], [{}], ["$[0].a"]),
        ([1, None], [None, 2], "same"),
        ([1], [], "warns"),
        ([], [1], "warns"),
        ([], {}, ["$"]),
        ({"key": "[redacted]"}, {"key": "[redacted:0123456789ab]"}, "same"),
        ({"key": "[redacted]"}, {"key": 7}, "warns"),
        ({"key": "[redacted]"}, {}, ["$.key"]),
    ],
)
def test_the_shape_of_data(recorded, live, expected):
    assert verdict(dict.fromkeys(data_changes([recorded], [live], "$"))) == expected


@given(st.lists(VALUES, min_size=1, max_size=3))
def test_data_has_its_own_shape(values):
    assert verdict(data_changes(values, values, "$")) in ("same", "warns")


def delivered(*parts, says=()):
    return Outcome(state="completed", artifacts=[{"parts": list(parts)}], message={"parts": list(says)})


TEXT, PNG = {"text": "a"}, {"url": "https://files.invalid/a", "mediaType": "image/png"}


@pytest.mark.parametrize(
    ("recorded", "live", "is_same"),
    [
        (delivered(TEXT), delivered({"text": "b"}, {"text": "c"}, {"text": ""}), True),
        (delivered(TEXT), delivered({"text": " "}), False),
        (delivered(TEXT), delivered(TEXT, {"data": {}}), False),
        (delivered(TEXT), delivered(TEXT, says=[TEXT]), True),
        (delivered(TEXT, says=[TEXT]), delivered(says=[TEXT]), False),
        (delivered(TEXT, says=[{"data": {"a": 1}}]), delivered(TEXT, says=[{"data": {"a": "1"}}]), False),
        (delivered(PNG), delivered({"raw": "AA==", "mediaType": "Image/PNG; q=1"}), True),
        (delivered(PNG), delivered(PNG | {"mediaType": "image/gif"}), False),
        (delivered({"data": {"a": 1}}, {"data": {"b": 1}}), delivered({"data": {"a": 1}}), False),
        (delivered({"data": {"a": 1}}, {"data": {"b": 1}}), delivered({"data": {"b": 2}}, {"data": {"a": 2}}), True),
        (Outcome(is_direct=True, message={"parts": [TEXT]}), delivered(TEXT), False),
        (Outcome("InvalidParams", "no"), Outcome("InvalidParams", "never"), True),
        (Outcome("InvalidParams"), Outcome("Internal"), False),
        (Outcome(state="input-required"), Outcome(state="auth-required"), False),
    ],
)
def test_outcomes_and_kinds_of_part(recorded, live, is_same):
    assert (verdict(outcome_changes(recorded, live)) == "same") is is_same


@pytest.mark.parametrize(
    ("live", "expected"),
    [
        (["What colour would you like?", "And which size?"], "same"),
        (["Pick a shade.", "How big?"], "same"),
        (["Which colour?", "Colour noted. How big?"], "warns"),
        (["what size would you like"], ["the order of the questions"]),
        (["Which colour?", "Which colour?"], ["the order of the questions"]),
        (["Tell me the size, please.", "Now choose from our colours."], ["the order of the questions"] * 2),
    ],
)
def test_the_order_of_questions(live, expected):
    recorded = {0: "Which colour?", 1: "What size would you like?"}
    assert verdict(change for _, change in order_changes(recorded, dict(enumerate(live)))) == expected


def test_questions_in_a_language_without_spaces():
    assert len(list(order_changes({0: "要什么颜色", 1: "要什么尺寸"}, {0: "请选择尺寸", 1: "请选择颜色"}))) == 2


SELL = card()["skills"][0]
KEY = {"key": {"apiKeySecurityScheme": {"location": "header", "name": "X-Key", "description": "Ask us."}}}
NEEDS_KEY = [{"schemes": {"key": {}}}]
PAY = {"uri": "urn:pay", "params": {"currency": "EUR"}}
FULL = {
    "securitySchemes": KEY,
    "securityRequirements": NEEDS_KEY,
    "capabilities": {"streaming": True, "pushNotifications": True, "extensions": [PAY]},
}


def capable(**changes):
    return {"capabilities": FULL["capabilities"] | changes}


@pytest.mark.parametrize(
    ("changes", "place"),
    [
        ({"description": "New.", "version": "2", "url": "http://elsewhere/"}, None),
        ({"skills": [{"id": "wrap"}, SELL | {"description": "Sells.", "tags": ["paper", "ink"]}]}, None),
        ({"securityRequirements": [*NEEDS_KEY, {"schemes": {"other": {}}}]}, None),
        ({"defaultOutputModes": ["image/png", "text/plain"]}, None),
        (capable(extensions=[PAY, {"uri": "urn:new"}]), None),
        ({"capabilities": {"streaming": True, "push_notifications": True, "extensions": [PAY]}}, None),
        ({"skills": []}, "$.skills"),
        ({"skills": [SELL | {"outputModes": ["image/png"]}]}, ".outputModes"),
        ({"skills": [SELL | {"securityRequirements": NEEDS_KEY}]}, "].securityRequirements"),
        ({"defaultInputModes": ["application/json"]}, "$.defaultInputModes"),
        (capable(streaming=False), "$.capabilities"),
        (capable(extensions=[]), ".extensions"),
        (capable(extensions=[PAY | {"params": {"currency": "USD"}}]), ".params.currency"),
        (capable(extensions=[PAY, {"uri": "urn:new", "required": True}]), '"urn:new")]'),
        ({"supportedInterfaces": [{"url": "http://a/", "protocolBinding": "HTTP+JSON"}]}, "$.supportedInterfaces"),
        ({"securityRequirements": None}, "$.securityRequirements"),
        ({"securityRequirements": [{"schemes": {"key": {"list": ["admin"]}}}]}, "$.securityRequirements"),
        ({"securitySchemes": {"key": {"apiKeySecurityScheme": {"location": "header", "name": "X-Pass"}}}}, ".name"),
    ],
)
def test_what_a_card_offers(changes, place):
    found = verdict(card_changes(FetchedCard(card(**FULL)), FetchedCard(card(**FULL | changes))))
    assert found == "same" if place is None else [each[-len(place) :] for each in found] == [place]
