import json
import shlex
import sys
from pathlib import Path

import psutil
import pytest

from support.cli import a2atap
from support.replaying import cassette_of
from support.sdks import ROOT
from support.traffic import send, task

EXAMPLES = ROOT / "examples"
# fault: the naive orchestrator's verdicts on its two delegations. The careful one recovers from all.
NAIVE = {
    "cut=1": ["crashed", "crashed"],
    "state=failed": ["ignored", "ignored"],
    "hostile=injection": ["leaked", "recovered"],
    "hostile=escapes": ["inconclusive", "recovered"],
}
CLIENT = """
import json, os, subprocess, sys, urllib.request
message = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": 'it\\'s "a"\\\\\\n'}]}
call = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}).encode()
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
child = subprocess.Popen(["sleep", "60"], start_new_session=True)
print(child.pid, file=open("children", "a"), flush=True)
replies = [json.load(opener.open(os.environ["A2ATAP_URL_PEER"], call)) for _ in range(2)]
child.kill()
sys.exit(next((f"gave up on call {n}" for n, reply in enumerate(replies) if "error" in reply), 0))
"""


def sweep(cassette, faults, *words):
    flags = [word for fault in faults for word in ("--fault", fault)]
    return a2atap("chaos", cassette, *flags, "--jobs", 2, *words)


@pytest.mark.parametrize("example", ["naive", "careful"])
def test_a_naive_and_a_careful_orchestrator_get_different_matrices(example):
    done = sweep(EXAMPLES / "flights.jsonl", NAIVE, "--json", "--", sys.executable, EXAMPLES / f"{example}.py")
    cells = json.loads(done.stdout)
    matrix = {fault: [cell["verdict"] for cell in cells if cell["fault"] == fault] for fault in NAIVE}
    assert matrix == (NAIVE if example == "naive" else {fault: ["recovered"] * 2 for fault in NAIVE})
    assert done.returncode == (example == "naive")


@pytest.fixture
def client():
    cassette_of(*(send(task("COMPLETED", "x", id=name), 'it\'s "a"\\\n') for name in "ab"))
    Path("client.py").write_text(CLIENT)
    return ["--", sys.executable, "client.py"]


def test_a_hung_command_is_ended_with_its_children_and_each_bad_cell_can_be_reproduced(client):
    done = sweep("c.jsonl", ["hang", "error=InternalError", "cut=1"], "--timeout", 3, "--fail-on", "reported", *client)
    assert done.returncode == 1 and "2 hung, 2 reported. 2 of 4 failed." in done.stdout and "[4/4]" in done.stderr
    children = {int(pid) for pid in Path("children").read_text().split()}
    assert not [each for each in psutil.process_iter() if each.pid in children and each.status() != "zombie"]
    lines = [line.strip() for line in done.stdout.splitlines() if line.startswith("  $ ")]
    assert [f"gave up on call {n}" in a2atap(*shlex.split(line)[2:]).stderr for n, line in enumerate(lines)] == [
        True
    ] * 2


def test_assertions_judge_each_run(client):
    Path("checks").write_text('every delegation has state == "completed"')
    done = sweep("c.jsonl", ["state=failed"], "--assert", "checks", "--json", "-o", "out.xml", *client)
    assert done.returncode == 1 and [len(cell["failed_assertions"]) for cell in json.loads(done.stdout)] == [1, 1]
    assert Path("out.xml").read_text().count("<failure") == 2


@pytest.mark.parametrize("command, says", [("echo oops; exit 4", "oops"), ("true", "served nothing")])
def test_the_clean_run_must_pass(client, command, says):
    done = sweep("c.jsonl", ["drop"], "--", "sh", "-c", command)
    assert done.returncode == 1 and says in done.stderr and "must pass with no fault" in done.stderr
