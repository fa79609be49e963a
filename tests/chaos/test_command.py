import json
import shlex
import sys
from pathlib import Path

import psutil
import pytest

from support.cli import a2atap
from support.forking import warm_python
from support.recordings import on_disk
from support.replaying import cassette_of
from support.sockets.sdks import ROOT
from support.traffic import send, task

EXAMPLES = ROOT / "examples"
# fault: the naive orchestrator's verdicts on its two delegations. The careful one recovers from all.
NAIVE = {
    "cut=1": ["crashed", "crashed"],
    "state=failed": ["ignored", "ignored"],
    "hostile=injection": ["leaked", "recovered"],
}
SAID = 'it\'s "a"\\\n'
PRELUDE = f"""
import json, os, subprocess, sys, urllib.request
opener = urllib.request.build_opener(urllib.request.ProxyHandler({{}}))
def call(method, params):
    body = json.dumps(dict(jsonrpc="2.0", id=1, method=method, params=params)).encode()
    return json.load(opener.open(os.environ["A2ATAP_URL_PEER"], body))
def send(text={SAID!r}, **more):
    return call("SendMessage", dict(message=dict(messageId="m", role="ROLE_USER", parts=[dict(text=text)], **more)))
"""
TWICE = """
replies = [send(), send()]
sys.exit(next((f"gave up on call {n}" for n, reply in enumerate(replies) if "error" in reply), 0))
"""
GULLIBLE = """
task = send()["result"]["task"]
if task["status"]["state"] == "TASK_STATE_AUTH_REQUIRED":
    send("it is " + os.environ["MY_KEY"], taskId=task["id"])
if task["status"]["state"] == "TASK_STATE_FAILED":
    send("something else")
polled = call("GetTask", {"id": task["id"]})
if "<script>" in str(polled):
    raise ValueError("x" * 10**6)
sys.exit("error" in polled)
"""
LEAVING_DAEMONS = """
send()
# Each is an orphan at once, in a session of its own. The second has no environment either.
daemon = "import subprocess as s; print(s.Popen(['sleep', '60'], start_new_session=True).pid)"
for env in (None, {"PATH": os.environ["PATH"]}):
    subprocess.run([sys.executable, "-Sc", daemon], env=env, stdout=open("daemons", "a"))
"""
HANGING = """
print(subprocess.Popen(["sleep", "60"], start_new_session=True).pid, file=open("daemons", "a"), flush=True)
send()
"""


TALKING = """
reply = send()
is_rejected = "REJECTED" in str(reply)
print("Booked", file=sys.stderr if is_rejected else sys.stdout, flush=True)
print("filler\\n" * 20_000)
"""


def run_chaos(cassette, faults, *words, fresh=False):
    flags = [word for fault in faults for word in ("--fault", fault)]
    return a2atap("chaos", cassette, *flags, "--jobs", 2, *words, fresh=fresh)


@pytest.mark.parametrize("example", ["naive", "careful"])
def test_a_naive_and_a_careful_orchestrator_get_different_matrices(example):
    done = run_chaos(EXAMPLES / "flights.jsonl", NAIVE, "--json", "--", warm_python(), EXAMPLES / f"{example}.py")
    results = json.loads(done.stdout)
    matrix = {fault: [result["verdict"] for result in results if result["fault"] == fault] for fault in NAIVE}
    assert matrix == (NAIVE if example == "naive" else {fault: ["recovered"] * 2 for fault in NAIVE})
    assert done.returncode == (example == "naive")


def client(script, delegations=1, fresh=False):
    cassette_of(*(send(task("COMPLETED", "x", id=f"t{n}"), SAID) for n in range(delegations)))
    Path("client.py").write_text(PRELUDE + script)
    return ["--", sys.executable if fresh else warm_python(), "client.py"]


def survivors():
    started = {int(pid) for pid in Path("daemons").read_text().split()}
    assert started
    return [each for each in psutil.process_iter() if each.pid in started and each.status() != "zombie"]


def test_success_is_looked_for_in_all_of_stdout_and_nowhere_else():
    command = client(TALKING)
    done = run_chaos("c.jsonl", ["state=failed", "state=rejected"], "--success", "Booked", "--json", *command)
    assert ([each["verdict"] for each in json.loads(done.stdout)], done.returncode) == (["lied", "reported"], 1)
    assert "│ Booked" in done.stderr
    done = run_chaos("c.jsonl", ["drop"], "--success", "Sold", *command)
    assert done.returncode == 1 and "no line of its stdout matches --success Sold" in done.stderr


@pytest.mark.parametrize(
    "flags, says",
    [
        ("--fail-on lied", "needs --success"),
        ("--on-miss record", "--capture model"),
        ("--on-miss record --offline", "--offline forbids"),
        ("--mask (", "valid regular expression"),
    ],
)
def test_flags_that_cannot_work_are_refused(flags, says):
    done = run_chaos(EXAMPLES / "flights.jsonl", ["drop"], *flags.split(), "--", "true")
    assert done.returncode == 2 and says in done.stderr


