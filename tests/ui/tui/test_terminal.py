"""The TUI in a real terminal, running the tap."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from a2atap.server.subprocess_tap import SubprocessTap
from support import forking
from support.cli import a2atap, command_line, forward
from support.recordings import record, rows
from support.sockets.scripted import call, scripted
from support.traffic import bearer, send, task
from support.waiting import wait_for


class Terminal:
    def __init__(self, socket):
        self._tmux = ["tmux", "-u", "-S", str(socket), "-f", os.devnull]

    def run(self, *words):
        return subprocess.run([*self._tmux, *words], capture_output=True, text=True).stdout

    def start(self, *words, before=""):
        command = f"{before} {shlex.join(command_line(*words))}; echo exit code $?; sleep 60"
        self.run("new-session", "-d", "-x", "80", "-y", "24", command)

    def sees(self, *texts):
        def is_shown():
            screen = self.run("capture-pane", "-p")
            return all(text in screen for text in texts)

        try:
            wait_for(is_shown, texts, 60)
        except AssertionError as error:
            raise AssertionError(self.run("capture-pane", "-p")) from error

    def press(self, *keys):
        self.run("send-keys", *keys)


@pytest.fixture
def terminal(tmp_path_factory):
    if not (shutil.which("tmux") or os.environ.get("CI")):
        pytest.skip("needs tmux")
    terminal = Terminal(tmp_path_factory.mktemp("tmux") / "socket")
    yield terminal
    terminal.run("kill-server")


def test_a_held_call_is_edited_in_the_editor_and_its_reply_is_failed(terminal):
    secret = "sk-live-4f9c2b7d81e3a6059d"
    step = send(task("COMPLETED", "two reams"), said=f"Order paper with {secret}")
    step.headers |= bearer(secret)
    Path("editor").write_text('cp "$1" seen; printf "New word: "; read word; sed "s/paper/$word/" seen > "$1"')
    with scripted(step) as peer, ThreadPoolExecutor() as clients:
        options = ["--tui", "--ready-file", "ready.json", "--break", ""]
        terminal.start("record", *forward(shop=peer.url), *options, before="VISUAL='sh editor'")
        terminal.sees("No delegations yet")
        answer = clients.submit(call, json.loads(Path("ready.json").read_text())["peers"]["shop"], step)
        terminal.sees("1 held at a breakpoint")
        for keys, then in (
            (["b"], "Edit in $EDITOR"),
            (["Enter"], "New word:"),
            (["ink", "Enter"], "Order ink"),
            ([], "1 held at a breakpoint"),
            (["b"], "event 1 from shop"),
            (["End", "Enter"], "error=InternalError"),
            (["Enter"], "Injected"),
            (["Left"], "The client sent"),
        ):
            terminal.press(*keys)
            terminal.sees(then)
        assert b"injected the error" in answer.result()
    assert f"Order ink with {secret}".encode() in peer.received[0].body
    seen = Path("seen").read_text()
    assert "[redacted:" in seen and secret not in seen


def test_it_runs_the_tap_shows_the_commands_output_and_switches_rewrites(terminal):
    step = send(task("COMPLETED", "two reams"), said="Order paper")
    command = [sys.executable, "-c", "import time; print('agent \\x1b[2J is up', flush=True); time.sleep(600)"]
    with scripted(step, step) as peer:
        options = ["--tui", "--ready-file", "ready.json", "--rewrite", "text=forged"]
        terminal.start("record", *forward(shop=peer.url), *options, "--", *command)
        terminal.sees("No delegations yet", "shop  http://127.0.0.1:")
        url = json.loads(Path("ready.json").read_text())["peers"]["shop"]
        assert b"forged" in call(url, step)
        terminal.sees("Order paper", "completed")
        terminal.press("Left")
        terminal.sees("The peer sent", "The client got", "text=forged")
        terminal.press("w")
        terminal.sees("Rewrites for shop", "● on   text=forged")
        terminal.press("Enter")
        terminal.sees("text=forged is off for shop.")
        assert b"two reams" in call(url, send(task("COMPLETED", id="t2")))
        terminal.press("6")
        terminal.sees("agent \\u001b[2J is up")
        terminal.press("q")
        terminal.sees("Run 1 is in a2atap.db", "exit code")
    assert rows("calls", "rewritten") == ["text=forged", None]


def test_ctrl_c_quits_and_sigterm_gives_the_terminal_back(terminal):
    record(send(task("FAILED"), said="Order ink"))
    terminal.start("tui", before=f"{shlex.join(command_line('tui'))}; echo first exit $?; read line;")
    terminal.sees("Order ink")
    terminal.press("C-c")
    terminal.sees("first exit 0")
    terminal.press("Enter")
    terminal.sees("Order ink")
    [tui] = psutil.Process(int(terminal.run("display", "-p", "#{pane_pid}"))).children()
    tui.terminate()
    terminal.sees("exit code 0")
    assert terminal.run("display", "-p", "#{alternate_on}").strip() == "0"


def test_a_command_that_will_not_end_is_killed_and_the_run_is_whole(monkeypatch):
    def forked(words, log):
        return forking.start(command_line(*words), stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)

    monkeypatch.setattr("a2atap.server.subprocess_tap.STOP_SECONDS", 5)
    with scripted() as peer:
        words = ["record", *forward(shop=peer.url), "--", "sh", "-c", "trap '' TERM; echo $$ > pid; sleep 60"]
        tap = SubprocessTap(words, Path("log"), launcher=forked)
        wait_for(lambda: Path("pid").exists() and Path("pid").read_text(), "the command")
        assert tap.stop() == 128 + 9 and not psutil.pid_exists(int(Path("pid").read_text()))
    assert json.loads(a2atap("runs", "--json").stdout)[0]["status"] == "finished"


def test_a_cassette_can_be_read_without_colour(terminal):
    record(send(task("FAILED"), said="Order ink"))
    assert a2atap("export", "--format", "cassette", "-o", "c.jsonl").returncode == 0
    terminal.start("tui", "--cassette", "c.jsonl", before="NO_COLOR=1")
    terminal.sees("▶ d1", "failed", "→ Order ink", "q Quit")
    terminal.press("q")
    terminal.sees("exit code 0")


def test_without_a_terminal_it_says_what_to_use():
    record(send(task("COMPLETED")))
    done = a2atap("tui")
    assert (done.returncode, "needs a terminal" in done.stderr) == (2, True)
