"""Runs a script, a module or `-c` code in a fork of the server. Other options get a new interpreter."""

# Importing `signal` and `socket`, which wrap these two modules, would double the time that a launch takes.
import _signal as signal
import _socket as socket
import marshal
import os
import sys

launcher, *arguments = sys.argv
if "PYTHONPATH" in os.environ or (arguments[0].startswith("-") and arguments[0] not in ("-c", "-m", "-u", "-P")):
    os.execv(sys.executable, [sys.executable, *arguments])

connection = socket.socket(socket.AF_UNIX)
connection.connect(f"{launcher}.socket")
streams = b"".join(number.to_bytes(4, sys.byteorder) for number in (0, 1, 2))
connection.sendmsg([b"\0"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, streams)])
connection.sendall(marshal.dumps((launcher, arguments, dict(os.environ), os.getcwd())))  # noqa: PTH109
replies = open(connection.fileno(), "rb")  # noqa: PTH123, SIM115
pid = int(replies.readline())
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGABRT):
    signal.signal(number, lambda number, _: os.kill(pid, number))
code = int(replies.readline())
os._exit(code if code >= 0 else 128 - code)
