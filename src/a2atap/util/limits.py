"""Size limits. Traffic past a limit still passes, unless its headers are too large."""

BODY_BYTES = 64 * 2**20
"""One body or one stream event, after decompression."""

REQUEST_HEADER_BYTES = 128 * 2**10
"""A request's first line and headers. A larger request is refused with a 431."""

RESPONSE_HEADER_BYTES = 2**20
"""An HTTP/1 response's first line and headers, or any HTTP/1 trailers. Larger ones close the connection."""

JSON_DEPTH = 200

LISTENERS_PER_PEER = 16
"""How many further origins a peer's cards and redirects can make the tap listen for."""

TEXT_FILE_BYTES = 4 * 2**20
"""A file that people write by hand. A larger one is refused."""

CASSETTE_BYTES = 512 * 2**20

YAML_NODES = 1_000_000
"""Keys and values in a YAML file, once its aliases have been expanded."""

YAML_WRITTEN_NODES = 50_000
"""Keys and values as written in a YAML file. Loading this many takes a few seconds."""

YAML_LINES = 200_000

YAML_DEPTH = 100
"""Levels of nesting in a YAML file. The loader recurses several times for each."""
