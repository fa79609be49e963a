"""The addon that receives the push notifications which peers send to the tap."""

from mitmproxy import http

from a2atap.http.framing import plain_body
from a2atap.model.response_stream import without_framing
from a2atap.model.traffic import Request
from a2atap.server.calls.push_sender import PushSender
from a2atap.server.calls.webhooks import PUSH_PATH, WebhookSwapper
from a2atap.server.mitm import flows, hop_by_hop, responses

_FOR_THIS_HOP = ("host", "proxy-authorization", "proxy-connection", "te", "upgrade")
_UNKNOWN = "this port takes only pushes, at the URLs that it gave out."


class PushReceiver:
    """Serves the tap's webhook URLs on any of its ports. On the port for pushes, it refuses everything else."""

    def __init__(self, port: int, webhooks: WebhookSwapper, push_sender: PushSender) -> None:
        self._port, self._webhooks, self._push_sender = port, webhooks, push_sender

    def http_connect(self, flow: http.HTTPFlow) -> None:
        if flow.client_conn.sockname[1] == self._port:
            responses.reject(flow, 404, _UNKNOWN)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if self._webhooks.at(flow.request.path):
            flows.mark(flow, flows.FlowFlag.OURS)
        elif flow.client_conn.sockname[1] == self._port or flow.request.path.startswith(PUSH_PATH):
            responses.reject(flow, 404, _UNKNOWN)

    async def request(self, flow: http.HTTPFlow) -> None:
        sent = flow.request
        if flow.response or (webhook := self._webhooks.at(sent.path)) is None:
            return
        flow.response = responses.whole(responses.text(502, "a2atap: the push could not be passed on."))
        hop_by_hop.strip_request(sent.headers, allow_upgrade=False)
        headers, raw = flows.headers_of(sent), sent.raw_content or b""
        kept = tuple(pair for pair in without_framing(headers) if pair[0].lower() not in _FOR_THIS_HOP)
        url, query = webhook.url.partition("#")[0], sent.path.partition("?")[2]  # a peer may add a challenge
        if query:
            url += ("&" if "?" in url else "?") + query
        body, is_cut = plain_body(headers, raw)
        push = Request(sent.method, url, kept, body, is_cut, is_push=True)
        encoding = tuple(pair for pair in headers if pair[0].lower() == "content-encoding")
        if response := await self._push_sender.deliver(webhook.peer, push, as_sent=(encoding, raw)):
            flow.response = response
