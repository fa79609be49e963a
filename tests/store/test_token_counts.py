"""The tokens of delegations and runs: seen in model calls, or declared by a peer, and never both."""

from contextlib import contextmanager
from dataclasses import replace

import pytest

from a2atap.model.traffic import CallerIdentity, ClientConnection
from a2atap.store.read.recording import Recording
from support.captured.steps import ALL, chat, play
from support.recordings import DB, record, recording, rows
from support.traffic import poll, send, stream, task, update

COST = "https://example.com/a2a/ext/cost-v1"
TRACED = {"traceparent": f"00-{'ab' * 16}-{'1' * 16}-01"}


def adk(prompt, answer, **more):
    counts = {"promptTokenCount": float(prompt), "candidatesTokenCount": float(answer), **more}
    return {"adk_invocation_id": "e-1", "adk_author": "agent", "adk_usage_metadata": counts}


def working(metadata):
    return {"statusUpdate": update("WORKING")["statusUpdate"] | {"metadata": metadata}}


@contextmanager
def delegating(session, peer, metadata=None):
    call_writer = session.ask(step := send(task("COMPLETED", metadata=metadata or {}), headers=TRACED), peer)
    yield
    session.finish(call_writer, step)


def tokens():
    return rows("delegations", "input_tokens", "output_tokens")


def totals():
    with Recording.open(DB) as opened:
        return opened.token_totals()


def test_each_delegation_has_its_own_model_calls_and_not_its_childrens():
    with recording("outer", "inner", capture=ALL) as session:
        play(session, "model", chat(tokens=(1000, 100)))
        with delegating(session, "outer", adk(999, 999)):
            refused = replace(chat(tokens=None, headers=TRACED), status=429)
            play(session, "model", refused, *[chat(tokens=(40, 7), headers=TRACED)] * 2)
            onward = {"traceparent": TRACED["traceparent"].replace("1" * 16, "2" * 16)}
            inner = session.ask(step := send(task("COMPLETED"), headers=onward), "inner")
            play(session, "model", chat(tokens=(5, 1), headers=onward))
            session.finish(inner, step)
    assert tokens() == [(80, 14), (5, 1)] and rows("delegations", "depth") == [0, 1]
    assert totals() == (1085, 115, True)


def test_a_declared_usage_is_left_out_if_it_may_include_a_model_call_below():
    onward = {"traceparent": TRACED["traceparent"].replace("1" * 16, "2" * 16)}
    with recording("outer", "inner", capture=ALL) as session, delegating(session, "outer", adk(100, 10)):
        inner = session.ask(step := send(task("COMPLETED"), headers=onward), "inner")
        play(session, "model", chat(headers=onward))
        session.finish(inner, step)
    assert tokens() == [(None, None), (40, 7)] and totals() == (40, 7, False)


def test_it_is_left_out_too_if_only_the_caller_of_that_model_call_is_known():
    from_inner = ClientConnection("1", "127.0.0.1", 1, CallerIdentity("inner", is_step=False))
    with recording("outer", "inner", capture=ALL) as session, delegating(session, "outer", adk(100, 10)):
        steps = [send(task("COMPLETED", id="linked"), headers=TRACED), send(task("COMPLETED", id="other"))]
        call_writers = [session.ask(step, "inner") for step in steps]
        play(session, "model", chat(), client=from_inner)
        for call_writer, step in zip(call_writers, steps, strict=True):
            session.finish(call_writer, step)
    assert rows("model_calls", "caller", "parent") == [("inner", None)]
    assert tokens() == [(None, None)] * 3 and totals() == (40, 7, False)


def test_a_model_call_of_unknown_origin_is_not_added_to_a_usage_that_may_include_it():
    with recording(capture=ALL) as session, delegating(session, "peer", adk(40, 7)):
        play(session, "model", chat())
    assert tokens() == [(40, 7)] and totals() == (40, 7, False)


@pytest.mark.parametrize("other", [chat(), chat(tokens=None, headers=TRACED)], ids=["unlinked", "no usage"])
def test_a_sum_with_an_unknown_part_is_null(other):
    with recording(capture=ALL) as session, delegating(session, "peer"):
        play(session, "model", chat(headers=TRACED), other)
    assert tokens() == [(None, None)]


def test_the_usage_of_a_peer_whose_calls_were_not_seen_adds_to_the_clients():
    with recording(capture=ALL) as session:
        play(session, "model", chat())
        session.play(send(task("COMPLETED", metadata=adk(100, 10, thoughtsTokenCount=5))), send(task("FAILED", id="2")))
    assert tokens() == [(100, 15), (None, None)] and totals() == (140, 22, True)


def test_adk_counts_each_model_call_once_however_often_it_is_repeated():
    events = [
        {"task": task("SUBMITTED")},
        *map(working, (adk(100, 3), adk(100, 10), adk(130, 20))),
        update("COMPLETED"),
    ]
    record(stream(events), *[poll(task("COMPLETED", metadata=adk(130, 20)))] * 2)
    assert tokens() == [(230, 30)]


def test_an_extension_gives_a_running_total():
    def so_far(state, count):
        return task(state, metadata={COST: {"usage": {"input_tokens": count, "output_tokens": 2}, "costUsd": 0.1}})

    record(send(so_far("WORKING", 10)), poll(so_far("COMPLETED", 25)), poll(so_far("COMPLETED", 25)))
    assert tokens() == [(25, 2)] and totals() == (25, 2, True)


def test_an_extension_may_use_a_data_part():
    part = {
        "data": {"usage": {"input_tokens": 8, "output_tokens": 2}},
        "metadata": {"mimeType": "application/x.cost-v1"},
    }
    record(send(task("COMPLETED") | {"artifacts": [{"artifactId": "a", "parts": [part]}]}))
    assert tokens() == [(8, 2)]


@pytest.mark.parametrize("declared", ["many", {"input_tokens": -1}, {"input_tokens": True}, {"input_tokens": 10**30}])
def test_what_is_not_a_count_is_unknown(declared):
    record(send(task("COMPLETED", metadata={"token_usage": declared})))
    assert tokens() == [(None, None)] and totals() == (None, None, True)


def test_the_depth_is_unknown_below_a_delegation_that_a_busy_peer_may_have_made():
    with recording("a", "b") as session, delegating(session, "a"):
        session.play(send(task("COMPLETED")), peer="b")
    assert rows("delegations", "depth") == [0, None]
