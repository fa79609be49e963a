"""The name of this file keeps it out of the default tests, since it installs seven frameworks."""

import json
import secrets
from pathlib import Path
from typing import NamedTuple

import pytest

from a2atap.demo.processes import free_ports
from frameworks.environment import AGENTS, ANSWER, EXAMPLES, QUESTION, Ports, a2atap, install, record, variables

PROVIDERS = {"adk": "gemini", "langgraph": "anthropic", "strands": "bedrock"}
USES_MCP = ("langgraph", "pydantic-ai")


class RecordedAgent(NamedTuple):
    name: str
    command: list[str]
    ports: Ports
    home: Path
    key: str
    output: str

    def replay(self, question):
        env = variables(self.ports, "another-dummy-key", self.home)
        return a2atap(
            "replay", self.home / "trip.jsonl", "--offline", "--strict", "--", *self.command, question, env=env
        )

    def rows(self, source, *flags):
        done = a2atap("query", source, "--json", *flags, env={"HOME": str(self.home)})
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)


@pytest.fixture(scope="module", params=AGENTS)
def agent(request, tmp_path_factory):
    """A framework's agent, once it has been recorded and all of its servers have stopped."""
    command, home = install(request.param), tmp_path_factory.mktemp(request.param)
    ports, key = Ports(**free_ports(*Ports._fields)), secrets.token_hex(20)
    output = record(command, home / "trip.jsonl", ports, key, home)
    return RecordedAgent(request.param, command, ports, home, key, output)


def test_its_calls_are_decoded(agent):
    model_calls = agent.rows("model_calls", "--run", "1")
    assert {call["provider"] for call in model_calls} == {PROVIDERS.get(agent.name, "openai")}
    assert all(call["text"] and call["input_tokens"] and call["output_tokens"] for call in model_calls)
    assert ANSWER in model_calls[-1]["reply"]
    assert agent.rows("delegations", "--run", "1")[-1]["state"] == "completed"
    tool_calls = [(call["tool"], call["arguments"]) for call in agent.rows("tool_calls", "--run", "1")]
    assert tool_calls == ([("weather", {"city": "Lisbon"})] if agent.name in USES_MCP else [])


def test_it_replays_offline_with_the_same_output(agent):
    done = agent.replay(QUESTION)
    assert (done.returncode, done.stdout) == (0, agent.output), done.stderr


def test_a_changed_question_is_a_quick_miss(agent):
    done = agent.replay(QUESTION.replace("Lisbon", "Porto"))
    assert done.returncode != 0 and ANSWER not in done.stdout
    assert "miss" in done.stderr and "Porto" in done.stderr
    # No client library retries a miss. CrewAI itself tries a failed task twice more.
    assert len(agent.rows("model_calls")) == (3 if agent.name == "crewai" else 1), done.stderr


def test_the_key_is_nowhere_on_disk(agent):
    files = [path for path in agent.home.rglob("*") if path.is_file()]
    assert {"trip.jsonl", "a2atap.db"} <= {path.name for path in files}
    assert [path for path in files if agent.key.encode() in path.read_bytes()] == []


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_committed_cassette_replays(name, tmp_path):
    flags = [EXAMPLES[name] / "trip.jsonl", "--offline", "--strict"]
    done = a2atap("replay", *flags, "--", *install(name), QUESTION, env=variables(Ports(), "dummy", tmp_path))
    assert done.returncode == 0 and ANSWER in done.stdout, done.stderr
