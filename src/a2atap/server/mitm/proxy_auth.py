"""Checks the credentials of proxy clients, and rejects requests that aren't meant for a proxy."""

import base64
import hmac
from collections.abc import Callable
from weakref import WeakKeyDictionary, WeakSet

from mitmproxy import connection, http
from mitmproxy.proxy.mode_specs import RegularMode

from a2atap.http import responses
from a2atap.server.mitm import flows
from a2atap.server.mitm.flows import FlowFlag
from a2atap.server.runtimes import java

_CHALLENGE = (("Proxy-Authenticate", 'Basic realm="a2atap"'),)


class ProxyAuthAddon:
    def __init__(
        self, credentials: str | None, is_for_pushes: Callable[[int, str], bool], has_command: bool = False
    ) -> None:
        """`credentials` are USER:PASSWORD. A push, told by its port and path, needs none."""
        self._is_for_pushes, self._has_command = is_for_pushes, has_command
        self._from_own_java: WeakKeyDictionary[connection.Client, bool] = WeakKeyDictionary()
        self._expected = credentials and base64.b64encode(credentials.encode("utf-8", "surrogateescape"))
        self._tunnels: WeakSet[connection.Client] = WeakSet()

    def http_connect(self, flow: http.HTTPFlow) -> None:
        if self._authenticate(flow):
            self._tunnels.add(flow.client_conn)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        client = flow.client_conn
        if (
            self._is_for_pushes(client.sockname[1], flow.request.path)
            or client in self._tunnels
            or not isinstance(client.proxy_mode, RegularMode)
        ):
            return
        # This also stops a loop: a request that the proxy forwards to itself arrives without an absolute URL.
        if flows.is_marked(flow, FlowFlag.NOT_FOR_A_PROXY):
            reason = "this is a proxy. Put its URL in HTTP_PROXY and HTTPS_PROXY, and call the peer."
            flows.reject(flow, responses.refusal(400, reason))
        elif self._authenticate(flow):
            flow.request.headers.pop("proxy-authorization", None)
            flow.request.headers.pop("proxy-connection", None)

    def _authenticate(self, flow: http.HTTPFlow) -> bool:
        """Returns whether the request may use the proxy. If it may not, answers it with a 407."""
        scheme, _, given = flow.request.headers.get("proxy-authorization", "").partition(" ")
        offered = given.strip().encode("utf-8", "replace") if scheme.lower() == "basic" else b""
        if self._expected and not (hmac.compare_digest(offered, self._expected) or self._is_own_java(flow.client_conn)):
            reason = "this proxy needs the user and password of its --proxy-auth."
            flows.reject(flow, responses.refusal(407, reason, _CHALLENGE))
            return False
        return True

    def _is_own_java(self, client: connection.Client) -> bool:
        """A wrapped command is given the password, but Java has no option that takes one."""
        if self._has_command and client not in self._from_own_java:
            self._from_own_java[client] = java.is_own_client(client.peername[:2], client.sockname[:2])
        return self._from_own_java.get(client, False)
