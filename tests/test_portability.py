"""What only POSIX has is used behind a guard, so that a2atap starts on Windows."""

import ast
from pathlib import Path

import pytest

import a2atap

SOURCE = Path(a2atap.__file__).parent
MODULES = set("fcntl termios resource pty tty pwd grp posix syslog curses readline uvloop".split())  # noqa: SIM905
NAMES = {
    "os": "killpg getpgid getpgrp setpgid setpgrp setsid getsid tcgetpgrp tcsetpgrp fork forkpty openpty getuid "
    "geteuid getgid setuid chown fchown fchmod mkfifo nice uname sysconf wait wait3 wait4 pread pwrite pipe2 "
    "fdatasync statvfs getloadavg sched_getaffinity register_at_fork WNOHANG O_NONBLOCK O_NOFOLLOW O_CLOEXEC",
    "signal": "SIGHUP SIGKILL SIGQUIT SIGPIPE SIGALRM SIGCHLD SIGUSR1 SIGUSR2 SIGWINCH SIGSTOP SIGTSTP SIGCONT SIGXFSZ "
    "alarm pause setitimer ITIMER_REAL pthread_kill pthread_sigmask sigwait siginterrupt",
    "socket": "AF_UNIX SO_REUSEPORT MSG_DONTWAIT",
    "select": "poll epoll kqueue",
    "time": "tzset clock_gettime",
    "asyncio": "open_unix_connection start_unix_server",
}
NAMES = {f"{module}.{name}" for module, names in NAMES.items() for name in names.split()}
METHODS = {"add_signal_handler", "remove_signal_handler", "add_reader", "add_writer"}


def posix_only(node):
    match node:
        case ast.Import(names):
            return any(each.name.split(".")[0] in MODULES for each in names)
        case ast.ImportFrom(module, names):
            return module in MODULES or any(f"{module}.{each.name}" in NAMES for each in names)
        case ast.Attribute(attr=name):
            return name in METHODS or ast.unparse(node) in NAMES
    return False


def is_guard(node):
    match node:
        case ast.If(test) | ast.IfExp(test):
            return any(word in ast.unparse(test) for word in ("sys.platform", "os.name", "hasattr("))
    return False


def unguarded(node):
    """The lines. A guard covers its branches and, if it returns, the rest of its function."""
    if posix_only(node):
        yield node.lineno
    for child in ast.iter_child_nodes(node):
        if not is_guard(child):
            yield from unguarded(child)
        elif isinstance(child, ast.If) and isinstance(child.body[-1], ast.Return):
            return


@pytest.mark.parametrize(
    "text, lines",
    [
        ("import fcntl", [1]),
        ("from signal import SIGHUP", [1]),
        ("def stop(how=signal.SIGKILL):\n os.killpg(1, how)\n loop.add_signal_handler(2, f)", [1, 2, 3]),
        ("if sys.platform != 'win32':\n import resource\nos.getuid()", [3]),
        ("def f():\n if not hasattr(os, 'fork'):\n  return\n os.fork()", []),
    ],
)
def test_the_search_itself(text, lines):
    assert list(unguarded(ast.parse(text))) == lines


def test_nothing_posix_only_is_named_without_a_guard():
    files = list(SOURCE.rglob("*.py"))
    assert files and [f"{path}:{n}" for path in files for n in unguarded(ast.parse(path.read_bytes()))] == []
