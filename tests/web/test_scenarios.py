"""Scenarios that the page runs, and the processes that they run in."""

import asyncio
import socket
import sys
from pathlib import Path

import psutil
import pytest
from web.client import api_client
from web.processes import have_ended, serving

from a2atap.scenario.runner import ScenarioOptions
from a2atap.scenario.stepping import process
from a2atap.scenario.stepping.progress import Launch
from a2atap.scenario.stepping.sources import Pasted
from a2atap.server.config import UpstreamTls
from a2atap.web.scenario_sessions import MAX_RUNNING
from support.cli import Tap, a2atap
from support.waiting import wait_for

WITH_A_PROGRAM = f"""
agents:
  - id: files
    command: echo $$ > pid; exec {sys.executable} -m http.server --bind 127.0.0.1 $PORT
flow:
  - advance: 1s
"""
SLOW_INNER_CALL = """
agents:
  - {id: front, replies: [{delegate: back}]}
  - {id: back, replies: [{text: done, duration: 1h}]}
  - {id: offer, replies: [{state: input-required, ttl: 2s}]}
flow:
  - {name: offer, to: offer, message: a}
  - {name: job, to: front, message: b, wait: false}
  - {get: offer, expect: {state: input-required}}
  - advance: 1h
  - {get: job, expect: {state: completed, response_contains: done}}
"""


def until(api, session, *states):
    def progress():
        found = api.get("scenarios/progress", params={"session": session}).json()
        return found["state"] in states and found

    return wait_for(progress, f"the states {states}")


def launch(text, seconds=30):
    return Launch(
        Pasted(text), False, ScenarioOptions(Path("a2atap.db"), UpstreamTls(), (), (), (), 0, seconds, 30, False)
    )


async def reaching(child, *states):
    async with asyncio.timeout(60):
        while child.progress.state not in states:
            await asyncio.sleep(0.02)
    return child.progress


@pytest.mark.parametrize("content, problem", [(None, "cannot read mine.yaml"), ("agents: 1", "mine.yaml:1:1: agents")])
def test_a_bad_file_is_reported_at_the_start(content, problem):
    if content:
        Path("mine.yaml").write_text(content)
    done = a2atap("web", "mine.yaml")
    assert done.returncode == 2 and problem in done.stderr


def test_a_named_file_may_run_a_program_which_ends_with_a_stop_and_with_the_server():
    Path(".well-known").mkdir()
    Path(".well-known/agent-card.json").write_text('{"name": "Files", "url": "http://127.0.0.1/", "skills": []}')
    Path("mine.yaml").write_text(WITH_A_PROGRAM)
    with Tap("web", "mine.yaml") as server, api_client(server.web) as api:
        assert api.get("scenarios").json()[0] == {"name": "1", "title": "mine.yaml", "is_bundled": False}
        for name in ("mine.yaml", str(Path("mine.yaml").absolute()), "2"):
            assert "no such scenario" in api.post("scenarios/start", json={"name": name}).json()["error"]
        assert api.get("scenarios/copy", params={"name": "1"}).status_code == 400
        assert "command line" in api.post("scenarios/start", json={"scenario": WITH_A_PROGRAM}).json()["error"]
        parent = serving(server.web)
        assert parent.children() == []

        def start():
            until(api, session := api.post("scenarios/start", json={"name": "1"}).json(), "paused")
            scenario = psutil.Process(int(Path("pid").read_text())).parent()
            return session, [scenario, *scenario.children(recursive=True)]

        def are_gone(started):
            return wait_for(lambda: have_ended(*started), "the processes to end")

        session, started = start()
        api.post("scenarios/stop", json={"session": session})
        assert are_gone(started) and until(api, session, "stopped")
        _, started = start()
        parent.kill()
        assert are_gone(started)


def test_only_a_few_run_at_a_time_and_all_end_with_the_server():
    with Tap("web") as server, api_client(server.web) as api:
        sessions = [api.post("scenarios/start", json={"name": "question"}).json() for _ in range(MAX_RUNNING + 1)]
        assert "for a newer one" in until(api, sessions[0], "stopped")["reason"]
        children = serving(server.web).children()
        assert len(children) == MAX_RUNNING
    assert not any(each.is_running() for each in children)


def test_scripted_agents_need_no_sdk(monkeypatch):
    async def run():
        child = await process.ScenarioProcess.start(launch(SLOW_INNER_CALL))
        progress = await reaching(child, "paused", "failed")
        await child.stop()
        return progress

    Path("a2a.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    assert asyncio.run(run()).state == "paused"


def test_a_pause_counts_against_no_ttl_and_no_timeout(warm_children):
    async def run():
        child = await process.ScenarioProcess.start(launch(SLOW_INNER_CALL, seconds=3))
        child.run_until(2)
        assert len((await reaching(child, "paused", "failed")).steps) == 2
        await asyncio.sleep(3)
        child.run_until(5)
        progress = await reaching(child, "passed", "failed")
        await child.stop()
        return progress

    progress = asyncio.run(run())
    assert [check.message for step in progress.steps for check in step.checks if check.status.text != "passed"] == []
    assert progress.state == "passed"


def test_an_idle_scenario_is_stopped_and_the_urls_on_a_pasted_card_are_never_called(warm_children, monkeypatch):
    async def run(url):
        card = f"{{url: '{url}', iconUrl: '{url}', supportedInterfaces: [{{url: '{url}', protocolBinding: JSONRPC}}]}}"
        text = f"agents: [{{id: a, card: {card}}}]\nflow: [{{to: a, message: hi}}, {{advance: 1s}}, {{advance: 1s}}]"
        child = await process.ScenarioProcess.start(launch(text))
        child.run_until(1)
        assert (await reaching(child, "paused", "failed")).steps[0].checks[0].status.text == "passed"
        monkeypatch.setattr(process, "IDLE_SECONDS", 0.2)
        child.run_until(2)
        progress = await reaching(child, "stopped")
        await child.stop()
        return progress

    with socket.create_server(("127.0.0.1", 0)) as canary:
        assert "nothing happened" in asyncio.run(run(f"http://127.0.0.1:{canary.getsockname()[1]}/")).reason
        canary.setblocking(False)
        with pytest.raises(BlockingIOError):
            canary.accept()
