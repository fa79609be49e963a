import json
import signal
from pathlib import Path

import psutil

from support import forking
from support.cli import command_line
from support.recordings import on_disk, rows
from support.scenarios import Run, with_warm_python, written
from support.sockets.sdks import PEERS, program
from support.waiting import free_port, wait_for

AGENT = f"python {PEERS / 'py_agent.py'} --port $PORT"
WITH_A_STUBBORN_CHILD = f"setsid sh -c 'trap \"\" TERM; echo $$ > child; exec sleep 100' & {AGENT}"


def is_gone(pid_file):
    try:
        return psutil.Process(int(Path(pid_file).read_text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_an_agent_that_will_not_start_shows_its_stderr():
    run = Run("""
        agents: [{id: shop, command: "echo no module named ink >&2; exit 7"}]
        flow: [{to: shop, message: hi}]
        """)
    assert run.code == 3 and "shop did not start" in run.log and "code 7" in run.log and "named ink" in run.log
    assert run.statuses == ["failed"] and "named ink" not in run.message("the network")


def test_an_agent_that_serves_no_card_is_given_up_and_ended():
    scenario = """
        agents: [{id: shop, command: "echo $$ > pid; exec sleep 100"}]
        flow: [{to: shop, message: hi}]
        """
    run = Run(scenario, "--start-timeout", "0.5")
    assert run.code == 3 and "served no card" in run.log and "$PORT" in run.log and is_gone("pid")


def test_an_external_agent_out_of_reach_is_no_failed_check():
    run = Run(f"""
        agents: [{{id: shop, url: "http://127.0.0.1:{free_port()}"}}]
        flow: [{{to: shop, message: hi}}]
        """)
    assert run.code == 3 and "shop" in run.log + str(run.checks)


def test_ctrl_c_ends_the_agents_with_their_children():
    written(
        "scenario.yaml",
        f"""
        agents:
          - id: shop
            command: |
              {WITH_A_STUBBORN_CHILD}
          - {{id: slow, replies: [{{duration: 1h}}]}}
        flow: [{{to: shop, message: echo hi}}, {{to: slow, message: hi}}]
        """,
    )
    with Path("log").open("w") as log:
        process = forking.start(command_line("run", "scenario.yaml"), env=with_warm_python(), stdout=log, stderr=log)
    try:
        wait_for(lambda: "1. → shop" in Path("log").read_text(), "the first step")
        assert not is_gone("child")
        process.send_signal(signal.SIGINT)
        assert process.wait(15) == 130
    finally:
        process.kill()
    assert is_gone("child") and "Traceback" not in Path("log").read_text()


def test_a_file_in_the_style_of_a2a_testbed():
    written(
        "bob/main.py",
        f"""
        import json, runpy, sys
        given = dict(zip(sys.argv[1::2], sys.argv[2::2]))
        assert json.load(open(given["--scripts"])) == {{"ping": "pong"}}
        assert json.load(open(given["--agent-card"]))["name"] == "Bob"
        sys.argv[1:] = ["--port", given["--port"]]
        runpy.run_path({str(PEERS / "py_agent.py")!r}, run_name="__main__")
        """,
    )
    written("bob.json", '{"name": "Bob"}')
    run = Run("""
        name: two runtimes
        mode: realistic
        agents:
          - {id: alice, runtime: python_inproc, scripts: {hello: Hello to you.}}
          - {id: bob, card: bob.json, runtime: python_subproc, source: bob, scripts: {ping: pong}}
        flow:
          - {from: bob, to: alice, action: grant, expect: {response_status: 200, response_contains: "action: grant"}}
          - {from: bob, to: alice, message: HELLO there, expect: {response_contains: Hello to you.}}
          - {from: alice, to: bob, message: echo ink, expect: {response_contains: ink}}
        reports: [{format: markdown, path: out/report.md}, {format: svg-badge, path: out/badge.svg}]
        """)
    assert run.code == 0 and run.statuses == ["passed"] * 3
    assert "alice" in Path("out/report.md").read_text() and "<svg" in Path("out/badge.svg").read_text()


def test_the_nodejs_runtime_of_a2a_testbed():
    agent = json.dumps(program("js", "agent")[1])
    written("bob/index.js", f"process.argv.splice(2, 4); import({agent});")  # its --port is the last flag
    run = Run("""
        agents: [{id: bob, runtime: nodejs, source: bob}]
        flow: [{to: bob, message: echo ink, expect: {state: completed, response_contains: ink}}]
        """)
    assert (run.code, run.statuses) == (0, ["passed"])


def test_a_credential_that_an_agent_is_handed_stays_off_the_disk():
    scenario = f"""
        agents:
          - id: shop
            command: {AGENT}
            env: {{MODEL_API_KEY: "${{TILL}}", USE_AUTH: "${{FLAG}}", CREDENTIALS: "${{CITY}}/key.json"}}
        flow: [{{to: shop, message: echo till-7731-code on Rotterdam}}]
        """
    assert Run(scenario, env={"TILL": "till-7731-code", "FLAG": "on", "CITY": "Rotterdam"}).code == 0
    Path("scenario.yaml").unlink()
    assert b"till-7731-code" not in on_disk() and rows("delegations", "reply")[0].endswith("] on Rotterdam")
