"""Live lint gives a stream's repeated chunks fewer checks, and must still find what `a2atap lint` finds."""

import random
from dataclasses import replace

import pytest
from lint.cases.steps import FINISH

from a2atap.analysis.batch import play
from a2atap.analysis.tracker import Tracker
from a2atap.lint.linter import Linter
from support.linting import exchanges
from support.traffic import CUT, chunk, frames, poll, stream, subscribe, task

OPENING = {"task": task("WORKING")}
PLAIN = [chunk(text, append=True) for text in ("Paper ", "and ", 'a "pen" ', "ink.")]
ODD = [
    *(chunk(text, append=True) for text in ("", 7, "AKIAIOSFODNN7EXAMPLE ", "Paper " * 3)),
    chunk("Paper "),
    chunk("end", append=True, lastChunk=True),
    chunk("other", "a2", append=True),
    chunk("foreign", id="t2", append=True),
    chunk("unknown", append=True, colour="red"),
    FINISH,
]


def found(steps, *, is_live):
    linter = Linter(pytest.fail, is_live=is_live)
    for number, call in play(Tracker(recall=lambda peer, task_id: None, observer=linter), exchanges(steps)):
        call.id = number
    return linter.take() + linter.finish()


def test_live_lint_finds_the_same_in_any_stream_of_chunks():
    chance, rules = random.Random(1), set()
    for _ in range(40):
        runs = [[chance.choice(ODD if chance.random() < 0.25 else PLAIN)] * chance.randint(1, 3) for _ in range(6)]
        events = [OPENING, chunk("Paper "), *(event for run in runs for event in run), FINISH]
        steps = [chance.choice([stream, subscribe])(events), poll(task("COMPLETED"))]
        findings = found(steps, is_live=False)
        assert found(steps, is_live=True) == findings
        rules |= {finding.rule for finding in findings}
    assert len(rules) >= 8


@pytest.mark.parametrize("text", [b"AKIAIOSFODNN7EXAMPLE ", b"Paper Paper Paper Paper ", b"caf\xe9 "])
def test_a_fault_in_the_text_alone_of_a_repeated_chunk_is_found(text):
    def steps(last):
        chunks = frames([OPENING, chunk("Paper "), *[PLAIN[0]] * 3, chunk("LAST", append=True), FINISH])
        return [replace(stream([]), chunks=[each.replace(b"LAST", last) for each in chunks])]

    assert found(steps(b"ink."), is_live=True) == []
    assert found(steps(text), is_live=True) == found(steps(text), is_live=False) != []


def test_repeated_chunks_show_that_a_peer_was_not_silent():
    paced = [part for frame in frames([OPENING, chunk("Paper "), *PLAIN * 5]) for part in (frame, 4)]
    steps = [replace(stream([]), chunks=[*paced, CUT])]
    findings = found(steps, is_live=True)
    assert findings == found(steps, is_live=False)
    assert any("of silence" in finding.message for finding in findings)
