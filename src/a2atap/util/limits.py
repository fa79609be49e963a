"""Bounds on what is kept. Traffic past a bound still passes, unless its headers are too large."""

BODY_BYTES = 64 * 2**20
"""One body or one stream event, after decompression."""

REQUEST_HEADER_BYTES = 128 * 2**10
"""A request's first line and headers. A larger request is refused with a 431."""

RESPONSE_HEADER_BYTES = 2**20
"""The same for an HTTP/1 response, and for the trailers of any HTTP/1 message. Past it, the connection is closed."""

JSON_DEPTH = 200

LISTENERS_PER_PEER = 16
"""How many further origins a peer's cards and redirects can make the tap listen for."""

TEXT_FILE_BYTES = 4 * 2**20
"""A file that people write by hand. A larger one is refused."""

CASSETTE_BYTES = 512 * 2**20

YAML_NODES = 1_000_000
"""Once its aliases have been expanded."""

YAML_WRITTEN_NODES = 50_000
"""Keys and values as they stand in the file. The parser needs a second or two for so many."""

YAML_LINES = 200_000

YAML_DEPTH = 100
"""The parser recurses five times for each level."""
