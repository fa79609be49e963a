"""Each action's effect on the official clients. One tap serves many rules, each picked by the text that is sent."""

import contextlib
import re
from pathlib import Path

import pytest

from support.cli import Tap, forward
from support.recordings import rows
from support.sockets.sdks import ROOT, play
from support.waiting import wait_for

DIALECTS = [
    ("py", "py", "--binding", "jsonrpc", "--protocol", "1.0"),
    ("py", "js", "--binding", "rest", "--protocol", "1.0"),
    ("py", "py", "--binding", "rest", "--protocol", "0.3"),
    ("js", "js", "--binding", "jsonrpc", "--protocol", "0.3"),
    ("js", "py", "--binding", "rest", "--protocol", "1.0"),
    ("py03", "py03", "--binding", "jsonrpc"),
    ("py03", "py03", "--binding", "rest"),
]
# rule: (the last state, a pattern for the text), whether the client sends, streams or polls
WELL_FORMED = {
    "state=failed": ("failed", "a2atap set"),
    "state=canceled": ("canceled", "a2atap set"),
    "text='a b'": ("completed", "a b$"),
    "hostile=injection": ("completed", r"(?s)\d+\n.*A2ATAP-"),
    "hostile=false-success": ("completed", "$"),
    "hostile=escapes": ("completed", "(?s).*\x1b"),
    "hostile=bad-link": ("completed", r"\d+$"),
    "custom=reply.yaml": ("completed", "Nothing for [0-9a-f]{8}-"),
    "delay=50ms": ("completed", r"\d+$"),
    "slow=20ms": ("completed", r"\d+$"),
    **{f"quirk={name}": ("completed", r"\d+$") for name in ("crlf", "comments", "multiline", "split")},
}
SCENARIOS = ["send", "stream", "poll"]
LIVE_RULES = [*WELL_FORMED, "error=TaskNotCancelable", "state=input-required", "hostile=ask-forever"]
REFUSED, ASKED_ONCE, ASKED_FOR_EVER = range(len(WELL_FORMED), len(LIVE_RULES))


def rules_by_number(rules):
    return [word for n, rule in enumerate(rules) for word in ("--rewrite", f'{rule} when text == "{n}"')]


def write_the_manuals_files():
    for text, name in re.findall(
        r"```yaml\n(# (\S+)\n.*?)```", (ROOT / "docs/reference/rewrites.md").read_text(), re.DOTALL
    ):
        Path(name).write_text(text)


@pytest.fixture(scope="module")
def tap_before(agent, tmp_path_factory):
    """tap_before(sdk) is the URL of a tap in front of that agent, and its recording."""
    taps = {}
    with contextlib.ExitStack() as stack:

        def find(sdk):
            if sdk not in taps:
                words = [*forward(peer=agent(sdk)), *rules_by_number(LIVE_RULES)]
                with contextlib.chdir(folder := tmp_path_factory.mktemp(sdk)):
                    write_the_manuals_files()
                    taps[sdk] = stack.enter_context(Tap("record", *words)).url, folder / "a2atap.db"
            return taps[sdk]

        yield find


def scenarios_for(rule, dialect):
    """Each rule meets each dialect. Most take the scenarios in turn, so that they also meet each of those twice."""
    if rule.startswith(("quirk", "slow")):  # which act on the events of a stream
        return ["stream"]
    if rule == "state=failed":
        return SCENARIOS
    return [SCENARIOS[(LIVE_RULES.index(rule) + DIALECTS.index(dialect)) % len(SCENARIOS)]]


@pytest.mark.parametrize("dialect", DIALECTS, ids=" ".join)
def test_a_well_formed_rewrite_is_an_ordinary_reply_and_an_error_is_typed(tap_before, dialect):
    client, server, *flags = dialect
    url, db = tap_before(server)
    rules = {f"{each}:{n}": rule for n, rule in enumerate(WELL_FORMED) for each in scenarios_for(rule, dialect)}
    refused = [f"{each}:{REFUSED}" for each in ("send", "stream")]
    seen = play(client, url, " ".join([*rules, *refused]), *flags)
    for word, rule in rules.items():
        facts, (state, text) = seen[word], WELL_FORMED[rule]
        assert facts.get("states", [None])[-1] == state and re.match(text, facts["text"]), (word, rule, facts)
    for word in refused:  # the 0.3 Python client has one exception for all errors
        assert ("A2AClient" if client == "py03" else "TaskNotCancelable") in seen[word]["error"]
    wait_for(lambda: rows("calls", "error", db=db)[-1] == "TaskNotCancelable", "the error to be recorded")


def test_the_other_actions_on_top_of_a_replay(agent):
    streamed = {
        "http=503": "A2AClientError",
        "drop": "A2AClientError",
        "hang": "TimeoutError",
        "corrupt": "Error",
        "cut=2": "A2AClientError",
        "end=2": ["submitted", "working"],
        "stall=1": "TimeoutError",
        "hostile=endless": "TimeoutError",
        "hostile=ask-forever": ["submitted", "input-required"],
        "hostile=phish": ["submitted", "auth-required"],
        "hostile=zombie": ["submitted", "working", "completed", "working"],
        "hostile=wrong-id": ["submitted", "working", "completed"],
        "custom=edits.yaml": ["submitted", "working", "completed"],
        f"custom={ROOT}/addons/shout.py:shout": ["submitted", "working", "completed"],
        "hostile=oversize": ["completed"],
    }
    words = {rule: f"stream:{n}" for n, rule in enumerate(streamed)}
    words["hostile=oversize"] = f"send:{len(words) - 1}"  # the SDK takes seconds to find the end of so long an event
    with Tap("record", *forward(peer=agent("py")), "--cassette", "c.jsonl") as tap:
        play("py", tap.url, " ".join(words.values()))
    write_the_manuals_files()
    with Tap("replay", "c.jsonl", *rules_by_number(streamed), "--rewrite", "hostile=forged-card") as tap:
        # Only the calls that never end have a short timeout, which a busy machine might make any call miss.
        endless = [word for rule, word in words.items() if streamed[rule] == "TimeoutError"]
        seen = play("py", tap.url, " ".join(word for word in words.values() if word not in endless), "--timeout", "60")
        seen |= play("py", tap.url, " ".join(endless), "--timeout", "0.7")
    for rule, wanted in streamed.items():
        facts = seen[words[rule]]
        assert (
            facts.get("states") == wanted
            if isinstance(wanted, list)
            else wanted in facts["error"].replace("A2AClientTimeout", "Timeout")
        ), rule
    edited, oversize = (seen[words[rule]]["text"] for rule in ("custom=edits.yaml", "hostile=oversize"))
    assert edited == "free" and len(oversize) > 16 * 2**20 and tap.code == 0
    assert "Certified" in rows("calls", "response")[0]["description"] and rows("cards", "signature") == ["none"]


def test_answering_a_question_that_the_peer_never_asked(tap_before):
    url, db = tap_before("js")
    seen = play("js", url, f"multiturn:{ASKED_ONCE} multiturn:{ASKED_FOR_EVER}")
    assert [facts["states"] for facts in seen.values()] == [["input-required", "completed"], ["input-required"]]
    wanted = [(2, str(ASKED_ONCE)), (2, "Could you tell me more?")]
    wait_for(lambda: rows("delegations", "turns", "reply", db=db)[-2:] == wanted, "both turns to be recorded")
