from dataclasses import replace

import pytest

from a2atap.replay.matching.misses import Miss
from a2atap.replay.replayer import Replayer, replay_setup
from support.captured.replay import Agent, call, cassette_with, chat
from support.traffic import send, task


def with_secret_env(*calls):
    cassette = cassette_with(*calls)
    return replace(cassette, setup=replace(cassette.setup, secret_env=("KEY",)))


@pytest.mark.parametrize("dummy", ["x", "test", "dummy", "placeholder"])
def test_a_dummy_in_a_secret_variable_is_not_hidden_in_other_text(monkeypatch, dummy):
    monkeypatch.setenv("KEY", dummy)
    prompt = "Fix the latest dummy placeholder"
    cassette = with_secret_env(call(chat(prompt), "fixed"), call(chat("Log in with [redacted]."), "done"))
    setup = replay_setup(cassette, secret_env=["KEY"])
    assert setup.secret_env == ()
    agent = Agent()
    agent.replayer = Replayer(cassette, setup)
    assert [agent.ask(prompt), agent.ask(f"Log in with {dummy}.")] == ["fixed", "done"]
    assert prompt in "".join(agent.fetch(chat(prompt + "!")).details)


def test_a_dummy_is_told_by_a2a_calls_too(monkeypatch):
    monkeypatch.setenv("KEY", "x")
    assert replay_setup(with_secret_env(send("Fix it", task("COMPLETED")))).secret_env == ()


@pytest.mark.parametrize("secret", ["1234", "changeme", "hunter", "a8Xk29fLq0Zm3Tt7"])
def test_a_weak_secret_is_still_hidden(monkeypatch, secret):
    monkeypatch.setenv("KEY", secret)
    cassette = with_secret_env(call(chat("Use [redacted] or a8Xk29fLq0Zm3Tt7", seed=991234), "done"))
    assert replay_setup(cassette).secret_env == ("KEY",)


@pytest.mark.parametrize("name", ["key", "github_token", "authorization_token", "webhookSecret"])
def test_a_dummy_matches_a_key_in_a_field_whose_name_alone_hides_nothing(name):
    agent = Agent(call(chat("Hi", auth={name: "a8Xk29fLq0Zm3Tt7"}), "Hello"))
    assert agent.ask("Hi", auth={name: "dummy"}) == "Hello"


def test_an_ordinary_value_in_such_a_field_still_counts():
    agent = Agent(call(chat("Hi", find={"key": "test"}), "Hello"))
    assert agent.ask("Hi", find={"key": "test"}) == "Hello"
    assert isinstance(agent.fetch(chat("Hi", find={"key": "example"})), Miss)
