"""The progress line, on a real terminal. Each job waits until its line has been seen, so nothing is timed."""

import os
import pty
import select
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from support.cli import Tap, command_line

ERASE_LINE = b"\x1b[2K"
AT_ONCE = "from a2atap.ui.terminal import progress; progress.QUIET_SECONDS = 0"
JOB = """
import sys
from a2atap.ui.terminal import progress

progress.QUIET_SECONDS = {delay}
with progress.StageProgress("Reading") as line:
    line.update("Sorting [b]\\x1b]0;title", 1, 1200)
    line.advance("Sorting [b]\\x1b]0;title", 1200)
    sys.stdin.read()
    print("the result")
print("rich" in sys.modules)
"""


class Terminal:
    def __init__(self, line):
        self._line, self.seen = line, b""

    def read_until(self, text):
        while text.encode() not in self.seen:
            self._read()

    def read_to_the_end(self):
        with suppress(OSError):  # how Linux says that the other side has closed
            while self._read():
                pass
        return self.seen

    def _read(self):
        assert select.select([self._line], [], [], 60)[0], self.seen
        self.seen += (more := os.read(self._line, 2**16))
        return more


@contextmanager
def on_a_terminal(command, stdout=subprocess.PIPE):
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=stdout, stderr=theirs, env=env) as process:
        os.close(theirs)
        try:
            yield process, Terminal(ours)
        finally:
            process.kill()
            os.close(ours)


def job(delay):
    return [sys.executable, "-c", JOB.format(delay=delay)]


def test_a_slow_job_shows_its_stage_as_text_and_erases_it():
    with on_a_terminal(job(0)) as (process, terminal):
        terminal.read_until("2 of 1,200")
        process.stdin.close()
        seen = terminal.read_to_the_end()
        assert process.stdout.read() == b"the result\nTrue\n"
    assert b"Sorting [b]" in seen and b"\x1b]0;" not in seen
    assert seen.endswith(ERASE_LINE)


def test_a_quick_job_writes_and_imports_nothing():
    with on_a_terminal(job(3600)) as (process, terminal):
        process.stdin.close()
        assert terminal.read_to_the_end() == b""
        assert process.stdout.read() == b"the result\nFalse\n"


def test_the_line_stays_while_rows_are_printed_to_a_file():
    code = f"""{AT_ONCE}
with progress.StageProgress("Searching") as line:
    for row in line.until_first_of(["a row"]):
        line.update("Printing")
        print(row, input())
"""
    with Path("rows").open("w") as rows, on_a_terminal([sys.executable, "-c", code], rows) as (process, terminal):
        terminal.read_until("Printing")
        process.communicate(b"and more")
    assert Path("rows").read_text() == "a row and more\n"


def test_a_pipe_gets_no_progress_even_if_colour_is_forced():
    done = subprocess.run(job(0), input=b"", capture_output=True, env=os.environ | {"FORCE_COLOR": "1"}, check=True)
    assert (done.stdout, done.stderr) == (b"the result\nFalse\n", b"")


def test_a_command_that_waits_for_an_agent_says_so_and_erases_that_before_its_error():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with on_a_terminal(command_line("task", "get", url, "t1", prelude=AT_ONCE)) as (_, terminal):
            terminal.read_until("Fetching the card")
            silent.close()
            seen = terminal.read_to_the_end()
    assert seen.rpartition(ERASE_LINE)[2].startswith(b"a2atap: ")


def test_the_line_comes_back_while_a_stream_is_silent():
    waiting = "until [ -e answer ]; do sleep 0.05; done; cat answer"
    with Tap("mock", "--exec", waiting) as agent:
        with on_a_terminal(command_line("send", agent.url, "hello", "--stream", prelude=AT_ONCE)) as (
            process,
            terminal,
        ):
            terminal.read_until("working")
            terminal.seen = terminal.seen.partition(b"working")[2]
            terminal.read_until("Waiting for the agent")
            Path("draft").write_text("the answer")
            Path("draft").rename("answer")
            seen = terminal.read_to_the_end()
            assert process.stdout.read() == b"the answer\n"
    assert b"completed" in seen and b"in the context" in seen.rpartition(ERASE_LINE)[2]
