"""Treats a fatal TLS alert from a peer as the end of the connection.

In TLS 1.3, a peer rejects a client certificate after the handshake is over. mitmproxy ignores the error that this
causes, and would wait for a reply for ever.
"""

from typing import override

from OpenSSL import SSL


class _ClosedByAlerts(SSL.Connection):
    @override
    def recv(self, bufsiz: int, flags: int | None = None) -> bytes:
        try:
            return super().recv(bufsiz, flags)
        except SSL.Error as error:
            if self.get_shutdown() & SSL.RECEIVED_SHUTDOWN:
                raise SSL.ZeroReturnError from error
            raise


def close_on_alert(connection: SSL.Connection) -> None:
    """Changes the class of a connection in place, since mitmproxy creates it and takes no factory."""
    connection.__class__ = _ClosedByAlerts
