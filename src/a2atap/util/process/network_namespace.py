"""A Linux network namespace that has only a loopback interface, made without root."""

import errno
import os
import socket
import struct
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_HOLDER = str(Path(__file__).with_name("namespace_holder.py"))
_LISTEN, _NO_INODE = "0A", "0"


class TcpSocket(NamedTuple):
    ip: str
    port: int
    is_listening: bool
    inode: str


class NetworkNamespace:
    """A socket belongs to the namespace in which it was made, whichever process then binds or connects it."""

    def __init__(self) -> None:
        """Raises OSError if the system doesn't allow it."""
        if sys.platform != "linux" or not hasattr(os, "setns"):
            raise OSError(errno.ENOSYS, "this system, or this build of Python, has no Linux namespaces")
        self._channel, theirs = socket.socketpair()
        with theirs:
            self._holder = subprocess.Popen(
                [sys.executable, "-I", "-S", _HOLDER],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        self._handles: list[int] = []
        try:
            self._receive()
            self._map_ids("uid_map", os.geteuid(), is_root=os.geteuid() == 0)
            self._map_ids("gid_map", os.getegid(), is_root=os.geteuid() == 0)
            self._handles = [os.open(f"/proc/{self._holder.pid}/ns/{kind}", os.O_RDONLY) for kind in ("user", "net")]
        except OSError:
            self.close()
            raise

    def enter(self) -> None:
        """Moves the calling process in. Call it between fork and exec, when the process has one thread."""
        if sys.platform == "linux":
            for handle in self._handles:
                os.setns(handle)

    def new_socket(self, family: socket.AddressFamily) -> socket.socket:
        self._channel.send(bytes([family]))
        made = socket.socket(fileno=self._receive()[0])
        made.set_inheritable(False)
        return made

    def listening(self) -> list[TcpSocket]:
        return [each for each in _tcp_sockets(self._holder.pid) if each.is_listening]

    def close(self) -> None:
        for handle in self._handles:
            os.close(handle)
        self._channel.close()
        self._holder.kill()
        self._holder.wait()

    def _receive(self) -> list[int]:
        status, descriptors, _, _ = socket.recv_fds(self._channel, 1, 1)
        if number := status[0] if status else errno.ESRCH:
            raise OSError(number, os.strerror(number))
        return descriptors

    def _map_ids(self, file: str, own: int, *, is_root: bool) -> None:
        """Keeps ids as they are outside. Root keeps all of them, or it would lose its access to other users' files."""
        holder = Path(f"/proc/{self._holder.pid}")
        if is_root:
            ranges = map(str.split, Path("/proc/self", file).read_text().splitlines())
            (holder / file).write_text("".join(f"{first} {first} {count}\n" for first, _, count in ranges))
            return
        if file == "gid_map":  # the kernel's condition for letting a user map a group
            (holder / "setgroups").write_text("deny")
        (holder / file).write_text(f"{own} {own} 1\n")


def sockets_with_owners() -> Iterator[tuple[int, TcpSocket]]:
    """Yields the TCP sockets, each with its process, in this process's network namespace and then in its children's.

    psutil lists only the first kind, and spends most of its time on closed connections, which have no process.
    """
    members = defaultdict(list)
    for pid in psutil.pids():
        members[_namespace_of(pid)].append(pid)
    namespaces = {_namespace_of(os.getpid()): os.getpid()}
    for child in psutil.Process().children():
        namespaces.setdefault(_namespace_of(child.pid), child.pid)
    for namespace, member in namespaces.items():
        sockets = list(_tcp_sockets(member))
        owners = {link: pid for pid in members[namespace] for link in _open_files(pid)}
        yield from ((owner, each) for each in sockets if (owner := owners.get(f"socket:[{each.inode}]")))


def _namespace_of(pid: int) -> Path | None:
    with suppress(OSError):
        return Path(f"/proc/{pid}/ns/net").readlink()
    return None


def _open_files(pid: int) -> Iterator[str]:
    with suppress(OSError):
        for descriptor in list(os.scandir(f"/proc/{pid}/fd")):
            with suppress(OSError):
                yield os.readlink(descriptor)  # noqa: PTH115 (pathlib takes several times as long)


def _tcp_sockets(pid: int) -> Iterator[TcpSocket]:
    """Yields the open sockets of the namespace that a process is in, as proc_net(5) lists them."""
    for table, family in (("tcp", socket.AF_INET), ("tcp6", socket.AF_INET6)):
        with suppress(OSError):
            for fields in map(str.split, Path(f"/proc/{pid}/net/{table}").read_text().splitlines()[1:]):
                if fields[9] == _NO_INODE:
                    continue
                address, _, port = fields[1].partition(":")
                packed = b"".join(struct.pack("=I", *word) for word in struct.iter_unpack(">I", bytes.fromhex(address)))
                yield TcpSocket(socket.inet_ntop(family, packed), int(port, 16), fields[3] == _LISTEN, fields[9])
