"""The call pipeline: what the tap does with each request, whichever server received it.

Handlers and middleware
-----------------------
A handler takes a `CallContext` and returns a response. A response is a sequence of parts: a head, frames of body, and
the reason why it ended. It is a list if it is complete, and otherwise an async stream. A middleware is a handler that
is also given the next one. It may answer by itself, pass on a changed request, or change the response on its way back.
`chain.py` puts them together, in this order:

    server -> guard -> pushes -> classify -> record -> encode -> policy -> rewrite -> replay -> webhooks -> upstream

    guard      decides what a bug of ours does: a recording lets the call pass, and a replay refuses it
    pushes     takes the push notifications that peers send to the tap's webhook URLs
    classify   decodes the request, and finds out its kind (A2A, model, MCP or plain HTTP) and its peer
    record     records the request, and the response as the client gets it
    encode     turns frames into bytes for the wire: gRPC messages, Content-Length or chunked encoding
    policy     asks the ACS policy, and blocks the call or its response if the policy is enforced
    rewrite    applies the first rewrite rule that fires
    replay     answers from a cassette. In `a2atap mock`, a mock agent answers here instead
    webhooks   swaps the client's webhook URL for one on the tap
    upstream   calls the real peer

With a UI, `breakpoints` adds a stage before `classify` that holds requests, and one after `policy` that holds replies.

`policy`, `rewrite` and `replay` are in `interventions`. A middleware that the run doesn't need is left out. A push
notification is a call too, from the peer to the client's webhook. It has a shorter chain, in `pushes.py`.

Untouched calls
---------------
`upstream` doesn't call the peer at once. It returns an `UpstreamResponse`, which does so when it is first read. If that
same object comes back out of the chain, no middleware wants to change the response. A server that is a real proxy then
doesn't read it, but relays the peer's bytes over its own connections, and shows them to the call's `CallRecorder`. So
traffic that is only observed passes byte for byte.

Servers
-------
Nothing here imports mitmproxy or reads a socket. A server calls `Pipeline.open` when it has a request's head,
`Pipeline.handle` when it has the body, and `CallRecorder.close` when the call is over. There are two servers:
`server/mitm` for anything that reaches a real peer or needs TLS or HTTP/2, and `server/plain` for the rest.
"""
