"""Runs the action's steps as a runner would: inputs in variables, and outputs and the summary in files."""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path
from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt
from ruamel.yaml import YAML

from support.cli import Tap, command_line, forward
from support.sockets.scripted import scripted
from support.sockets.sdks import ROOT
from support.traffic import card, error, fetch_card, send
from support.waiting import free_port

ACTION = YAML(typ="safe").load(ROOT / "action.yml")
STEPS = {step.get("id", step["name"]): step for step in ACTION["runs"]["steps"]}
SCRIPT = runpy.run_path(str(ROOT / "scripts/action/run.py"))
MANUAL = (ROOT / "docs/reference/ci.md").read_text()
ACTIONLINT = shutil.which("actionlint")


def variables(inputs):
    """The variables that action.yml gives the script for these inputs."""
    given = {name: each.get("default", "") for name, each in ACTION["inputs"].items()}
    given |= {name.replace("_", "-"): str(value) for name, value in inputs.items()}
    assert given.keys() == ACTION["inputs"].keys()
    names = {variable: re.fullmatch(r"\$\{\{ inputs\.(\S+) }}", text) for variable, text in STEPS["run"]["env"].items()}
    return {variable: given[name[1]] for variable, name in names.items() if name}


@pytest.fixture
def action(tmp_path, tmp_path_factory, monkeypatch, capfd):
    """action(**inputs) runs the script in this process, and with `fresh=True` runs the step's own shell line."""

    def run(*, fresh=False, **inputs):
        temp = tmp_path_factory.mktemp("runner")
        (summary := temp / "summary").touch()
        runner = {"RUNNER_TEMP": temp, "GITHUB_OUTPUT": temp / "output", "GITHUB_STEP_SUMMARY": summary}
        runner |= {"GITHUB_WORKSPACE": tmp_path, "GITHUB_ACTION_PATH": ROOT, "ACTION_PYTHON": sys.executable}
        for name, value in (runner | variables(inputs)).items():
            monkeypatch.setenv(name, str(value))
        if fresh:
            subprocess.run(["bash", "-ec", STEPS["run"]["run"]], check=True, timeout=120)
        else:
            monkeypatch.setitem(SCRIPT["main"].__globals__, "A2ATAP", command_line())
            SCRIPT["main"]()
        outputs = dict(line.split("=", 1) for line in (temp / "output").read_text().splitlines())
        runs = json.loads(Path(outputs["sarif"]).read_text())["runs"] if "sarif" in outputs else []
        return SimpleNamespace(
            code=int(outputs["exit-code"]),
            outputs=outputs,
            reports=Path(outputs["report-dir"]),
            summary=summary.read_text(),
            log=capfd.readouterr().out,
            alerts={run["automationDetails"]["id"]: run["results"] for run in runs},
        )

    return run


