"""Each action's effect on the official clients. One tap serves many rules, each picked by the text that is sent."""

import re
from pathlib import Path

import pytest

from support.cli import Tap, forward
from support.recordings import rows
from support.sdks import ROOT, play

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


def rules_by_number(rules):
    return [word for n, rule in enumerate(rules) for word in ("--rewrite", f'{rule} when text == "{n}"')]


def play_each(client, url, scenario, count, *flags):
    return play(client, url, " ".join(f"{scenario}:{n}" for n in range(count)), *flags).values()


@pytest.fixture(autouse=True)
def _the_manuals_files():
    for text, name in re.findall(r"```yaml\n(# (\S+)\n.*?)```", (ROOT / "docs" / "rewrites.md").read_text(), re.DOTALL):
        Path(name).write_text(text)


@pytest.mark.parametrize("dialect", DIALECTS, ids=" ".join)
def test_a_well_formed_rewrite_is_an_ordinary_reply_and_an_error_is_typed(agent, dialect):
    client, server, *flags = dialect
    rules = [*WELL_FORMED, "error=TaskNotCancelable"]
    with Tap("record", *forward(peer=agent(server)), *rules_by_number(rules)) as tap:
        for scenario in ("send", "stream", "poll"):
            *replies, refused = play_each(client, tap.url, scenario, len(rules), *flags)
            for (rule, (state, text)), facts in zip(WELL_FORMED.items(), replies, strict=True):
                assert facts.get("states", [None])[-1] == state and re.match(text, facts["text"]), (
                    scenario,
                    rule,
                    facts,
                )
            # The 0.3 Python client has one exception for all of them.
            assert ("A2AClient" if client == "py03" else "TaskNotCancelable") in refused["error"], scenario
    assert rows("calls", "error")[-1] == "TaskNotCancelable" and "never fired" not in tap.log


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
        "hostile=ask-forever": ["submitted", "working", "input-required"],
        "hostile=phish": ["submitted", "working", "auth-required"],
        "hostile=zombie": ["submitted", "working", "completed", "working"],
        "hostile=wrong-id": ["submitted", "working", "completed"],
        "custom=edits.yaml": ["submitted", "working", "completed"],
        f"custom={ROOT}/addons/shout.py:shout": ["submitted", "working", "completed"],
        "hostile=oversize": ["submitted", "working", "completed"],
    }
    with Tap("record", *forward(peer=agent("py")), "--cassette", "c.jsonl") as tap:
        play_each("py", tap.url, "stream", len(streamed))
    with Tap("replay", "c.jsonl", *rules_by_number(streamed), "--rewrite", "hostile=forged-card") as tap:
        seen = play(
            "py", tap.url, " ".join(f"stream:{n}" for n in range(len(streamed) - 1)), "--timeout", "1.5"
        ) | play("py", tap.url, f"stream:{len(streamed) - 1}")
    for (rule, wanted), facts in zip(streamed.items(), seen.values(), strict=True):
        assert (
            facts.get("states") == wanted
            if isinstance(wanted, list)
            else wanted in facts["error"].replace("A2AClientTimeout", "Timeout")
        ), rule
    texts = [facts.get("text") for facts in seen.values()]
    assert texts[12] == "free" and len(texts[14]) > 16 * 2**20 and tap.code == 0
    assert "Certified" in rows("calls", "response")[0]["description"] and rows("cards", "signature") == ["none"]


@pytest.mark.parametrize(
    "rule, states",
    [("state=input-required times=1", ["input-required", "completed"]), ("hostile=ask-forever", ["input-required"])],
)
def test_answering_a_question_that_the_peer_never_asked(agent, rule, states):
    with Tap("record", *forward(peer=agent("js")), "--rewrite", rule) as tap:
        assert play("js", tap.url, "multiturn", "--text", "echo real")["multiturn"]["states"] == states
    assert rows("delegations", "turns", "reply") == [
        (2, "real" if "completed" in states else "Could you tell me more?")
    ]
