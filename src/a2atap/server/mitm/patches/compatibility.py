"""The start-up check that the private names which we patch, override or call still exist."""

from pkgutil import resolve_name

from a2atap.util.errors import Unavailable

_HTTP = "mitmproxy.proxy.layers.http"

PRIVATE_API = {
    "h11._receivebuffer:ReceiveBuffer": "maybe_extract_lines",
    "h2.connection:H2Connection": "_frame_dispatch_table acknowledge_received_data decoder local_settings",
    "OpenSSL.SSL:Connection": "recv",
    "mitmproxy.addonmanager:AddonManager": "add chain handle_lifecycle",
    "mitmproxy.addons.proxyserver:Proxyserver": "connections register_connection",
    "mitmproxy.http:MessageData": "__post_init__" if __debug__ else "",  # absent under python -O
    "mitmproxy.optmanager:OptManager": "__getattr__",
    "mitmproxy.proxy.mode_servers": "ProxyConnectionHandler RegularInstance ReverseInstance",
    "mitmproxy.proxy.mode_servers:ServerInstance": "handle_stream",
    "mitmproxy.proxy.server:ConnectionHandler": """
        drain_writers handle_client handle_hook layer max_conns server_event transports
    """,
    _HTTP: "Http1Client Http1Server Http2Client Http2Server HTTPMode RegisterHttpConnection SendHttp",
    f"{_HTTP}:GetHttpConnection": "connection_spec_matches",
    f"{_HTTP}:HttpClient": "_handle_event",
    f"{_HTTP}:HttpLayer": "connections event_to_child make_stream streams",
    f"{_HTTP}:HttpStream": """
        check_invalid client_state handle_connect_finish handle_connect_regular handle_protocol_error
        make_server_connection request_body_buf response_body_buf server_state start_request_stream
        start_response_stream state_consume_request_body state_consume_response_body state_errored
        state_stream_request_body state_stream_response_body state_wait_for_request_headers
    """,
    f"{_HTTP}._base": "ReceiveHttp",
    f"{_HTTP}._base:HttpConnection": "_handle_event",
    f"{_HTTP}._events": """
        RequestData RequestEndOfMessage RequestHeaders RequestProtocolError RequestTrailers
        ResponseData ResponseHeaders ResponseProtocolError ResponseTrailers
    """,
    f"{_HTTP}._events:ErrorCode": "CONNECT_FAILED GENERIC_SERVER_ERROR",
    f"{_HTTP}._hooks": "HttpRequestHeadersHook HttpRequestHook HttpResponseHeadersHook HttpResponseHook",
    f"{_HTTP}._http1": "ChunkedReader",
    f"{_HTTP}._http1:Http1Client": "read_headers send",
    f"{_HTTP}._http1:Http1Connection": "buf done read_body send state",
    f"{_HTTP}._http1:Http1Server": "read_headers",
    f"{_HTTP}._http2:Http2Client": "_handle_event handle_h2_event stream_queue their_stream_id",
    f"{_HTTP}._http2:Http2Connection": "_handle_event close_connection h2_conn is_open_for_us streams",
    f"{_HTTP}._http2:Http2Server": "handle_h2_event",
    f"{_HTTP}._http_h2:BufferedH2Connection": "stream_buffers",
    f"{_HTTP}._upstream_proxy:HttpUpstreamProxy": "make",
}
"""For each module or `module:Class`, the attributes that we need. A test checks that every `@override` is listed."""


def check_private_api() -> None:
    """Raises Unavailable, naming what is missing, if an installed library lacks anything in `PRIVATE_API`."""
    if missing := [name for owner, names in PRIVATE_API.items() for name in _missing_from(owner, names.split())]:
        raise Unavailable(
            f"the installed mitmproxy, or a library that it uses, lacks what a2atap needs: {', '.join(missing)}.\n"
            "Reinstall a2atap to get the versions that it supports. `pip check` shows which ones differ."
        )


def _missing_from(path: str, names: list[str]) -> list[str]:
    try:
        owner = resolve_name(path)
    except (ImportError, AttributeError):
        return [path]
    return [f"{path}.{name}" for name in names if not (hasattr(owner, name) or _is_set_by_constructor(owner, name))]


def _is_set_by_constructor(owner: object, name: str) -> bool:
    """Instance attributes can't be seen on a class, so this looks for the name in the code of its constructors."""
    constructors = (vars(base).get("__init__") for base in getattr(owner, "__mro__", ()))
    return any(name in code.co_names for each in constructors if (code := getattr(each, "__code__", None)))
