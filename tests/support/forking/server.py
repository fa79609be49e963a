"""Forks for each launcher that connects, until its stdin is closed. It needs only the standard library."""

import atexit
import faulthandler
import gc
import marshal
import os
import runpy
import select
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path


def serve(listener):
    """Returns only in a fork, with its launcher's standard streams and request."""
    pids = {}
    signals, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    signal.set_wakeup_fd(wakeup.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        ready = select.select([0, signals, listener, *pids], [], [])[0]
        if signals in ready:
            signals.recv(4096)
        for connection, pid in list(pids.items()):
            if is_abandoned := connection in ready or 0 in ready:
                os.kill(pid, signal.SIGKILL)
            ended, status = os.waitpid(pid, 0 if is_abandoned else os.WNOHANG)
            if ended:
                del pids[connection]
                with connection, suppress(OSError):
                    connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(status))
        if 0 in ready:
            os._exit(0)
        if listener in ready:
            connection = listener.accept()[0]
            with suppress(OSError, EOFError), connection.makefile("rb") as stream:
                streams = socket.recv_fds(connection, 1, 3)[1]
                request = marshal.load(stream)
                if (pid := os.fork()) == 0:
                    os.setsid()
                    signal.set_wakeup_fd(-1)
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    for each in (signals, wakeup, listener, connection, *pids):
                        each.close()
                    return streams, request
                pids[connection] = pid
                for descriptor in streams:
                    os.close(descriptor)
                connection.sendall(b"%d\n" % pid)


def take_over(streams, launcher, environment, folder):
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    encoding = environment.get("PYTHONIOENCODING")
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    sys.stdout = open(1, "w", encoding=encoding, closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", 1, encoding, "backslashreplace", closefd=False)  # noqa: SIM115
    sys.executable = launcher
    faulthandler.enable()


def run(arguments):
    if arguments[0] == "-u":
        sys.stdout.reconfigure(line_buffering=True)
        run(arguments[1:])
    elif arguments[0] == "-c":
        sys.path[0], sys.argv = "", ["-c", *arguments[2:]]
        exec(arguments[1], {"__name__": "__main__"})
    elif arguments[0] == "-m":
        sys.path[0] = str(Path.cwd())
        run_module(arguments[1:])
    elif arguments[:2] == ["-P", "-m"]:
        del sys.path[0]
        run_module(arguments[2:])
    else:
        sys.path[0], sys.argv = str(Path(arguments[0]).parent), arguments
        runpy.run_path(arguments[0], run_name="__main__")


def run_module(arguments):
    name, sys.argv = arguments[0], arguments
    if name in sys.modules and not hasattr(sys.modules[name], "__path__"):
        del sys.modules[name]  # runpy warns of a module that is already imported
    runpy.run_module(name, run_name="__main__", alter_sys=True)


def exit_at_once():
    """Tearing down every module would cost as much as a short command does."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(code)


code = 1
atexit.register(exit_at_once)  # the first to be registered runs last
gc.disable()  # to import faster
exec(sys.argv[2], {})
gc.freeze()  # or a fork's garbage collector walks, and so copies, all of the server's memory
gc.enable()
streams, (launcher, arguments, environment, folder) = serve(socket.socket(fileno=int(sys.argv[1])))
take_over(streams, launcher, environment, folder)
try:
    run(arguments)
    code = 0
except SystemExit as stop:
    code = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    raise