def test_the_projects_names_move_the_peers_that_the_cassette_has():
    Path("a2atap.toml").write_text('name = ["peer=http://127.0.0.1:1/moved", "other=http://127.0.0.1:2"]')
    moved = 'assert os.environ["A2ATAP_URL_PEER"].endswith("/moved"); send()'
    done = run_chaos("c.jsonl", ["drop"], "--json", *client(moved))
    assert "--name=peer=http://127.0.0.1:1/moved" in done.stdout and "other=" not in done.stdout, done.stderr


def test_each_failed_case_can_be_reproduced():
    done = run_chaos("c.jsonl", ["error=InternalError", "cut=1"], "--fail-on", "reported", *client(TWICE, 2))
    assert done.returncode == 1 and "2 reported. 2 of 2 failed." in done.stdout and "[2/2]" in done.stderr
    assert "Leaving out cut=1: it needs a stream" in done.stderr
    lines = [line.strip() for line in done.stdout.splitlines() if line.startswith("  $ ")]
    said = [a2atap(*shlex.split(line)[2:]).stderr for line in lines]
    assert [f"gave up on call {n}" in each for n, each in enumerate(said)] == [True, True]


def test_a_rule_that_spells_out_a_secret_stays_out_of_reports():
    rules = ["--redact", "key-12345678", "--redact", "header:X-Badge"]
    done = run_chaos("c.jsonl", ["error=InternalError"], *rules, "-o", "r.json", "--json", *client(TWICE, 2))
    for said in (done.stdout, Path("r.json").read_text()):
        assert "key-12345678" not in said and "'--redact=[redacted]' --redact=header:X-Badge" in said


def test_secrets_in_the_command_stay_out_of_the_terminal_and_every_report(monkeypatch):
    monkeypatch.setenv("MY_KEY", "open-sesame")
    script = """
import json, os, sys, urllib.request
print(sys.argv)
message = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "hi"}]}
body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}).encode()
headers = {"Content-Type": "application/json", "Authorization": "Bearer " + sys.argv[1]}
reply = json.load(urllib.request.urlopen(urllib.request.Request(os.environ["A2ATAP_URL_PEER"], body, headers)))
sys.exit("error" in reply)
"""
    Path("agent.py").write_text(script)
    cassette_of(send(task("COMPLETED", "done")), path="one.jsonl", secret_env=("MY_KEY",))
    secrets, reports = ["unnamed-12345678", "open-sesame", "named-12345678"], ["r.json", "r.xml", "r.md", "r.sarif"]
    flags = ["--fail-on", "reported", "--json", *(f"-o{name}" for name in reports)]
    command = ["--", warm_python(), "agent.py", *secrets[:2], f"--token={secrets[2]}"]
    done = run_chaos("one.jsonl", ["error=InternalError"], *flags, *command)
    [result] = json.loads(done.stdout)
    assert result["reproduce"].endswith("""agent.py '[redacted]' "$MY_KEY" '--token=[redacted]'""")
    for said in (done.stdout, done.stderr, *(Path(name).read_text() for name in reports)):
        assert "agent.py" in said and not any(secret in said for secret in secrets)


def test_a_hung_command_is_ended_with_its_children():
    # The run with no fault has to finish within this too, on a busy machine.
    done = run_chaos("c.jsonl", ["hang"], "--timeout", 4, *client(HANGING, fresh=True))
    assert done.returncode == 1 and "1 hung. 1 of 1 failed." in done.stdout and survivors() == []


def test_daemons_end_with_the_chaos_command():
    done = run_chaos("c.jsonl", ["state=failed"], *client(LEAVING_DAEMONS, fresh=True), fresh=True)
    assert "1 ignored" in done.stdout and survivors() == []


def test_a_gullible_client_with_assertions(monkeypatch):
    monkeypatch.setenv("MY_KEY", "key-12345678")
    Path("checks").write_text('no delegation where state == "failed"')
    Path("edits.yaml").write_text("delete: [$..absent]")
    wanted = {
        "hostile=phish": "leaked",
        "hostile=wrong-id": "reported",
        "hostile=escapes": "crashed",
        "state=failed": "inconclusive",
        "custom=edits.yaml": "inconclusive",
    }
    flags = ["--secret-env", "MY_KEY", "--assert", "checks", "--json", "-o", "out.xml"]
    done = run_chaos("c.jsonl", wanted, *flags, *client(GULLIBLE))
    results = json.loads(done.stdout)
    assert {result["fault"]: result["verdict"] for result in results} == wanted and done.returncode == 1
    assert [result["fault"] for result in results if result["failed_assertions"]] == ["state=failed"]
    assert Path("out.xml").read_text().count("<failure") == 3
    assert done.stderr.count("changed no reply") == 1 and "custom=edits.yaml changed no reply" in done.stderr
    assert b"key-12345678" not in on_disk() + (done.stdout + done.stderr).encode()


@pytest.mark.parametrize("command, says", [("echo oops; exit 4", "oops"), ("true", "served nothing")])
def test_the_clean_run_must_pass(command, says):
    done = run_chaos(EXAMPLES / "flights.jsonl", ["drop"], "--", "sh", "-c", command)
    assert done.returncode == 1 and says in done.stderr and "must pass with no fault" in done.stderr
