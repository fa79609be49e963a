"""A helper process that lives in a new network namespace, and makes sockets in it for its parent.

A process with threads can't enter a user namespace, so a2atap can't do this itself. The parent is on stdin, which is a
Unix socket. It sends an address family as one byte, and gets back an errno as one byte, with a socket if that is 0.
This file is run by its path, and uses only the standard library, so that it starts quickly.
"""

import os
import signal
import socket
import struct
import sys

_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def _main() -> None:
    if sys.platform != "linux":
        return
    import fcntl

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):  # an outer a2atap passes these on to all of its descendants
        signal.signal(getattr(signal, name), signal.SIG_IGN)
    parent = socket.socket(fileno=0)
    try:
        os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNET)
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    except OSError as error:
        parent.send(bytes([error.errno or 255]))
        return
    parent.send(b"\0")
    while family := parent.recv(1):
        try:
            with socket.socket(family[0]) as made:
                socket.send_fds(parent, [b"\0"], [made.fileno()])
        except OSError as error:
            parent.send(bytes([error.errno or 255]))


if __name__ == "__main__":
    _main()