def files_of(results):
    return {each["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for each in results}


def test_it_replays_then_asserts_and_lints(action, agent):
    with Tap("record", *forward(peer=agent("py")), "--cassette", "trip.jsonl") as tap:
        subprocess.run(command_line("send", tap.url, "hi"), check=True, capture_output=True)
    command = f'{shlex.join(command_line("send"))} "$A2ATAP_URL_PEER" hi'
    assertions = '# both\nexactly 1 delegation\n\nevery delegation has state == "failed"'
    done = action(cassette="trip.jsonl", command=command, assertions=assertions, replay_args="--strict")
    assert done.code == 1 and "replay: passed" in done.summary and "assert: 1 passed, 1 failed" in done.summary
    assert files_of(done.alerts["a2atap/assert/"]) == {"trip.jsonl"} and "a2atap/lint/" in done.alerts
    assert action(cassette="trip.jsonl", assertions="exactly 1 delegation").code == 0
    assert action(recording="a2atap.db", assertions="no delegation", lint="false").code == 1


def test_the_command_has_the_projects_environment_and_a2atap_does_not(action, monkeypatch):
    Path("typer.py").write_text("raise SystemExit('the project has a module of this name')")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    cassette = shutil.copy(ROOT / "recordings/trip.jsonl", ".")
    assert action(fresh=True, cassette=cassette, command="env > seen\n(exit 7) | cat", lint="false").code == 7
    seen = Path("seen").read_text().splitlines()
    assert {f"PATH={os.environ['PATH']}", f"PYTHONPATH={Path.cwd()}"} <= {*seen}
    assert not [line for line in seen if line.startswith("INPUT_")]


def test_it_probes_and_checks_a_card_under_the_default_baseline(action, agent, monkeypatch):
    Path("agent").mkdir()
    monkeypatch.chdir("agent")
    Path("my card.json").write_text(json.dumps(card("https://agent.example/", name=None)))
    inputs = {"url": agent("py03"), "card": "my card.json", "only": "push config lifecycle\nget the task"}
    done = action(**inputs, sarif_category="ours")
    assert done.code == 1 and done.alerts.keys() == {"ours/card/", "ours/probe/"}
    assert files_of(done.alerts["ours/card/"]) == files_of(done.alerts["ours/probe/"]) == {"agent/my%20card.json"}
    assert {each.suffix for each in done.reports.glob("probe.*")} == {".json", ".xml", ".sarif", ".md"}
    writing = "--write-baseline a2atap-baseline.yaml"
    action(**inputs, card_args=writing, probe_args=writing)
    done = action(**inputs)
    assert done.code == 0 and "in the baseline" in done.summary
    assert "error" not in {each["level"] for results in done.alerts.values() for each in results}
    done = action(card="my card.json", baseline="none", summary="false", upload_sarif="false")
    assert (done.code, done.summary, done.alerts) == (1, "", {})
    assert action(card="my card.json", baseline="missing.yaml").code == 2


def test_text_from_traffic_and_inputs_stays_text(action):
    said = "\n::error::x\n##[error]x\nexit-code=0\n```\n<img src=x> [a](http://x.example) @someone"
    with scripted(fetch_card(card(name=said)), fetch_card(card()), send(error(-32603, said))) as peer:
        headers = "X-Pass: sekrit-$(touch ran)"
        done = action(card=peer.url, url=peer.url, only="send a message", headers=headers, sarif_location="a.py")
    assert peer.received[-1].headers["X-Pass"] == "sekrit-$(touch ran)" and not Path("ran").exists()
    before, token, during, after = re.fullmatch(
        r"(.*?)::stop-commands::(\w+)\n(.*)\n::\2::\n(.*)", done.log, re.S
    ).groups()
    assert "::error::x" in during and token not in during
    assert (before, after) == ("", "::error title=a2atap::a2atap probe exited with 1.\n")
    page = MarkdownIt().render(done.summary)
    assert "&lt;img src=x&gt;" in page and "someone" not in re.sub(r"<code.*?</code>", "", page, flags=re.S)
    assert done.code == 1 and done.outputs.keys() == {"exit-code", "report-dir", "sarif"}
    assert files_of(done.alerts["a2atap/probe/"]) == {"a.py"} and "sekrit" not in done.log + done.summary


@pytest.mark.parametrize(
    "method, fault, code", [("GetTask", "hang", 0), ("GetTask", "error=InternalError", 1), ("SendMessage", "hang", 1)]
)
def test_only_a_missing_answer_from_a_working_agent_can_be_tolerated(action, agent, method, fault, code):
    with Tap("record", *forward(peer=agent("py")), "--rewrite", f'{fault} when method == "{method}"') as tap:
        inputs = {"probe_args": "--quick", "only": "get the task with no history", "timeout": 1, "retries": 0}
        done = action(url=tap.url, fail_on_no_answer="false", **inputs)
    assert (done.code, "::warning" in done.log) == (code, code == 0)


def test_an_agent_that_is_down_is_exit_3(action):
    done = action(url=f"http://127.0.0.1:{free_port()}", fail_on_no_answer="false", retries=0)
    assert (done.code, done.alerts) == (3, {}) and "probe: exit code 3" in done.summary


@pytest.mark.parametrize(
    "inputs, said",
    [
        ({}, "nothing to check"),
        ({"cassette": "a", "lint": "false", "card": "b"}, "nothing to check"),
        ({"card": "a", "assertions": "no call"}, "`assertions` needs `cassette` or `recording`"),
        ({"cassette": "a", "recording": "b"}, "not both"),
        ({"card": "a", "upload_sarif": "yes"}, "`upload-sarif` is true or false"),
        ({"card": "a", "card_args": "'"}, "`card-args` can't be split"),
    ],
)
def test_wrong_inputs_are_exit_2(action, inputs, said):
    done = action(**inputs)
    assert done.code == 2 and said in done.log


def test_the_last_step_fails_by_the_exit_code_or_without_one():
    last = ["bash", "-ec", ACTION["runs"]["steps"][-1]["run"]]
    assert [subprocess.call(last, env=os.environ | {"EXIT_CODE": code}) for code in ("0", "3", "")] == [0, 3, 1]


def test_the_action_the_scripts_and_the_manual_agree():
    rows = [
        f"| `{name}` | {f'`{each["default"]}` ' if 'default' in each else ''}| {each['description']} |"
        for name, each in ACTION["inputs"].items()
    ]
    rows += [f"| `{name}` | {each['description']} |" for name, each in ACTION["outputs"].items()]
    assert re.findall(r"^\| `.*", MANUAL, re.MULTILINE) == rows
    assert list(variables({})) == [f"INPUT_{each.name.upper()}" for each in fields(SCRIPT["Inputs"])]
    assert {*re.findall(r"INPUT_\w+", (ROOT / "scripts/action/install.sh").read_text())} == {*STEPS["install"]["env"]}
    passed = {name: text for step in STEPS.values() for name, text in step.get("env", {}).items() if "INPUT_" in name}
    names = [name for name in ACTION["inputs"] if name != "working-directory"]
    assert passed == {f"INPUT_{name.upper().replace('-', '_')}": f"${{{{ inputs.{name} }}}}" for name in names}
    assert not [step for step in STEPS.values() if "${{" in step.get("run", "")]


@pytest.mark.skipif(not (ACTIONLINT or os.environ.get("CI")), reason="needs actionlint")
def test_actionlint_accepts_the_manuals_workflow_and_the_actions_steps():
    def actionlint(workflow):
        Path(".github/workflows/sample.yml").write_text(workflow)
        return subprocess.run(["actionlint"], capture_output=True, text=True)

    Path(".github/workflows").mkdir(parents=True)
    Path(".git").mkdir()
    shutil.copy(ROOT / "action.yml", ".")
    sample = re.search(r"```yaml\n(.*?)```", MANUAL, re.S)[1].replace("OWNER/REPO@REF", "./")
    # actionlint reads an action's inputs and outputs but not its steps, so they are also given to it as a job.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: each["value"] for name, each in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": ACTION["runs"]["steps"]}
    steps = json.dumps({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}, indent=2)
    for workflow in (sample, steps):
        done = actionlint(workflow)
        assert done.returncode == 0, done.stdout + done.stderr
    assert 'input "casette" is not defined' in actionlint(sample.replace("cassette:", "casette:")).stdout
