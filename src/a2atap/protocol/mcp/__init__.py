"""Recognises and decodes the Model Context Protocol (MCP), without I/O.

MCP is JSON-RPC, and has two transports over HTTP.

Streamable HTTP: the client POSTs each message to one URL. The reply to a request is JSON, or an event stream that ends
with the answer. Before revision 2026-07-28 a server may also issue an `Mcp-Session-Id`, which a DELETE ends, and may
send messages on a stream that the client opens with a GET.

The older SSE transport: the client opens a stream with a GET, whose first event is an `endpoint` URL that stands for
the session. It POSTs each message there and gets 202. Everything that the server says comes on the stream.
"""
