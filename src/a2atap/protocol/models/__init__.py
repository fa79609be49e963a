"""Recognises and decodes calls to the APIs of language models, without I/O.

`registry` is the way in: it finds a request's provider, and decodes requests and replies into the normal form in
`calls`. `framing` cuts a streamed reply into events, and `deltas` tells redaction where an event holds a piece of text.

To add an API, write a `Provider` in a file under `providers`, and list it in `registry.PROVIDERS`.
"""
