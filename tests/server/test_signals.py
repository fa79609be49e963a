"""Signals reach every process that a2atap started, once, and none of them outlives it."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from support import forking
from support.cli import A2ATAP, command_line
from support.replaying import cassette_of
from support.traffic import send, task
from support.waiting import wait_for

RECORD = ["record", "--forward", "peer=http://127.0.0.1:9", "--listen", "0", "--quiet", "--"]
# A script that logs each signal to its own file, and stays alive briefly so that it would notice a second one.
MEMBER = """
import os, signal, sys, time
name, left = sys.argv[1], [1200]
def note(number, _):
    open(name + ".signals", "a").write(f"{number} ")
    left[0] = left[0] if name == "stubborn" else 6
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    signal.signal(number, note)
if name == "daemon":
    os.setsid()
open(name + ".tmp", "w").write(str(os.getpid()))
os.rename(name + ".tmp", name + ".pid")
while left[0]:
    left[0] -= 1
    time.sleep(0.05)
"""
PYTHON = f"{sys.executable} -S member.py"
NAMES = ("child", "orphan", "daemon")
FAMILY = f"(env -i {PYTHON} orphan &); ({PYTHON} daemon &); {PYTHON} child; touch went-on"


@pytest.fixture(autouse=True)
def member_script():
    Path("member.py").write_text(MEMBER)
    yield
    for process in map(process_of, (path.stem for path in Path().glob("*.pid"))):
        with suppress(psutil.Error):
            if process and "member.py" in process.cmdline():
                process.kill()


def process_of(name):
    """Returns the named process, or None once it has ended."""
    with suppress(psutil.Error):
        process = psutil.Process(int(Path(f"{name}.pid").read_text()))
        return None if process.status() == psutil.STATUS_ZOMBIE else process


def await_start(*names):
    wait_for(lambda: all(Path(f"{name}.pid").exists() for name in names), "the processes")


def signals_of(*names):
    return [list(map(int, Path(f"{name}.signals").read_text().split())) for name in names]


@contextmanager
def killed_afterwards(process):
    with process:
        try:
            yield process
        finally:
            process.kill()


def running(words):
    """Runs a2atap. A fork has a session of its own, so it lacks any terminal that the tests have."""
    return killed_afterwards(forking.start(command_line(*words)))


@pytest.mark.parametrize("send_to, number", [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)])
def test_a_signal_reaches_each_descendant_once(send_to, number):
    with running([*RECORD, "sh", "-c", FAMILY]) as tap:
        await_start(*NAMES)
        send_to(tap.pid, number)
        assert tap.wait(30) == 128 + number
    assert signals_of(*NAMES) == [[number]] * 3 and not any(map(process_of, NAMES)) and not Path("went-on").exists()


SCENARIO = "{agents: [{id: shop, command: sh family.sh}], flow: [{to: shop, message: hi}]}"


@pytest.mark.parametrize(
    "words",
    [[*RECORD, "sh", "family.sh"], ["chaos", "c.jsonl", "--", "sh", "family.sh"], ["run", "s.yaml"]],
    ids=["record", "chaos", "run"],
)
def test_nothing_outlives_kill_9(words):
    cassette_of(send(task("COMPLETED")))
    Path("s.yaml").write_text(SCENARIO)
    Path("family.sh").write_text(f"{PYTHON} stubborn & {FAMILY}")
    with running(words) as tap:
        await_start(*NAMES, "stubborn")
        descendants = psutil.Process(tap.pid).children(recursive=True)
        tap.kill()
    wait_for(lambda: not any(map(process_of, (*NAMES, "stubborn"))), "the command to end")
    wait_for(lambda: not any(map(is_alive, descendants)), "a2atap's own processes to end")


def is_alive(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def test_a_daemon_survives_a_command_that_ends_by_itself():
    with running([*RECORD, "sh", "-c", f"{PYTHON} daemon & exit 7"]) as tap:
        assert tap.wait(60) == 7
    await_start("daemon")
    assert process_of("daemon") and not Path("daemon.signals").exists()


def test_in_a_terminal_the_command_reads_input_and_obeys_ctrl_z_and_ctrl_c():
    Path("family.sh").write_text(f'({PYTHON} daemon &); read line; echo "$line" > heard; {PYTHON} child')
    keyboard, terminal = pty.openpty()
    words = ["sh", "-c", 'exec sh -i <>"$0" >&0 2>&0', os.ttyname(terminal)]  # opening it makes it the shell's own
    shell = subprocess.Popen(words, start_new_session=True)
    with open(keyboard, "wb", buffering=0) as keys, open(terminal), killed_afterwards(shell):  # noqa: PTH123
        keys.write(" ".join([A2ATAP, *RECORD, "sh family.sh\n"]).encode())
        await_start("daemon")
        keys.write(b"hello\n")
        await_start("child")
        keys.write(b"\x1a")
        wait_for(lambda: process_of("child").status() == psutil.STATUS_STOPPED, "Ctrl-Z")
        keys.write(b"fg\n")
        wait_for(lambda: process_of("child").status() != psutil.STATUS_STOPPED, "fg")
        keys.write(b"\x03")
        wait_for(lambda: not process_of("child"), "Ctrl-C")
        keys.write(b"echo $? > code\n")
        wait_for(lambda: Path("code").exists() and Path("code").read_text(), "the exit code")
    assert (Path("heard").read_text(), Path("code").read_text()) == ("hello\n", "130\n")
    assert signals_of("child") == [[signal.SIGINT]] and process_of("daemon")
