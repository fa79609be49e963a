"""A miss shows what changed against the nearest recording, and offers only flags that work."""

import shlex
import uuid
from itertools import pairwise

import pytest

from a2atap.model.traffic import Request
from support.captured.replay import Agent, call, chat


def history(turns, session):
    said = [{"role": "system", "content": f"session_id: {session}"}]
    for turn in range(turns):
        said += [f"question {turn}", {"role": "assistant", "content": f"answer {turn}"}]
    return said[:-1]


def test_a_miss_in_a_long_conversation_shows_only_the_changed_message():
    session = uuid.uuid4()
    agent = Agent(*(call(chat(*history(turn, session)), "ok") for turn in range(1, 60)))
    miss = agent.fetch(chat(*history(41, uuid.uuid4())[:-1], "something else"))
    assert miss.details[:4] == (
        "The nearest recording is model call 41 (- recorded, + live):",
        "  $.messages[81].content (user)",
        '    - "question 40"',
        '    + "something else"',
    )
    assert len(miss.details) == 5


def test_the_nearest_prompt_has_the_most_words_in_common():
    agent = Agent(*(call(chat(f"Book {what}"), "ok") for what in ("a room in Oslo", "a car in Rome", "two seats")))
    assert "model call 2" in agent.fetch(chat("Book a big car in Rome")).details[0]


def test_one_more_message_is_one_difference():
    miss = Agent(call(chat("a", "b", "c"), "ok")).fetch(chat("first", "a", "b", "c"))
    assert miss.details[1:] == (
        "  $.messages[0]",
        '    + {"content": "first", "role": "user"}',
        "If you meant that, record the cassette again.",
    )


@pytest.mark.parametrize(
    "recorded, live, flags",
    [
        (chat("Today is 2026-05-11"), chat("Today is 2026-05-12"), ["--mask", "date"]),
        (chat(f"Order {uuid.uuid4()}"), chat(f"Order {uuid.uuid4()}"), ["--mask", "uuid"]),
        (chat("hi", seed=1), chat("hi", seed=2), ["--ignore", "$.seed"]),
        (chat("at 10:00", seed=1), chat("at 10:01"), ["--mask", "time", "--ignore", "$.seed"]),
        (Request("GET", "http://a/?q=x"), Request("GET", "http://a/?q=y"), ["--ignore", "$.url_query.q"]),
        (Request("GET", "http://a/2026-05-11"), Request("GET", "http://a/2026-05-12"), ["--mask", "date"]),
    ],
)
def test_the_offered_flags_make_the_request_match(recorded, live, flags):
    assert shlex.split(str(Agent(call(recorded, b"ok")).fetch(live)).partition("add: ")[2]) == flags
    masks, ignore = ([value for flag, value in pairwise(flags) if flag == name] for name in ("--mask", "--ignore"))
    assert Agent(call(recorded, b"ok"), masks=masks, ignore=ignore).fetch(live) == b"ok"


def test_no_flag_is_offered_for_another_address():
    miss = str(Agent(call(Request("GET", "http://a/cats"), b"ok")).fetch(Request("GET", "http://a/dogs")))
    assert '+ "http://a/dogs"' in miss and "add: " not in miss


def test_a_miss_shows_no_secret_and_no_control_character():
    key = "sk-4be1907cd2a35f68"
    live = chat({"role": "\x1b[2J", "content": f"\x1b[2J {key}"}, headers=(("Authorization", f"Bearer {key}"),))
    miss = str(Agent(call(chat("hi"), "ok")).fetch(live))
    assert "[redacted]" in miss and key not in miss and "\x1b" not in miss
