"""Streams that are open at the same time, which the cases' calls, one after another, can't show."""

from dataclasses import replace

import pytest
from lint.cases.steps import FINISH

from a2atap.lint.linter import lint
from support.linting import exchanges
from support.traffic import chunk, frames, stream, subscribe, task

A, B, C = (chunk(text, text) for text in "abc")


def overlapping(first, second, pause=0):
    """The findings for a send's stream, and for a subscription that opens before the send's updates come.

    `pause` is the seconds for which the send's last update is held back.
    """
    opening = {"task": task("WORKING")}
    send = replace(
        stream([]), chunks=[*frames([opening]), 0.5, *frames(first[:-1]), pause, *frames([first[-1], FINISH])]
    )
    [(_, sent)] = exchanges([send])
    [(_, subscribed)] = exchanges(
        [replace(subscribe([]), chunks=[0.1, *frames([opening]), 0.5, *frames([*second, FINISH])])]
    )
    return list(lint([(1, sent), (2, replace(subscribed, at=sent.at + 0.05))], is_over=True))


@pytest.mark.parametrize("second, position", [([A, C], 3), ([A, C, B], 2)])
def test_a_stream_that_skips_or_swaps_updates_has_diverged(second, position):
    [found] = overlapping([A, B, C], second)
    assert found.rule == "stream/diverged" and f"update {position}," in found.message


@pytest.mark.parametrize("second", [[A, B, C], [C], []])
def test_a_stream_that_joins_late_has_not(second):
    assert overlapping([A, B, C], second) == []


def test_a_subscriber_that_gets_the_last_chunk_first_does_not_make_the_senders_copy_stray():
    chunks = [chunk("Paper "), chunk("and ink.", append=True, lastChunk=True)]
    assert overlapping(chunks, chunks, pause=2) == []
