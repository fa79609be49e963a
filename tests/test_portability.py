"""Code that Windows can reach uses nothing that only POSIX has.

`mypy --platform win32` is no substitute: it is far slower, and passes the event loop's methods that raise on Windows.
"""

import ast
import re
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
WINDOWS = {"sys.platform": "win32", "os.name": "nt"}


def posix_only(node):
    match node:
        case ast.Import(names):
            return any(each.name.split(".")[0] in MODULES for each in names)
        case ast.ImportFrom(module, names):
            return module in MODULES or any(f"{module}.{each.name}" in NAMES for each in names)
        case ast.Attribute(ast.Name(module), name) if f"{module}.{name}" in NAMES:
            return True
        case ast.Attribute(attr=name):
            return name in METHODS
    return False


def on_windows(condition):
    """Returns the value of a condition on Windows, or None if the platform alone doesn't decide it."""
    match condition:
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as op], [ast.Constant(name)]) if ast.unparse(left) in WINDOWS:
            return (WINDOWS[ast.unparse(left)] == name) == isinstance(op, ast.Eq)
        case ast.Call(ast.Name("hasattr"), [ast.Name(module), ast.Constant(name)]) if f"{module}.{name}" in NAMES:
            return False
        case ast.UnaryOp(ast.Not(), operand) if (value := on_windows(operand)) is not None:
            return not value
        case ast.BoolOp(op, operands):
            values, decisive = {on_windows(each) for each in operands}, isinstance(op, ast.Or)
            if decisive in values:
                return decisive
            return None if None in values else not decisive
    return None


def skips_the_rest(node, parent):
    """Whether Windows never gets from `node` to what follows it in the same block, `and` or `or`."""
    if isinstance(parent, ast.BoolOp):
        return on_windows(node) is isinstance(parent.op, ast.Or)
    if isinstance(node, ast.If) and (value := on_windows(node.test)) is not None:
        branch = node.body if value else node.orelse
        return any(isinstance(each, ast.Return | ast.Raise) for each in branch)
    return False


def unguarded(node):
    """Yields the number of each line on which Windows would reach something that only POSIX has."""
    if posix_only(node):
        yield node.lineno
    dead_branch = None
    if isinstance(node, ast.If | ast.IfExp):
        dead_branch = {True: "orelse", False: "body"}.get(on_windows(node.test))
    for name, field in ast.iter_fields(node):
        for child in field if isinstance(field, list) else [field]:
            if name != dead_branch and isinstance(child, ast.AST):
                yield from unguarded(child)
                if skips_the_rest(child, node):
                    break


@pytest.mark.parametrize(
    "text, lines",
    [
        ("import fcntl", [1]),
        ("from signal import SIGHUP", [1]),
        ("def stop(how=signal.SIGKILL):\n os.killpg(1, how)\n loop.add_signal_handler(2, f)", [1, 2, 3]),
        ("if sys.platform != 'win32':\n import resource\nos.getuid()", [3]),
        ("def f():\n if not hasattr(os, 'fork'):\n  return\n os.fork()", []),
        ("def f():\n if busy or os.name == 'nt':\n  raise Busy\n os.fork()", []),
        ("if sys.platform == 'linux' and os.getuid():\n os.fork()", []),
        # Each of these mentions the platform, and guards nothing.
        ("if sys.platform == 'win32':\n os.fork()", [2]),
        ("if sys.platform != 'darwin':\n os.fork()", [2]),
        ("if sys.platform != 'win32':\n pass\nelse:\n os.fork()", [4]),
        ("if sys.platform != 'win32' or busy:\n os.fork()", [2]),
        ("if os.getuid() and sys.platform != 'win32':\n pass", [1]),
        ("if hasattr(reply, 'text'):\n os.fork()", [2]),
        ("user = os.getuid() if sys.platform else 0", [1]),
        ("def f():\n if sys.platform == 'linux':\n  return\n os.fork()", [4]),
        ("def f():\n if busy and sys.platform == 'win32':\n  return\n os.fork()", [4]),
    ],
)
def test_the_search_itself(text, lines):
    assert list(unguarded(ast.parse(text))) == lines


def test_nothing_posix_only_is_named_without_a_guard():
    words = MODULES | METHODS | {name.partition(".")[2] for name in NAMES}
    files = [path for path in SOURCE.rglob("*.py") if words.intersection(re.findall(r"\w+", path.read_text("utf-8")))]
    assert files and [f"{path}:{n}" for path in files for n in unguarded(ast.parse(path.read_bytes()))] == []
