"""Lists of hosts, written as in NO_PROXY."""

import ipaddress
import re
from collections.abc import Iterable
from contextlib import suppress

_ENTRY = re.compile(r"(?:\w+://)?(?:\[([0-9a-f:.]+)\]|(?:\*?\.)?([\w.-]+?)\.?)(?::([0-9]{1,5}))?/?")

type _Network = ipaddress.IPv4Network | ipaddress.IPv6Network


class HostList:
    """A list of hosts. An entry is `*`, a network, or a host with or without a port. A name covers its subdomains."""

    def __init__(self, entries: Iterable[str] = ()) -> None:
        self._has_all = False
        self._networks: list[_Network] = []
        self._hosts: list[tuple[str, int | None]] = []
        self.unreadable: list[str] = []
        for entry in (word for words in entries for word in words.lower().replace(",", " ").split()):
            self._add(entry)

    def covers(self, host: str, port: int) -> bool:
        host = host.lower().removesuffix(".")
        with suppress(ValueError):
            if self._networks and any(ipaddress.ip_address(host) in network for network in self._networks):
                return True
        return self._has_all or any(f".{host}".endswith(f".{name}") and at in (None, port) for name, at in self._hosts)

    def _add(self, entry: str) -> None:
        with suppress(ValueError):
            self._networks.append(ipaddress.ip_network(entry, strict=False))
            return
        if entry == "*":
            self._has_all = True
        elif match := _ENTRY.fullmatch(entry):
            self._hosts.append((match[1] or match[2], int(match[3]) if match[3] else None))
        else:
            self.unreadable.append(entry)
