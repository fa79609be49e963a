"""Runs a script, a module or `-c` code in a fork of the server. Other options get a new interpreter."""

import marshal
import os
import signal
import socket
import sys

launcher, *arguments = sys.argv
if "PYTHONPATH" in os.environ or (arguments[0].startswith("-") and arguments[0] not in ("-c", "-m", "-u")):
    os.execv(sys.executable, [sys.executable, *arguments])

connection = socket.socket(socket.AF_UNIX)
connection.connect(f"{launcher}.socket")
socket.send_fds(connection, [b"\0"], [0, 1, 2])
connection.sendall(marshal.dumps((launcher, arguments, dict(os.environ), os.getcwd())))  # noqa: PTH109
replies = connection.makefile()
pid = int(replies.readline())
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGABRT):
    signal.signal(number, lambda number, _: os.kill(pid, number))
code = int(replies.readline())
os._exit(code if code >= 0 else 128 - code)
