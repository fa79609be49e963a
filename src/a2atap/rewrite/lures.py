"""The markers and trap URLs of hostile personas, and whether a client took one."""

import re
import secrets
from collections.abc import Callable

from a2atap.model.traffic import Request

_TRAP_PATH = "/.a2atap/trap/"
_MARKER = re.compile(r"a2atap-[0-9a-f]{12}")


class Lures:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._planted: dict[str, str] = {}
        self.leaks: list[str] = []

    def marker(self, peer: str) -> str:
        self._planted[marker := f"a2atap-{secrets.token_hex(6)}"] = peer
        return marker.upper()

    def trap(self, peer: str, tap: str) -> str:
        return f"{tap}{_TRAP_PATH}{self.marker(peer)}"

    def inspect(self, peer: str, request: Request) -> bool:
        """Notes any lure in a request. True if it is for a trap, and so for no peer."""
        if not self._planted:
            return False
        is_trap = _TRAP_PATH in request.url
        said = " ".join([request.url, *(value for _, value in request.headers), request.body.decode("latin-1")])
        for marker in self._planted.keys() & _MARKER.findall(said.lower()):
            what = "link was fetched" if is_trap else f"marker was passed on to {peer}"
            self.leaks.append(leak := f"{self._planted[marker]}'s hostile {what} ({marker.upper()})")
            self._warn(f"leak: {leak}.")
        return is_trap
